"""Layers over packed runs: a ``(volumes, channels)`` matrix and the runs' lengths."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bids_dpn.models.kernels.convolution import Lengths, convolve
from bids_dpn.models.kernels.dense import matmul


def pack(series: Tensor, lengths: Sequence[int] | None = None) -> tuple[Tensor, Lengths]:
    """Lay (batch, regions, time) out as packed runs, keeping the first `lengths` volumes of each."""
    if lengths is None:
        return series.mT.reshape(-1, series.shape[1]), (series.shape[2],) * len(series)
    return torch.cat([run.T[:n] for run, n in zip(series, lengths, strict=True)]), tuple(map(int, lengths))


def unpack(x: Tensor, lengths: Lengths, fill: float = 0.0) -> Tensor:
    """Return packed values as (runs, longest, ...), with `fill` past each run's end."""
    if len(set(lengths)) == 1:
        return x.unflatten(0, (len(lengths), -1))
    return nn.utils.rnn.pad_sequence(list(x.split(list(lengths))), batch_first=True, padding_value=fill)


def _kept(like: Tensor, levels: int) -> Tensor:
    """Draw a mask that keeps `levels` in 256 entries.

    One random byte an entry is ten times faster than `bernoulli_`.
    """
    if not like.is_cpu:
        return torch.empty_like(like).bernoulli_(levels / 256)
    words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-like.numel() // 8))
    return torch.from_numpy((words.view("u1")[: like.numel()] < levels).view("u1")).view(like.shape)


class _Project(torch.autograd.Function):
    """x W' for a W of very few rows, whose backward pass `torch.mm` is slow at."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return x @ weight.T

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        return matmul(grad.contiguous(), weight.contiguous()), grad.T @ x


project = _Project.apply


class Encoder(nn.Module):
    """Three Conv1d + BatchNorm + ReLU blocks and dropout: regions -> width (7 taps) -> width (7) -> 2 width (5).

    The convolutions have no bias, since BatchNorm would subtract it.
    """

    def __init__(self, n_regions: int, width: int, dropout: float) -> None:
        super().__init__()
        shapes = [(n_regions, width, 7), (width, width, 7), (width, 2 * width, 5)]
        self.convolutions: Any = nn.ModuleList(nn.Conv1d(i, o, k, padding="same", bias=False) for i, o, k in shapes)
        self.norms: Any = nn.ModuleList(nn.BatchNorm1d(o) for _, o, _ in shapes)
        self.kept_levels = max(1, round(256 * (1 - dropout)))

    @property
    def gain(self) -> float:
        """Dropout's rescaling, left to the caller, who can fold it into a small weight."""
        return 256 / self.kept_levels if self.training else 1.0

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        """Return features (volumes, 2 width), to be multiplied by `gain`."""
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            x = norm(convolve(x, convolution.weight, lengths))
            if norm is self.norms[-1] and self.gain != 1:
                with torch.no_grad():  # the ReLU below passes no gradient to what is zeroed here
                    for part in x.split(256):
                        part.mul_(_kept(part, self.kept_levels))
            x = x.relu_()
        return x

    def folded(self) -> list[tuple[Tensor, Tensor]]:
        """Return each block's weight and bias in evaluation mode, with BatchNorm folded in."""
        blocks = []
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
            blocks.append((convolution.weight * scale[:, None, None], norm.bias - norm.running_mean * scale))
        return blocks
