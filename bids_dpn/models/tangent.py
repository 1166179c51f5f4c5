"""Covariance in tangent space: log(W C W), with C = I/2 + X'X/2T and W the inverse root of a reference covariance."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from bids_dpn.models.kernels.dense import matmul


def covariance(x: Tensor) -> Tensor:
    """Return I/2 + X'X/2T. For z-scored (volumes, regions), that is the correlation shrunk halfway to the identity."""
    return (torch.eye(x.shape[1], dtype=x.dtype, device=x.device) + x.T @ x / len(x)) / 2


def whitener(runs: Iterable[Tensor], weights: Sequence[float]) -> Tensor:
    """Return the inverse square root of the runs' weighted mean covariance."""
    total: Any = sum(weight * covariance(run).double() for run, weight in zip(runs, weights, strict=True))
    values, vectors = torch.linalg.eigh(total / sum(weights))
    return (vectors * values.rsqrt() @ vectors.T).float()


def log_derivative(values: Tensor, vectors: Tensor, direction: Tensor) -> Tensor:
    """Return the gradient of <direction, log M> at M = V diag(values) V', by the Daleckii-Krein formula."""
    ratio = values[:, None] / values - 1
    slopes = torch.where(ratio == 0, 1, ratio.log1p() / ratio) / values
    return matmul(matmul(vectors, slopes * matmul(matmul(vectors.T, direction), vectors)), vectors.T)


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
    white = x @ whitening
    return _MatrixLog.apply((whitening @ whitening + white.T @ white / len(x)) / 2)


def flatten(matrix: Tensor) -> Tensor:
    """Return the upper triangle, scaled so that dot products are half those of the symmetric matrices."""
    rows, columns = torch.triu_indices(*matrix.shape, device=matrix.device)
    return matrix[rows, columns] * torch.where(rows == columns, math.sqrt(0.5), 1.0)


def unflatten(vector: Tensor) -> Tensor:
    """Return the symmetric A for which <A, M> = vector . flatten(M)."""
    size = math.isqrt(2 * len(vector))
    rows, columns = torch.triu_indices(size, size)
    upper = vector.new_zeros(size, size).index_put(
        (rows, columns), vector * torch.where(rows == columns, math.sqrt(0.5), 1.0)
    )
    return (upper + upper.T) / 2
