"""Length-preserving convolution over packed runs, by Toom-Cook tiles on the CPU.

Runs lie end to end in one time-major ``(volumes, channels)`` matrix, so nothing is padded and no run sees another.
A tile of n inputs d gives m = n + 1 - k outputs of a k-tap kernel g with n products, where the direct sum needs k m:

    y = A [(G g) * (B d)]

B and A only mix rows, so over all tiles they are sparse matrices, which ``embedding_bag`` applies at memory speed.
The products, summed over channels, are n dense matrix products.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from numpy.polynomial.polynomial import polyfromroots
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from bids_dpn.execution.memory import retain_freed_memory
from bids_dpn.models.kernels.dense import matmul, transposed
from bids_dpn.types import Array

Lengths = tuple[int, ...]  # of packed runs, in volumes
Side = Literal["input", "output"]  # of the convolution: B transforms its input, and A its output

# A larger tile needs fewer products, and rounds worse: by 5e-6 with 12 and by 1.3e-5 with 14, in float32.
PRECISE_TILE, TRAINING_TILE = 12, 14
# A tile interpolates at zero, at infinity, and at these points with both signs. They minimise its rounding error.
POINTS = {12: (5 / 14, 11 / 16, 1, 16 / 11, 14 / 5), 14: (5 / 16, 3 / 5, 13 / 15, 15 / 13, 5 / 3, 16 / 5)}
CHUNK_VOLUMES = 4096  # transformed at once: enough to amortise the weights, few enough to stay in cache
FEWEST_CHANNEL_PAIRS = 1025  # in a narrower layer, the transforms cost more than they save


@cache
def _transforms(tile: int, taps: int) -> tuple[Array, Array, Array]:
    """Return B (tile, tile), G (tile, taps) and A (tile + 1 - taps, tile)."""
    points = np.r_[0, POINTS[tile], np.negative(POINTS[tile])]

    def evaluation(terms: int) -> Array:
        """Return the matrix that evaluates a polynomial at the points. Its value at infinity is its last term."""
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    # B interpolates. Its rows are Lagrange's polynomials, which inverting the evaluation would give less exactly.
    b = np.zeros((tile, tile))
    for row, point in enumerate(points):
        others = np.delete(points, row)
        b[row, :-1] = polyfromroots(others) / np.prod(point - others)
    b[-1] = polyfromroots(points)
    scale = np.abs(b).max(axis=1, keepdims=True)  # moved from B to G, which keeps the tiles of order one
    b /= scale
    b[np.abs(b) < 1e-12] = 0
    g = evaluation(taps) * scale
    a = evaluation(tile + 1 - taps).T
    return b, g, a


class _RowMixer(NamedTuple):
    """A sparse matrix in the form that ``embedding_bag`` multiplies by: compressed rows."""

    columns: Tensor
    starts: Tensor
    values: Tensor

    @classmethod
    def of(cls, matrix: sparse.csr_array, dtype: torch.dtype) -> Self:
        values = torch.from_numpy(matrix.data).to(dtype)
        return cls(torch.from_numpy(matrix.indices), torch.from_numpy(matrix.indptr[:-1]), values)

    def __call__(self, rows: Tensor) -> Tensor:
        rows = rows.detach()  # or PyTorch prepares for a backward pass that never comes
        return functional.embedding_bag(self.columns, rows, self.starts, mode="sum", per_sample_weights=self.values)


def _tile_rows(lengths: Lengths, stride: int, span: int, shift: int) -> tuple[Array, Array]:
    """Lay a tile of `span` volumes every `stride` volumes of each run, starting `shift` before its first.

    Returns two arrays (tiles, span): each volume's row in the packed runs, and whether it lies inside its run.
    """
    run_lengths = np.array(lengths, "i4")
    run_starts = np.cumsum(run_lengths) - run_lengths
    tile_counts = [math.ceil(length / stride) for length in lengths]
    run_of_tile = np.repeat(np.arange(len(lengths)), tile_counts)
    tile_starts = np.concatenate([np.arange(count) for count in tile_counts]) * stride - shift
    times = tile_starts[:, None] + np.arange(span)
    inside = (times >= 0) & (times < run_lengths[run_of_tile, None])
    rows = np.where(inside, times + run_starts[run_of_tile, None], 0).astype("i4")
    return rows, inside


@lru_cache(maxsize=64)
def _mixers(tile: int, taps: int, lengths: Lengths, dtype: torch.dtype, side: Side) -> tuple[_RowMixer, _RowMixer]:
    """Return B or A' over all tiles, (n x tiles, volumes), and its transpose. Volumes outside a run count as zeros."""
    b, _, a = _transforms(tile, taps)
    if side == "input":
        transform, shift = b, taps // 2
    else:
        transform, shift = a.T, 0
    rows, inside = _tile_rows(lengths, stride=len(a), span=transform.shape[1], shift=shift)
    n_tiles = len(rows)

    # Each row of the transform gives one row of the sparse matrix for every tile.
    values, columns, sizes = [], [], []
    for coefficients in transform:
        nonzero = np.flatnonzero(coefficients)
        values.append((inside[:, nonzero] * coefficients[nonzero]).ravel())
        columns.append(rows[:, nonzero].ravel())
        sizes.append(len(nonzero))
    starts = np.cumulative_sum(np.repeat(sizes, n_tiles), dtype="i4", include_initial=True)
    shape = (tile * n_tiles, sum(lengths))
    matrix = sparse.csr_array((np.concatenate(values), np.concatenate(columns), starts), shape=shape)
    matrix.eliminate_zeros()
    return _RowMixer.of(matrix, dtype), _RowMixer.of(matrix.T.tocsr(), dtype)


def _chunks(lengths: Lengths) -> Iterator[tuple[slice, Lengths]]:
    """Split packed runs into groups of whole runs, and yield each group's rows and its runs' lengths."""
    n_runs = len(lengths)
    n_chunks = min(n_runs, math.ceil(sum(lengths) / CHUNK_VOLUMES))
    start = 0
    for chunk in range(n_chunks):
        chunk_lengths = lengths[chunk * n_runs // n_chunks : (chunk + 1) * n_runs // n_chunks]
        stop = start + sum(chunk_lengths)
        yield slice(start, stop), chunk_lengths
        start = stop


def _join(parts: list[Tensor]) -> Tensor:
    """Concatenate, without copying a single part."""
    return parts[0] if len(parts) == 1 else torch.cat(parts)


class TiledKernel:
    """The convolution by a weight (out, in, taps), and its gradients. `kernel`, (n, out, in), is G g."""

    def __init__(self, weight: Tensor, tile: int) -> None:
        retain_freed_memory()
        self.tile, self.taps = tile, weight.shape[2]
        _, g, _ = _transforms(tile, self.taps)
        self.g = torch.as_tensor(g, dtype=weight.dtype)
        self.kernel = (self.g @ weight.reshape(-1, self.taps).T).view(tile, *weight.shape[:2])

    def _to_tiles(self, x: Tensor, lengths: Lengths, side: Side) -> Tensor:
        """Transform packed runs, (volumes, channels), into (n, tiles, channels)."""
        to_tiles, _ = _mixers(self.tile, self.taps, lengths, x.dtype, side)
        return to_tiles(x).view(self.tile, -1, x.shape[1])

    def _to_volumes(self, tiles: Tensor, lengths: Lengths, side: Side) -> Tensor:
        """Transform (n, tiles, channels) into packed runs, (volumes, channels)."""
        _, to_volumes = _mixers(self.tile, self.taps, lengths, tiles.dtype, side)
        return to_volumes(tiles.flatten(0, 1))

    def forward(self, x: Tensor, lengths: Lengths, input_tiles: list[Tensor] | None = None) -> Tensor:
        """Convolve packed runs: (volumes, in) -> (volumes, out).

        Each chunk's tiles are appended to `input_tiles`, if given, for `backward` to find the weight's gradient.
        """
        outputs = []
        for rows, chunk_lengths in _chunks(lengths):
            tiles = self._to_tiles(x[rows], chunk_lengths, "input")
            outputs.append(self._to_volumes(matmul(tiles, self.kernel.mT), chunk_lengths, "output"))
            if input_tiles is not None:
                input_tiles.append(tiles)
        return _join(outputs)

    def backward(
        self, grad: Tensor, lengths: Lengths, input_tiles: Sequence[Tensor] = (), *, to_input: bool = True
    ) -> tuple[Any, Any]:
        """Return the gradients of the input, if `to_input`, and of the weight, if given `input_tiles`; else None."""
        input_grads = []
        kernel_grad = None
        for chunk, (rows, chunk_lengths) in enumerate(_chunks(lengths)):
            tiles = self._to_tiles(grad[rows], chunk_lengths, "output")
            if to_input:
                input_grads.append(self._to_volumes(matmul(tiles, self.kernel), chunk_lengths, "input"))
            if input_tiles:
                kernel_grad = matmul(tiles.mT, input_tiles[chunk], total=kernel_grad)

        weight_grad = None
        if kernel_grad is not None:
            by_tap = self.g.T @ kernel_grad.flatten(1)  # (taps, out x in)
            weight_grad = transposed(by_tap).view(*kernel_grad.shape[1:], self.taps)
        input_grad = _join(input_grads) if to_input else None
        return input_grad, weight_grad


class DirectKernel:
    """The same operations by ``conv1d``, for accelerators and narrow layers. Zeros between the runs keep them apart."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        """Convolve packed runs: (volumes, in) -> (volumes, out)."""
        gap = self.weight.shape[2] // 2
        run_of_volume = np.repeat(np.arange(len(lengths)), lengths)
        rows = torch.as_tensor(np.arange(len(x)) + gap * run_of_volume, device=x.device)
        spaced = x.new_zeros(len(x) + gap * (len(lengths) - 1), x.shape[1]).index_copy(0, rows, x)
        convolved = functional.conv1d(spaced.T[None], self.weight, padding=gap)
        return convolved[0].T.index_select(0, rows)

    def backward(self, grad: Tensor, lengths: Lengths) -> tuple[Tensor, None]:
        """Return the gradient of the input, and None for the weight's."""
        transpose = DirectKernel(self.weight.transpose(0, 1).flip(2))
        return transpose.forward(grad, lengths), None


class _Convolution(torch.autograd.Function):
    """A `TiledKernel` under autograd."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, lengths: Lengths, tile: int) -> Tensor:
        ctx.kernel, ctx.lengths = TiledKernel(weight, tile), lengths
        weight_needs_grad = ctx.needs_input_grad[1]
        input_tiles: list[Tensor] = []
        output = ctx.kernel.forward(x, lengths, input_tiles if weight_needs_grad else None)
        ctx.save_for_backward(*input_tiles)
        return output

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        input_grad, weight_grad = ctx.kernel.backward(
            grad.contiguous(), ctx.lengths, ctx.saved_tensors, to_input=ctx.needs_input_grad[0]
        )
        return input_grad, weight_grad, None, None


def _tiles_are_faster(weight: Tensor) -> bool:
    return weight.is_cpu and weight.shape[0] * weight.shape[1] >= FEWEST_CHANNEL_PAIRS


def fixed_kernel(weight: Tensor) -> TiledKernel | DirectKernel:
    """Prepare a weight for repeated use outside autograd."""
    return TiledKernel(weight, PRECISE_TILE) if _tiles_are_faster(weight) else DirectKernel(weight)


def convolve(x: Tensor, weight: Tensor, lengths: Lengths) -> Tensor:
    """Return ``conv1d(run, weight, padding="same")`` for each run of x: (volumes, in) -> (volumes, out)."""
    if _tiles_are_faster(weight):
        is_training = torch.is_grad_enabled() and weight.requires_grad
        return _Convolution.apply(x.contiguous(), weight, lengths, TRAINING_TILE if is_training else PRECISE_TILE)
    return DirectKernel(weight).forward(x, lengths)
