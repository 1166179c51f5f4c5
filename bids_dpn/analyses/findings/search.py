"""The two searches of a film: every region in every window of time, weighted across regions and not.

Noise is strongly correlated across regions. Multiplying by the inverse of its covariance weighs it out, and shows
*that* the groups differ in a window far sooner than any region's own signal does. But it mixes regions, so only a
region's own signal can say *where*.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bids_dpn.analyses.findings.film import FilmSeries
from bids_dpn.stats import wild
from bids_dpn.stats.adjusted import Model
from bids_dpn.types import Array

STEP = 1.6  # seconds. Volumes are first averaged into steps of about this length, since BOLD is slower.
WINDOWS = (3.0, 8.0, 16.0, 32.0)  # seconds
OVERLAP = 4  # windows of one length start a quarter of it apart
Z_THRESHOLD = 2.0
DRAWS_AT_ONCE = 512
SHRINKAGE = 0.1  # of the regions' correlations toward zero


@dataclass(frozen=True)
class Steps:
    """A film's adjusted group difference in each step of `size` volumes.

    `scores` are (steps, families, regions); `totals` and `information` are (steps, regions), as in `stats.adjusted`.
    `covariance` is that of people's residuals between regions, up to a factor.
    """

    size: int
    scores: Array
    totals: Array
    information: Array
    covariance: Array

    @classmethod
    def of(cls, series: FilmSeries) -> Self:
        """Fit every step. Who lacks one of its volumes is left out of it."""
        size = max(round(STEP / series.tr), 1)
        count = math.ceil(series.n_volumes / size)
        scores = np.empty((count, len(series.design.signs), series.n_regions), "f4")
        totals, information = np.empty((2, count, series.n_regions))
        covariance = np.zeros((series.n_regions, series.n_regions))
        for step in range(count):
            volumes = slice(step * size, (step + 1) * size)
            fitted = series.fit(series.read(volumes=volumes).mean(axis=1), volumes)
            scores[step], totals[step], information[step] = fitted.scores, fitted.total, fitted.information
            covariance += fitted.products.T @ fitted.products
        return cls(size, scores, totals, information, covariance)

    @property
    def differences(self) -> Array:
        """Positive minus negative, (steps, regions); zero where untested."""
        return self.totals * wild.reciprocal(self.information)

    def volumes(self, start: int, stop: int) -> slice:
        """Return the volumes of a range of steps."""
        return slice(start * self.size, stop * self.size)


class Map:
    """The groups' difference in each (window, region), as `z` and its standard `error`. Both are zero if untested.

    `weights` (regions, regions) mix the regions first. Without them, it is each region's own signal.
    """

    def __init__(self, steps: Steps, windows: Array, model: Model, weights: Array | None = None) -> None:
        self._steps = steps
        self._windows = windows
        self._weights = weights
        self._totals = np.array([self._sum(steps.totals, row) for row in range(len(windows))], "f4")
        information = np.array([steps.information[start:stop].sum(axis=0) for start, stop in windows])

        squares = np.zeros(steps.scores.shape[1:], "f4")
        lengths = np.diff(windows).ravel()
        for row in np.flatnonzero(lengths == lengths.min()).tolist():
            squares += self._sum(steps.scores, row) ** 2
        self._lost = wild.lost_shares(model, squares)

        power_sums = np.stack([wild.power_sums(self._scores(row)) for row in range(len(windows))], axis=1)
        sd = _standard_deviations(power_sums, information, lengths)
        self._scale = wild.reciprocal(sd).astype("f4")
        self.z = self._totals * self._scale
        self.error = sd * wild.reciprocal(information)

    @property
    def difference(self) -> Array:
        """Positive minus negative, in the units of the series."""
        return self.z * self.error

    def standardised_scores(self, window: int) -> Array:
        """Return each family's part of one window's z, (families, regions)."""
        return self._scores(window) * self._scale[window]

    def _scores(self, window: int) -> Array:
        return self._sum(self._steps.scores, window) + self._lost * self._totals[window]

    def _sum(self, by_step: Array, window: int) -> Array:
        start, stop = self._windows[window]
        summed = by_step[start:stop].sum(axis=0)
        return summed if self._weights is None else summed @ self._weights


@dataclass(frozen=True)
class Search:
    """Both searches of one film. `windows` is (windows, 2): the first step of each, and the one after its last.

    `weights` is the shrunk inverse of the covariance. `null` is (4, draws): each draw's largest of the three
    `window_scores` of the weighted z, and its largest |z| of a region's own signal.
    """

    series: FilmSeries
    steps: Steps
    windows: Array
    weights: Array
    weighted: Map
    own: Map
    null: Array

    @classmethod
    def of(cls, series: FilmSeries) -> Self:
        """Search a film, and draw its null."""
        steps = Steps.of(series)
        windows = _windows(len(steps.scores), steps.size * series.tr)
        weights = _shrunk_inverse(_restored_covariance(steps, series.design.model))
        weighted = Map(steps, windows, series.design.model, weights)
        own = Map(steps, windows, series.design.model)
        return cls(series, steps, windows, weights, weighted, own, _draw_null(weighted, own, series.design.flips))

    @property
    def observed(self) -> Array:
        """The data's own largest of the four statistics in `null`."""
        return np.append(window_scores(self.weighted.z.T).max(axis=1), np.abs(self.own.z).max())

    @property
    def lengths(self) -> Array:
        """The number of steps in each window."""
        return self.windows[:, 1] - self.windows[:, 0]

    @property
    def seconds_per_step(self) -> float:
        """The length of a step."""
        return self.steps.size * self.series.tr

    def overlap(self, start: int, stop: int) -> Array:
        """Count the steps that each window shares with a stretch. A gap between them counts as negative."""
        return np.minimum(self.windows[:, 1], stop) - np.maximum(self.windows[:, 0], start)


@dataclass(frozen=True)
class Yardstick:
    """Puts both searches of all films on one scale, so that they share one error rate.

    A statistic's *strength* is 0 at the median of its own null, and 1 at the 95th percentile.
    """

    median: Array
    spread: Array
    null: Array

    @classmethod
    def of(cls, searches: Sequence[Search]) -> Self:
        """Take each draw's largest strength over films and searches."""
        largest = np.max([search.null for search in searches], axis=0)
        observed = np.max([search.observed for search in searches], axis=0)
        # The data count as one more draw, or the scale would fit the draws better than it fits them.
        median, high = np.quantile(np.column_stack([largest, observed]), [0.5, 0.95], axis=1)
        spread = (high - median).clip(1e-3)
        return cls(median, spread, ((largest.T - median) / spread).max(axis=1))

    def of_windows(self, weighted_z: Array) -> Array:
        """Return the strength of each window, given its weighted z, (windows, regions)."""
        return ((window_scores(weighted_z.T).T - self.median[:-1]) / self.spread[:-1]).max(axis=1)

    def of_responses(self, own_z: Array) -> Array:
        """Return the strength of each z of a region's own signal."""
        return (np.abs(own_z) - self.median[-1]) / self.spread[-1]

    def p(self, strength: Array | float) -> Array:
        """Return the p-value, corrected for all regions, windows, films and both searches."""
        return wild.corrected_p(np.asarray(strength), self.null)


def window_scores(z: Array) -> Array:
    """Score each column of (regions, columns) z in three ways, and return (3, columns).

    The sum of (z^2 - 4)+ finds a difference in many regions. The same sum over the regions of one sign holds half the
    noise, and finds one that has one direction. The largest |z| finds one in a single region.
    """
    floor = len(z) * Z_THRESHOLD**2
    limit = np.full(z.shape[1], Z_THRESHOLD, z.dtype)  # NumPy compares with a row far faster than with a number
    clipped = np.maximum(z, limit)
    above = np.einsum("rc,rc->c", clipped, clipped) - floor
    np.minimum(z, -limit, out=clipped)
    below = np.einsum("rc,rc->c", clipped, clipped) - floor
    return np.array([above + below, np.maximum(above, below), np.maximum(z.max(axis=0), -z.min(axis=0))])


def _windows(steps: int, seconds_per_step: float) -> Array:
    """Lay out windows of each length, from the film's first step to its last. None is longer than half the film."""
    lengths = np.round(np.array(WINDOWS) / seconds_per_step).clip(1, max(steps // 2, 1)).astype(int)
    windows = []
    for length in np.unique(lengths):
        starts = {*range(0, steps - length, math.ceil(length / OVERLAP)), steps - length}
        windows += [(start, start + length) for start in sorted(starts)]
    return np.array(windows)


def _restored_covariance(steps: Steps, model: Model) -> Array:
    """Return the covariance of the scores with their `wild.lost_shares` put back.

    Weights shrink whatever they were estimated from. If the observed totals were less a part of the covariance than
    the draws are, they would come out larger.
    """
    weights = _shrunk_inverse(steps.covariance)
    squares = sum(np.vecdot(scores @ weights, scores) for scores in steps.scores)
    lost = wild.lost_shares(model, np.asarray(squares)[:, None])[:, 0]
    lost_each = (lost / np.bincount(model.families)).astype("f4")
    cross = (lost_each @ steps.scores).T @ steps.totals
    return steps.covariance + cross + cross.T + (lost @ lost_each) * steps.totals.T @ steps.totals


def _shrunk_inverse(covariance: Array) -> Array:
    """Invert a covariance, with its correlations shrunk toward zero. A region with no data gets no weight."""
    variances = np.diag(covariance)
    if not variances.any():
        return np.zeros(covariance.shape, "f4")
    scale = wild.reciprocal(np.sqrt(variances / variances.mean()))
    outer = np.outer(scale, scale)
    correlation = covariance * outer / variances.mean()
    inverse = np.linalg.inv((1 - SHRINKAGE) * correlation + SHRINKAGE * np.eye(len(scale)))
    return (inverse * outer).astype("f4")


def _standard_deviations(power_sums: Array, information: Array, lengths: Array) -> Array:
    """Return the SD of each (window, region) total, given the `wild.power_sums` of its scores.

    Among windows of one length, the typical variance is the information times a factor for the region and one for the
    window.
    """
    own, fourth_powers = np.where(information > 0, power_sums, 0)
    variances = np.empty_like(own)
    for length in np.unique(lengths):
        rows = lengths == length
        typical = information[rows] * own[rows].sum(axis=0) * wild.reciprocal(information[rows].sum(axis=0))
        typical *= (own[rows].sum(axis=1) * wild.reciprocal(typical.sum(axis=1)))[:, None]
        variances[rows] = wild.moderated(own[rows], typical, fourth_powers[rows])
    return np.sqrt(variances)


def _draw_null(weighted: Map, own: Map, flips: Array) -> Array:
    """Return `Search.null`. Only a block of one window's draws is held at a time."""
    null = np.zeros((4, flips.shape[1]), "f4")
    for window in range(len(own.z)):
        weighted_scores, own_scores = weighted.standardised_scores(window), own.standardised_scores(window)
        for first in range(0, flips.shape[1], DRAWS_AT_ONCE):
            block = slice(first, first + DRAWS_AT_ONCE)
            together = window_scores(weighted_scores.T @ flips[:, block])
            alone = wild.largest_z(own_scores, flips[:, block])
            np.maximum(null[:, block], np.vstack([together, alone]), out=null[:, block])
    return null
