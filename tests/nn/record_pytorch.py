"""Prints what pytorch.dml must print, as PyTorch computes it in float64.

python tests/nn/record_pytorch.py > tests/nn/pytorch.out
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

Tensor = Any


def wave(rows: int, cols: int, phase: int) -> Tensor:
    cells = torch.arange(1, rows * cols + 1, dtype=torch.float64)
    return (2 * torch.sin(0.37 * cells**2 + phase)).reshape(rows, cols).requires_grad_()


def digest(what: str, *results: Tensor) -> None:
    """As in lib/check.dml."""
    for result in results:
        cells = result.detach().reshape(len(result) if result.dim() else 1, -1)
        total = cells.flatten() @ torch.cos(torch.arange(1.0, cells.numel() + 1))
        what += f" {cells.shape[0]}x{cells.shape[1]}:{round(float(total), 13)}"
    print(what)


def layer(what: str, forward: Callable[..., Tensor], *inputs: Tensor) -> None:
    """The output and the gradients of the inputs."""
    out = forward(*inputs)
    dout = wave(len(out), out[0].numel(), 9).reshape(out.shape) if out.dim() else None
    digest(what, out, *torch.autograd.grad(out, inputs, dout))


def by_cell() -> None:
    x, y = wave(2, 12, 1), torch.softmax(wave(2, 12, 2), 1).detach()
    activations: dict[str, Callable[..., Tensor]] = {
        "elu": partial(F.elu, alpha=1.5),
        "gelu": partial(F.gelu, approximate="tanh"),
        "hard_sigmoid": lambda x: F.relu6(x + 3) / 6,  # hardsigmoid has a float32 slope
        "softmax": partial(F.softmax, dim=1),
    }
    for name in ("leaky_relu", "relu", "selu", "sigmoid", "silu", "softplus", "softsign", "tanh"):
        activations[name] = getattr(F, name)
    for name, activation in activations.items():
        layer(name, activation, (2 * x).detach().requires_grad_())
    layer("prelu", lambda x, a: F.prelu(x.view(2, 3, 4), a.flatten()), x, wave(3, 1, 3))
    layer("softmax_cross_entropy_loss", lambda x: F.cross_entropy(x, y), x)
    layer("l1_loss", lambda x: F.l1_loss(x, y, reduction="sum") / 2, x)
    layer("l2_loss", lambda x: F.mse_loss(x, y, reduction="sum") / 4, x)
    pred = torch.sigmoid(x).detach().requires_grad_()
    layer("log_loss", lambda p: F.binary_cross_entropy(p, y, reduction="sum") / 2, pred)


def dense() -> None:
    x, gamma, beta = wave(5, 4, 1), wave(1, 4, 2), wave(1, 4, 3)
    layer("affine", lambda x, w, b: F.linear(x, w.T, b[0]), x, wave(4, 4, 4), beta)
    layer("layer_norm", lambda x, g, b: F.layer_norm(x, [4], g[0], b[0]), x, gamma, beta)
    norm = partial(F.batch_norm, running_mean=None, running_var=None, training=True)
    layer("batch_norm1d", lambda x, g, b: norm(x, weight=g[0], bias=b[0]), x, gamma, beta)
    layer("embedding", lambda table: F.embedding(torch.tensor([2, 0, 2]), table), x)


def images() -> None:
    def image_layer(what: str, forward: Callable[..., Tensor], *parameters: Tensor) -> None:
        layer(what, lambda x, *p: forward(x.view(2, 4, 3, 5), *p), wave(2, 60, 1), *parameters)

    def convolution(function: Any, depth: int, **options: Any) -> Callable[..., Tensor]:
        return lambda x, w, b: function(x, w.view(-1, depth, 2, 3), b[:, 0], (2, 1), 1, **options)

    image_layer("conv2d", convolution(F.conv2d, 4), wave(2, 24, 2), wave(2, 1, 3))
    depthwise = convolution(F.conv2d, 1, groups=4)
    image_layer("conv2d_depthwise", depthwise, wave(4, 12, 2), wave(8, 1, 3))
    transposed = partial(convolution, F.conv_transpose2d, output_padding=(1, 0))
    image_layer("conv2d_transpose", transposed(3), wave(4, 18, 2), wave(3, 1, 3))
    grouped = transposed(1, groups=2)
    image_layer("conv2d_transpose_depthwise", grouped, wave(2, 12, 2), wave(2, 1, 3))
    image_layer("max_pool2d", lambda x: F.max_pool2d(x, (2, 3), (2, 1), 1))
    image_layer("avg_pool2d_builtin", lambda x: F.avg_pool2d(x, (2, 3), (2, 1), 1))
    image_layer("upsample2d", lambda x: F.interpolate(x, scale_factor=(2, 3)))
    image_layer("lrn", lambda x: F.local_response_norm(x, 3, 3 * 0.4, 0.75, 2))
    image_layer(
        "batch_norm2d",
        lambda x, g, b: F.batch_norm(x, None, None, g[:, 0], b[:, 0], training=True),
        wave(4, 1, 2),
        wave(4, 1, 3),
    )


def recurrent(kind: Any, gates: list[int], x: Tensor, w: Tensor, b: Tensor, *state: Tensor) -> Any:
    """Four features and 19 units. `gates` says where Gram keeps each of PyTorch's."""
    w, b = (each.view(len(each), -1, 19)[:, gates].flatten(1) for each in (w / 8, b))
    weights = {"weight_ih_l0": w[:4].T, "weight_hh_l0": w[4:].T, "bias_ih_l0": b[0]}
    weights["bias_hh_l0"] = b[1:].sum(0)
    start = tuple(each[None] for each in state) if kind is nn.LSTM else state[0][None]
    module = kind(4, 19, batch_first=True)
    return torch.func.functional_call(module, weights, (x.view(7, 3, 4), start))[0]


def sequences() -> None:
    x, out0, c0 = wave(7, 12, 1), wave(7, 19, 4), wave(7, 19, 5)
    layer("rnn", partial(recurrent, nn.RNN, [0]), x, wave(23, 19, 2), wave(1, 19, 3), out0)
    layer("gru", partial(recurrent, nn.GRU, [0, 1, 2]), x, wave(23, 57, 2), wave(2, 57, 3), out0)
    lstm = partial(recurrent, nn.LSTM, [0, 1, 3, 2])
    layer("lstm", lstm, x, wave(23, 76, 2), wave(1, 76, 3), out0, c0)

    def attend(*inputs: Tensor, heads: int, causal: bool) -> Tensor:
        split = (each.view(7, 3, heads, -1).transpose(1, 2) for each in inputs)
        return F.scaled_dot_product_attention(*split, is_causal=causal).transpose(1, 2)

    k, v = wave(7, 12, 2), wave(7, 12, 3)
    layer("attention", lambda q, v, k: attend(q, k, v, heads=1, causal=False), x, v, k)
    for causal in (False, True):
        layer("multi_attention", partial(attend, heads=2, causal=causal), x, k, v)


def optimizers() -> None:
    optim = torch.optim
    for name, make in {
        "sgd": optim.SGD,
        "sgd_momentum": partial(optim.SGD, momentum=0.9),
        "sgd_nesterov": partial(optim.SGD, momentum=0.9, nesterov=True),
        "adagrad": partial(optim.Adagrad, eps=0.01),
        "rmsprop": partial(optim.RMSprop, alpha=0.9, eps=0.01),
        "adam": partial(optim.Adam, betas=(0.9, 0.99), eps=0),
        "adamw": partial(optim.AdamW, betas=(0.9, 0.99), eps=0.01, weight_decay=0.2),
    }.items():
        x = wave(3, 4, 1).detach().requires_grad_()
        optimizer = make([x], lr=0.1)
        for step in range(4):
            x.grad = wave(3, 4, 2 + step).detach()
            optimizer.step()
        digest(name, x)


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    for part in (by_cell, dense, images, sequences, optimizers):
        part()
