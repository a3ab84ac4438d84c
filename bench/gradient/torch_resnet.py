"""Prints the peak bytes of PyTorch's tensors over one gradient of resnet.dml's network."""

from itertools import accumulate

import torch
from torch import nn

BATCH = 128


def unit(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs: int, stride: int) -> None:
        super().__init__()
        width = inputs * stride
        self.path = nn.Sequential(
            unit(inputs, width, 3, stride), nn.ReLU(inplace=True), unit(width, width, 3)
        )
        self.shortcut = unit(inputs, width, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        maps: torch.Tensor = self.path(images)
        return maps.add_(self.shortcut(images)).relu_()


def main() -> None:
    with torch.profiler.profile(profile_memory=True) as profile:
        widths = [16] * 4 + [32] * 3 + [64] * 2
        blocks = [Block(width, 2 if i in (3, 6) else 1) for i, width in enumerate(widths)]
        head = [nn.AvgPool2d(8), nn.Flatten(), nn.Linear(64, 10, bias=False)]
        network = nn.Sequential(unit(3, 16, 3), nn.ReLU(inplace=True), *blocks, *head)
        images, labels = torch.rand(BATCH, 3, 32, 32), torch.randint(10, (BATCH,))
        torch.autograd.backward(nn.functional.cross_entropy(network(images), labels))
    assert profile.profiler and profile.profiler.kineto_results
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    print(max(accumulate(event.nbytes() for event in events if event.name() == "[memory]")))


if __name__ == "__main__":
    main()
