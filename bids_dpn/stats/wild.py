"""The wild bootstrap: a null distribution made by flipping the sign of each family's score.

Nobody changes group, so each group keeps its own noise and covariance, which permuted labels would mix. A column's
standard error does not depend on the signs, so a block of draws is one matrix product.
"""

import numpy as np

from bids_dpn.stats.adjusted import MAX_LEVERAGE, Model
from bids_dpn.stats.linear import residuals
from bids_dpn.types import Array

VALUES_AT_ONCE = 1 << 19  # of the null: what the processor's cache holds
TIE = 1e-5  # relative: statistics this close are equal, but for rounding
MAX_SHRINKAGE = 1.5  # with many families, a variance is never divided by more than this
REACHABLE_Z = 10.0  # with few, it may be divided by as much as lets a perfect separation have this z


def random_signs(families: int, draws: int, rng: np.random.Generator) -> Array:
    """Return (families, draws) of -1 and 1."""
    return rng.integers(2, size=(families, draws), dtype="i1") * 2 - 1


def _by_family(model: Model) -> tuple[Array, Array]:
    """Sum the adjusted tested column by family: squared, (families,), and times the nuisance, (families, k)."""
    tested = residuals(model.tested, model.nuisance)
    return model.membership @ tested**2, model.membership @ (tested[:, None] * model.nuisance)


def lost_shares(model: Model, squares: Array) -> Array:
    """Return the share of a total that the fit took from each family's score, (families, columns). They sum to zero.

    A large total is mostly the noise of the noisier people. But fitting the nuisance columns spreads it over everyone,
    so their scores understate it, and with a small, noisy group the null would be too narrow just when it matters.
    `squares` are each family's squared scores, summed over many tests in which people are about as noisy.
    """
    weights, along = _by_family(model)
    variances = squares / weights.clip(1e-6 * weights.mean())[:, None]
    return (along @ (along.T @ variances) * reciprocal(squares.sum(axis=0))).astype("f4")


def multipliers(model: Model, signs: Array) -> Array:
    """Scale each draw of (families, draws) signs so that its total varies as much as the observed one.

    Residuals have nothing along the nuisance columns. A draw that points that way by chance would be too small, and
    the spread between draws would pass for noise.
    """
    weights, along = _by_family(model)
    leverage = ((along**2).sum(axis=1) / weights.clip(1e-12)).clip(max=MAX_LEVERAGE)
    widened = signs / np.sqrt(1 - leverage)[:, None]
    variance = weights @ widened**2 - ((along.T @ widened) ** 2).sum(axis=0)
    relative = variance / max(weights.sum(), 1e-12)
    return (signs / np.sqrt(relative.clip(0.1))).astype("f4")


def moderated(own: Array, typical: Array, fourth_powers: Array, families: int) -> Array:
    """Shrink variances toward their `typical` values, by the share of their scatter that is sampling error.

    `own` are sums of squared scores, and `fourth_powers` the sums of their squares. Zero stays zero. Estimated from a
    few dozen families, a variance is often far too small by chance, and the largest z of many is mostly such a case.
    An effect inflates its own variance, so that without shrinking no z could pass the root of the number of families.
    """
    tested = (own > 0) & (typical > 0)
    if not tested.any():
        return own
    scatter = np.mean((own[tested] / typical[tested] - 1) ** 2)
    sampling_error = np.mean(2 / 3 * fourth_powers[tested] / typical[tested] ** 2)
    weight = sampling_error / max(scatter, sampling_error)
    smallest = own / max(MAX_SHRINKAGE, REACHABLE_Z**2 / families)
    shrunk = np.maximum((1 - weight) * own + weight * typical, smallest)
    return np.where(tested, shrunk, 0)


def power_sums(scores: Array) -> tuple[Array, Array]:
    """Return the sums over families of the squares, and of the fourth powers, of (families, columns) scores."""
    squares = np.square(scores)
    return squares.sum(axis=0).astype("f8"), np.einsum("fc,fc->c", squares, squares).astype("f8")


def reciprocal(values: Array) -> Array:
    """Return 1 / values, and zero for zero, so that what cannot be tested drops out."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def largest_z(scores: Array, flips: Array) -> Array:
    """Return each draw's largest |z|, given standardised (families, columns) scores and (families, draws) flips."""
    largest = np.zeros(flips.shape[1], "f4")
    step = max(VALUES_AT_ONCE // flips.shape[1], 1)
    for start in range(0, scores.shape[1], step):
        z = scores[:, start : start + step].T @ flips
        np.maximum(largest, np.abs(z, out=z).max(axis=0), out=largest)
    return largest


def corrected_p(observed: Array, largest: Array) -> Array:
    """Return the share of draws, the observed one included, whose `largest` statistic reaches each observed one."""
    smaller = np.searchsorted(np.sort(largest), observed - TIE * np.abs(observed))
    p = (1 + len(largest) - smaller) / (1 + len(largest))
    return np.where(np.isnan(observed), np.nan, p)


def step_down_p(observed: Array, null: Array) -> Array:
    """Return Westfall and Young's p-values for (columns,) statistics, given their (columns, draws) null.

    Each is compared with the largest of itself and the smaller ones, since the larger ones are already findings.
    """
    order = np.argsort(observed)
    largest = np.maximum.accumulate(null[order], axis=0)
    threshold = observed[order] - TIE * np.abs(observed[order])
    ascending = (1 + (largest >= threshold[:, None]).sum(axis=1)) / (1 + null.shape[1])
    p = np.empty(len(order))
    p[order] = np.maximum.accumulate(ascending[::-1])[::-1]
    return p
