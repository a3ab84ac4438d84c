"""Prints the peak bytes of PyTorch's tensors over one gradient of resnet.dml's network."""

from itertools import accumulate

import torch
from torch import nn

BATCH = 128


def unit(images: torch.Tensor, outputs: int, size: int, stride: int = 1) -> torch.Tensor:
    convolution = nn.Conv2d(images.shape[1], outputs, size, stride, size // 2, bias=False)
    return nn.BatchNorm2d(outputs)(convolution(images))


def block(images: torch.Tensor, stride: int) -> torch.Tensor:
    width = images.shape[1] * stride
    maps = unit(unit(images, width, 3, stride).relu_(), width, 3)
    return maps.add_(unit(images, width, 1, stride) if stride > 1 else images).relu_()


def loss() -> torch.Tensor:
    maps = unit(torch.rand(BATCH, 3, 32, 32), 16, 3).relu_()
    for index in range(9):
        maps = block(maps, 2 if index in (3, 6) else 1)
    scores = nn.Linear(64, 10, bias=False)(nn.functional.avg_pool2d(maps, 8).flatten(1))
    return nn.functional.cross_entropy(scores, torch.randint(10, (BATCH,)))


def main() -> None:
    with torch.profiler.profile(profile_memory=True) as profile:
        loss().backward()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    print(max(accumulate(event.nbytes() for event in events if event.name() == "[memory]")))


if __name__ == "__main__":
    main()
