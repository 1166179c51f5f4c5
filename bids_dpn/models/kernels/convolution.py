"""Length-preserving convolution over packed runs, by Toom-Cook tiles on the CPU.

Runs lie end to end in one time-major ``(volumes, channels)`` matrix, so nothing is padded and no run sees another.
A tile of 12 inputs d gives 13 - k outputs of a k-tap kernel g with 12 products, where the direct sum needs k (13 - k):

    y = A [(G g) * (B d)]

B and A only mix rows, so over all tiles they are sparse matrices, which ``embedding_bag`` applies at memory speed.
The products, summed over channels, are 12 dense matrix products.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from bids_dpn.models.kernels.dense import matmul, retain_freed_memory, transposed
from bids_dpn.types import Array

Lengths = tuple[int, ...]

# Interpolation points, with infinity as the twelfth. These pairs minimise rounding error: under 1e-5 in float32.
POINTS = np.array([0, 1, -1, 5 / 14, -5 / 14, 14 / 5, -14 / 5, 11 / 16, -11 / 16, 16 / 11, -16 / 11])
TILE = len(POINTS) + 1
CHUNK_VOLUMES = 4096  # transformed at once: enough to amortise the weights, few enough to stay in cache
FEWEST_CHANNEL_PAIRS = 1025  # in a narrower layer, the transforms cost more than they save


@cache
def _transforms(taps: int) -> tuple[Array, Array, Array]:
    """Return B (12, 12), G (12, taps) and A (13 - taps, 12)."""

    def evaluate(terms: int) -> Array:
        return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])

    b = np.linalg.inv(evaluate(TILE)).T
    scale = np.abs(b).max(axis=1, keepdims=True)
    b /= scale
    b[np.abs(b) < 1e-12] = 0
    return b, evaluate(taps) * scale, evaluate(TILE + 1 - taps).T


class _RowMixer(NamedTuple):
    """A sparse matrix in the form that ``embedding_bag`` multiplies by."""

    columns: Tensor
    starts: Tensor
    values: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        return functional.embedding_bag(self.columns, rows, self.starts, mode="sum", per_sample_weights=self.values)


@lru_cache(maxsize=64)
def _mixers(taps: int, lengths: Lengths, dtype: torch.dtype, side: str) -> tuple[_RowMixer, _RowMixer]:
    """Return B or A' over all tiles, (12 * tiles, volumes), and its transpose. Volumes outside a run count as zeros."""
    b, _, a = _transforms(taps)
    matrix, shift = (b, taps // 2) if side == "B" else (a.T, 0)
    length = np.array(lengths, "i4")
    counts = -(-length // len(a))
    run = np.repeat(np.arange(len(length)), counts)
    time = (np.concatenate([np.arange(n) for n in counts]) * len(a) - shift)[:, None] + np.arange(matrix.shape[1])
    inside = (time >= 0) & (time < length[run, None])
    volume = np.where(inside, time + (np.cumsum(length) - length)[run, None], 0).astype("i4")
    used = [np.flatnonzero(row) for row in matrix]
    whole = sparse.csr_array(
        (
            np.concatenate([(inside[:, j] * row[j]).ravel() for row, j in zip(matrix, used, strict=True)]),
            np.concatenate([volume[:, j].ravel() for j in used]),
            np.cumulative_sum(np.repeat([len(j) for j in used], len(run)), dtype="i4", include_initial=True),
        ),
        shape=(TILE * len(run), sum(lengths)),
    )
    whole.eliminate_zeros()

    def mixer(m: sparse.csr_array) -> _RowMixer:
        return _RowMixer(
            torch.from_numpy(m.indices), torch.from_numpy(m.indptr[:-1]), torch.from_numpy(m.data).to(dtype)
        )

    return mixer(whole), mixer(whole.T.tocsr())


def _chunks(lengths: Lengths) -> Iterator[tuple[slice, Lengths]]:
    """Split into groups of whole runs: their rows and their lengths."""
    count = min(len(lengths), -(-sum(lengths) // CHUNK_VOLUMES))
    start = 0
    for number in range(count):
        part = lengths[number * len(lengths) // count : (number + 1) * len(lengths) // count]
        yield slice(start, start := start + sum(part)), part


def _join(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


class TiledKernel:
    """A kernel (out, in, taps) in the transform domain, with the convolution and its gradients."""

    def __init__(self, weight: Tensor) -> None:
        retain_freed_memory()
        self.taps = weight.shape[2]
        self.g = torch.as_tensor(_transforms(self.taps)[1], dtype=weight.dtype)
        self.kernel = (self.g @ weight.reshape(-1, self.taps).T).view(TILE, *weight.shape[:2])

    def _split(self, x: Tensor, lengths: Lengths, side: str) -> Tensor:
        return _mixers(self.taps, lengths, x.dtype, side)[0](x).view(TILE, -1, x.shape[1])

    def _merge(self, tiles: Tensor, kernel: Tensor, lengths: Lengths, side: str) -> Tensor:
        return _mixers(self.taps, lengths, tiles.dtype, side)[1](matmul(tiles, kernel).flatten(0, 1))

    def forward(self, x: Tensor, lengths: Lengths, kept: list[Tensor] | None = None) -> Tensor:
        """Convolve packed runs: (volumes, in) -> (volumes, out). The input's tiles are added to `kept`."""
        outputs = []
        for rows, runs in _chunks(lengths):
            tiles = self._split(x[rows], runs, "B")
            outputs.append(self._merge(tiles, self.kernel.mT, runs, "A"))
            if kept is not None:
                kept.append(tiles)
        return _join(outputs)

    def backward(
        self, grad: Tensor, lengths: Lengths, kept: Sequence[Tensor] = (), *, to_input: bool = True
    ) -> tuple[Any, Any]:
        """Return the gradients of the input, if asked for, and of the weight, if the input's tiles were `kept`."""
        inputs: list[Tensor] = []
        total = None
        for chunk, (rows, runs) in enumerate(_chunks(lengths)):
            tiles = self._split(grad[rows], runs, "A")
            if to_input:
                inputs.append(self._merge(tiles, self.kernel, runs, "B"))
            if kept:
                total = matmul(tiles.mT, kept[chunk], total)
        weight = None if total is None else transposed(self.g.T @ total.flatten(1)).view(*total.shape[1:], -1)
        return _join(inputs) if to_input else None, weight


class DirectKernel:
    """The same operations by ``conv1d``, for accelerators and narrow layers. Zeros between the runs keep them apart."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        """Convolve packed runs: (volumes, in) -> (volumes, out)."""
        gap = self.weight.shape[2] // 2
        rows = torch.as_tensor(np.arange(len(x)) + gap * np.repeat(np.arange(len(lengths)), lengths), device=x.device)
        spaced = x.new_zeros(len(x) + gap * (len(lengths) - 1), x.shape[1]).index_copy(0, rows, x)
        return functional.conv1d(spaced.T[None], self.weight, padding=gap)[0].T.index_select(0, rows)

    def backward(self, grad: Tensor, lengths: Lengths) -> tuple[Tensor, None]:
        """Return the gradient of the input."""
        return DirectKernel(self.weight.transpose(0, 1).flip(2)).forward(grad, lengths), None


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, lengths: Lengths) -> Tensor:
        ctx.kernel, ctx.lengths = TiledKernel(weight), lengths
        kept: list[Tensor] = []
        output = ctx.kernel.forward(x, lengths, kept if ctx.needs_input_grad[1] else None)
        ctx.save_for_backward(*kept)
        return output

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        to_input = ctx.needs_input_grad[0]
        return *ctx.kernel.backward(grad.contiguous(), ctx.lengths, ctx.saved_tensors, to_input=to_input), None


def _tiles_pay(weight: Tensor) -> bool:
    return weight.is_cpu and weight.shape[0] * weight.shape[1] >= FEWEST_CHANNEL_PAIRS


def fixed_kernel(weight: Tensor) -> TiledKernel | DirectKernel:
    """Prepare a weight for repeated use outside autograd."""
    return TiledKernel(weight) if _tiles_pay(weight) else DirectKernel(weight)


def convolve(x: Tensor, weight: Tensor, lengths: Lengths) -> Tensor:
    """Return ``conv1d(run, weight, padding="same")`` for each run of x: (volumes, in) -> (volumes, out)."""
    if _tiles_pay(weight):
        return _Convolution.apply(x.contiguous(), weight, lengths)
    return DirectKernel(weight).forward(x, lengths)
