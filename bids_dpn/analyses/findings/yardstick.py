"""One error rate for both searches of all films."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bids_dpn.analyses.findings.search import Search, window_scores
from bids_dpn.stats import wild
from bids_dpn.types import Array


@dataclass(frozen=True)
class Yardstick:
    """Puts the four statistics of a `Search` on one scale, so that the strongest of them can be tested.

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
