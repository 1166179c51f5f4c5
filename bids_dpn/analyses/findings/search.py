"""The two searches of a film: every region in every window of time, weighted across regions and not.

Noise is strongly correlated across regions. Multiplying by the inverse of its covariance weighs it out, and shows
*that* the groups differ in a window far sooner than any region's own signal does. But it mixes regions, so only a
region's own signal can say *where*.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bids_dpn.analyses.findings.film import FilmSeries
from bids_dpn.analyses.findings.maps import Map
from bids_dpn.analyses.findings.steps import Steps
from bids_dpn.analyses.findings.weights import noise_weights
from bids_dpn.stats import wild
from bids_dpn.types import Array

WINDOWS = (3.0, 8.0, 16.0, 32.0)  # seconds
OVERLAP = 4  # windows of one length start a quarter of it apart
Z_THRESHOLD = 2.0
DRAWS_AT_ONCE = 512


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
        weights = noise_weights(steps, series.design.model)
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
