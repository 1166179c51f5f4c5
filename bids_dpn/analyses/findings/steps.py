"""The design fitted to a film step by step. Every window's test is a sum over these steps."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bids_dpn.analyses.findings.film import FilmSeries
from bids_dpn.stats import wild
from bids_dpn.types import Array

STEP = 1.6  # seconds. Volumes are first averaged into steps of about this length, since BOLD is slower.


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
