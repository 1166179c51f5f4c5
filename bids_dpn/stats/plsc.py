"""Partial least squares correlation: the SVD of the correlations between two sets of variables."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special, stats
from sklearn.model_selection import GroupKFold

from bids_dpn.stats.linear import basis, residuals, unit, with_intercept
from bids_dpn.stats.permutation import bootstrap_counts, p_value, permutations
from bids_dpn.types import Array

DRAWS = 5000  # permutations, and bootstrap samples
DRAWS_AT_ONCE = 250
FOLDS = 5  # for the held-out correlation


@dataclass(frozen=True)
class Side:
    """One set's (variables, components) weights and bootstrap ratios, and its (people, components) latent scores."""

    weights: Array
    ratios: Array
    scores: Array


@dataclass(frozen=True)
class Components:
    """By component: the singular value and its p. `r_held_out` is the first one's cross-validated correlation."""

    singular: Array
    p: Array
    r_held_out: float
    x: Side
    y: Side


def _rank_normalised(values: Array, train: Array) -> Array:
    """Map each column to the normal quantiles of its ranks in the rows `train`. Other rows are interpolated."""
    quantiles = special.ndtri(stats.rankdata(values[train], axis=0) / (len(train) + 1))
    columns = []
    for column, column_quantiles in zip(values.T, quantiles.T, strict=True):
        columns.append(np.interp(column, np.sort(column[train]), np.sort(column_quantiles)))
    return np.column_stack(columns)


def _prepared(values: Array, design: Array, train: Array) -> Array:
    """Rank-normalise, remove the covariates in `design` and scale to length one, as learned from the rows `train`."""
    normal = _rank_normalised(values, train)
    slopes, *_ = np.linalg.lstsq(design[train], normal[train], rcond=1e-9)
    residual = normal - design @ slopes
    length = np.linalg.norm(residual[train], axis=0)
    return residual / np.where(length > 1e-9, length, np.inf)


def _null_singular_values(x: Array, y: Array, nuisance: Array, orders: Array) -> Array:
    """Return (draws, components): the singular values with y permuted, and cleared of the covariates again."""
    chunks = []
    for chunk in np.array_split(orders, math.ceil(len(orders) / DRAWS_AT_ONCE)):
        permuted = y[chunk.T].reshape(len(y), -1)  # every draw's columns, side by side
        permuted = unit(residuals(permuted, nuisance))
        correlations = (x.T @ permuted).reshape(x.shape[1], len(chunk), y.shape[1])
        chunks.append(np.linalg.svd(correlations.swapaxes(0, 1), compute_uv=False))
    return np.vstack(chunks)


def _weighted_mean_and_sd(values: Array, weights: Array) -> tuple[Array, Array]:
    mean = weights @ values
    variance = weights @ values**2 - mean**2
    return mean, np.sqrt(variance.clip(min=1e-18))


def _weighted_correlations(x: Array, y: Array, weights: Array) -> Array:
    """Return (draws, x's variables, y's): the correlations under each row of `weights`, which sums to one."""
    mean_x, sd_x = _weighted_mean_and_sd(x, weights)
    mean_y, sd_y = _weighted_mean_and_sd(y, weights)
    mean_products = np.stack([weights @ (x * column[:, None]) for column in y.T], axis=2)
    covariances = mean_products - mean_x[:, :, None] * mean_y[:, None, :]
    return covariances / (sd_x[:, :, None] * sd_y[:, None, :])


def _held_out_correlation(x: Array, y: Array, design: Array, families: Array) -> float:
    """Correlate the first component's two latent scores, with each person's from a fit without their family."""
    latent = np.zeros((2, len(x)))
    n_folds = min(FOLDS, families.max() + 1)
    for train, test in GroupKFold(n_folds).split(x, groups=families):
        fold_x, fold_y = _prepared(x, design, train), _prepared(y, design, train)
        u, _, vt = np.linalg.svd(fold_x[train].T @ fold_y[train], full_matrices=False)
        latent[0, test] = fold_x[test] @ u[:, 0]
        latent[1, test] = fold_y[test] @ vt[0]
    centred = latent - latent.mean(axis=1, keepdims=True)
    latent_x, latent_y = unit(centred.T).T
    return float((latent_x * latent_y).sum())


def _side(values: Array, weights: Array, singular: Array, resampled: Array) -> Side:
    """Describe one set of variables. `resampled`, (draws, variables, components), is the bootstrap of its U S."""
    ratios = weights * singular / resampled.std(axis=0).clip(min=1e-12)
    return Side(weights, ratios, scores=values @ weights * np.sqrt(len(values)))


def plsc(
    x: Array, y: Array, covariates: Array, families: Array, blocks: Array, seed: int, draws: int = DRAWS
) -> Components:
    """Decompose X'Y = U S V', for x (people, p) and y (people, q), rank-normalised and cleared of the covariates.

    Each permutation, within `blocks` and by family, refits the SVD. A component is no more significant than the one
    before it. A bootstrap ratio is U S over the SD of X'Y V across samples of families, and likewise for V.
    """
    rng = np.random.default_rng(seed)
    design = with_intercept(covariates)
    _, families = np.unique(families, return_inverse=True)
    r_held_out = _held_out_correlation(x, y, design, families)

    everyone = np.arange(len(x))
    x, y = _prepared(x, design, everyone), _prepared(y, design, everyone)
    u, singular, vt = np.linalg.svd(x.T @ y, full_matrices=False)
    signs = np.where(vt.sum(axis=1) < 0, -1, 1)  # a component's sign is arbitrary; y's weights get a positive sum
    u, v = u * signs, vt.T * signs

    null = _null_singular_values(x, y, basis(design), permutations(blocks, families, draws, rng))
    p = np.maximum.accumulate(p_value(singular, null.T))

    counts = bootstrap_counts(int(families.max()) + 1, draws, rng)[:, families]
    correlations = _weighted_correlations(x, y, counts / counts.sum(axis=1, keepdims=True))
    x_side = _side(x, u, singular, correlations @ v)
    y_side = _side(y, v, singular, correlations.mT @ u)
    return Components(singular, p, r_held_out, x_side, y_side)
