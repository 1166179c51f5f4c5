"""Covariance in tangent space, where a linear classifier suits it.

    tangent(X) = log(W C W),  C = I/2 + X'X/2T

X is a run of T volumes, log is the matrix logarithm, and W is the inverse square root of a reference covariance.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from bids_dpn.models.kernels.dense import matmul


def covariance(x: Tensor) -> Tensor:
    """Return I/2 + X'X/2T. For z-scored (volumes, regions), that is the correlation shrunk halfway to the identity."""
    identity = torch.eye(x.shape[1], dtype=x.dtype, device=x.device)
    return (identity + matmul(x.T, x) / len(x)) / 2


def whitener(runs: Iterable[Tensor], weights: Sequence[float]) -> Tensor:
    """Return the inverse square root of the runs' weighted mean covariance."""
    total: Any = sum(weight * covariance(run).double() for run, weight in zip(runs, weights, strict=True))
    values, vectors = torch.linalg.eigh(total / sum(weights))
    return (vectors * values.rsqrt() @ vectors.T).float()


def congruent(matrix: Tensor, whitening: Tensor) -> Tensor:
    """Return W M W."""
    return matmul(matmul(whitening, matrix), whitening)


def log_derivative(values: Tensor, vectors: Tensor, direction: Tensor) -> Tensor:
    """Return the gradient of <direction, log M> at M = V diag(values) V', by the Daleckii-Krein formula.

    In the basis V, the entry (i, j) of `direction` is scaled by the slope of log between the eigenvalues i and j.
    """
    ratio = values[:, None] / values - 1
    slopes = torch.where(ratio == 0, 1, ratio.log1p() / ratio) / values
    rotated = matmul(matmul(vectors.T, direction), vectors)
    return matmul(matmul(vectors, slopes * rotated), vectors.T)


class _MatrixLog(torch.autograd.Function):
    """The logarithm of a positive definite matrix. Autograd's own gradient of `eigh` fails at repeated eigenvalues."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor) -> Tensor:
        values, vectors = torch.linalg.eigh(matrix)
        vectors = vectors.contiguous()
        ctx.save_for_backward(values, vectors)
        return matmul(vectors * values.log(), vectors.T)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        values, vectors = ctx.saved_tensors
        return log_derivative(values, vectors, (grad + grad.T) / 2)


def tangent(x: Tensor, whitening: Tensor) -> Tensor:
    """Map one run to its symmetric (regions, regions) tangent matrix."""
    return _MatrixLog.apply(congruent(covariance(x), whitening))


@lru_cache(maxsize=4)
def _upper_triangle(size: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Return the rows and columns of a matrix's upper triangle, and the scale that `flatten` puts on each entry."""
    rows, columns = torch.triu_indices(size, size, device=device)
    return rows, columns, torch.where(rows == columns, math.sqrt(0.5), 1.0)


def flatten(matrix: Tensor) -> Tensor:
    """Return the upper triangle, scaled so that dot products are half those of the symmetric matrices."""
    rows, columns, scale = _upper_triangle(len(matrix), matrix.device)
    return matrix.take(rows * len(matrix) + columns) * scale


def unflatten(vector: Tensor) -> Tensor:
    """Return the symmetric A for which <A, M> = vector . flatten(M)."""
    size = math.isqrt(2 * len(vector))
    rows, columns, scale = _upper_triangle(size, vector.device)
    upper = vector.new_zeros(size, size)
    upper[rows, columns] = vector * scale
    return (upper + upper.T) / 2
