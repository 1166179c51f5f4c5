"""Layers over packed runs: the runs end to end in one ``(volumes, channels)`` matrix, with their lengths."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bids_dpn.models.kernels.convolution import Lengths, convolve
from bids_dpn.models.kernels.dense import matmul

LEVELS = 256  # dropout draws one random byte for each entry, so its rate is a multiple of 1/256
MASKED_AT_ONCE = 256  # volumes


def pack(series: Tensor, lengths: Sequence[int] | None = None) -> tuple[Tensor, Lengths]:
    """Lay (batch, regions, time) out as packed runs, keeping the first `lengths` volumes of each."""
    n_runs, n_regions, n_volumes = series.shape
    if lengths is None:
        return series.mT.reshape(-1, n_regions), (n_volumes,) * n_runs
    runs = [run.T[:length] for run, length in zip(series, lengths, strict=True)]
    return torch.cat(runs), tuple(map(int, lengths))


def unpack(x: Tensor, lengths: Lengths, fill: float = 0.0) -> Tensor:
    """Return packed values as (runs, longest, ...), with `fill` past each run's end."""
    if len(set(lengths)) == 1:
        return x.unflatten(0, (len(lengths), -1))
    return nn.utils.rnn.pad_sequence(list(x.split(list(lengths))), batch_first=True, padding_value=fill)


def _dropout_mask(like: Tensor, kept_levels: int) -> Tensor:
    """Draw a mask shaped like `like`, whose entries are 1 with probability `kept_levels` / `LEVELS`, and else 0.

    On the CPU, one random byte for each entry is ten times faster than `bernoulli_`. The bytes' seed is drawn from
    torch's generator, so that `torch.manual_seed` fixes them too.
    """
    if not like.is_cpu:
        return torch.empty_like(like).bernoulli_(kept_levels / LEVELS)
    size = like.numel()
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    random_bytes = generator.random_raw(math.ceil(size / 8)).view("u1")[:size]
    mask = (random_bytes < kept_levels).view("u1")
    return torch.from_numpy(mask).view(like.shape)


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
        self.convolutions: Any = nn.ModuleList()
        self.norms: Any = nn.ModuleList()
        for inputs, outputs, taps in shapes:
            self.convolutions.append(nn.Conv1d(inputs, outputs, taps, padding="same", bias=False))
            self.norms.append(nn.BatchNorm1d(outputs))
        self.kept_levels = max(1, round(LEVELS * (1 - dropout)))

    @property
    def gain(self) -> float:
        """Dropout's rescaling. It is left to the caller, who can apply it to a small weight and not to every volume."""
        return LEVELS / self.kept_levels if self.training else 1.0

    @torch.no_grad()
    def _drop(self, x: Tensor) -> None:
        """Zero random entries in place. Autograd need not see it: the next ReLU passes no gradient to a zero."""
        for part in x.split(MASKED_AT_ONCE):
            part.mul_(_dropout_mask(part, self.kept_levels))

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        """Map packed runs (volumes, regions) to features (volumes, 2 width), still to be multiplied by `gain`."""
        dropping = self.training and self.kept_levels < LEVELS
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            x = norm(convolve(x, convolution.weight, lengths))
            if dropping and norm is self.norms[-1]:
                self._drop(x)
            x = x.relu_()
        return x

    def folded(self) -> list[tuple[Tensor, Tensor]]:
        """Return each block's weight and bias in evaluation mode, with BatchNorm folded in."""
        blocks = []
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
            weight = convolution.weight * scale[:, None, None]
            bias = norm.bias - norm.running_mean * scale
            blocks.append((weight, bias))
        return blocks
