"""The z of the groups' difference in every region and window of a film."""

import numpy as np

from bids_dpn.analyses.findings.steps import Steps
from bids_dpn.stats import wild
from bids_dpn.stats.adjusted import Model
from bids_dpn.types import Array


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
        sd = _standard_deviations(power_sums, information, lengths, len(squares))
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


def _standard_deviations(power_sums: Array, information: Array, lengths: Array, families: int) -> Array:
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
        variances[rows] = wild.moderated(own[rows], typical, fourth_powers[rows], families)
    return np.sqrt(variances)
