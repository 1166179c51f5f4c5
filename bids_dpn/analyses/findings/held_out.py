"""A moment's effect, measured in families that had no part in choosing its time and its region."""

import numpy as np

from bids_dpn.analyses.findings.moments import Moment, Picking
from bids_dpn.stats.adjusted import as_effect, residual_sd
from bids_dpn.types import Array

MIN_FAMILIES = 20
SPLITS = 100  # each gives two halves
MIN_HALVES = 5


class Halves:
    """Random halves of a film's families, each of which searches the film by itself.

    `strengths` are (halves, windows). Given that a half chose a time and a region, the other half's estimate of it is
    free of that choice.
    """

    def __init__(self, picking: Picking) -> None:
        self._picking = picking
        search, yardstick = picking.search, picking.yardstick
        first = search.series.design.signs[:, :SPLITS].T > 0
        self._members = np.vstack([first, ~first]).astype("f4")
        self.strengths = np.empty((len(self._members), len(search.windows)))
        for window in range(len(search.windows)):
            weighted, own = self._z(window)
            alone = yardstick.of_responses(np.abs(own).max(axis=1))
            self.strengths[:, window] = np.maximum(yardstick.of_windows(weighted), alone)

    def held_out_size(self, moment: Moment) -> float:
        """Return the effect of the region that one half chooses, in the other half and in the direction chosen.

        It is the mean over the halves whose strongest window, other moments aside, lies in this moment. It is NaN in a
        small cohort, or if hardly any half finds the moment.
        """
        search, model = moment.search, moment.search.series.design.model
        inside = search.overlap(moment.start, moment.stop) > 0
        allowed = np.ones(len(inside), bool)
        for other in self._picking.moments:
            allowed &= search.overlap(other.start, other.stop) <= 0
        found = inside[np.where(allowed | inside, self.strengths, -np.inf).argmax(axis=1)]
        if self._members.shape[1] < MIN_FAMILIES or found.sum() < MIN_HALVES:
            return np.nan

        fitted = search.series.fit_stretch(search.steps.volumes(*search.windows[moment.window]))
        sd = residual_sd(fitted)
        weighted, own = self._z(moment.window)
        evidence = np.where(np.isnan(sd), 0, weighted + own)[found]
        region = np.abs(evidence).argmax(axis=1)
        halves = np.arange(len(region))
        others = (1 - self._members[found]) @ model.membership
        totals = (others @ fitted.products)[halves, region] * np.sign(evidence[halves, region])
        information = (others @ np.broadcast_to(fitted.tested**2, fitted.products.shape))[halves, region]
        ratio = (totals / sd[region]).sum() / information.sum()
        return float(as_effect(np.full(len(sd), ratio), fitted)[region].mean())

    def _z(self, window: int) -> tuple[Array, Array]:
        """Return each half's weighted and own z in one window, both (halves, regions)."""
        search = self._picking.search
        members = self._members * np.float32(np.sqrt(2))
        return members @ search.weighted.standardised_scores(window), members @ search.own.standardised_scores(window)
