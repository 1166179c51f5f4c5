"""Each group's mean response to a film, in every region, with its standard error."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_dpn.analyses.findings.film import FilmSeries
from bids_dpn.types import Array

DECIMALS = 3


class MeanResponse(NamedTuple):
    """Both are (volumes, regions). The error takes families as its units."""

    mean: Array
    error: Array


def mean_responses(series: FilmSeries) -> dict[str, MeanResponse]:
    """Return the response of the positive and of the negative group.

    With s the sum and n the number of a family's values, and m the group's mean, the error comes from the sum over
    families of (s - n m)^2. That is expanded, so that one pass over the series is enough.
    """
    groups, families = series.design.groups, series.design.model.families
    sums = {side: np.zeros((6, series.n_volumes, series.n_regions)) for side in groups}
    for people, values in series.batches():
        for side, members in groups.items():
            for family in np.unique(families[people][members[people]]):
                own = values[members[people] & (families[people] == family)]
                known = ~np.isnan(own)
                s, n = np.where(known, own, 0).sum(axis=0), known.sum(axis=0, dtype="f4")
                for total, term in zip(sums[side], (s, n, n > 0, s * s, s * n, n * n), strict=True):
                    total += term
    return {side: _mean_and_error(*totals) for side, totals in sums.items()}


def _mean_and_error(s: Array, n: Array, families: Array, ss: Array, sn: Array, nn: Array) -> MeanResponse:
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = s / n
        squares = (ss - 2 * mean * sn + mean**2 * nn).clip(min=0)
        return MeanResponse(mean, np.where(families > 1, np.sqrt(squares * families / (families - 1)) / n, np.nan))


def means_table(responses: dict[FilmSeries, dict[str, MeanResponse]], indices: Sequence[int]) -> pd.DataFrame:
    """Return a row for each film, group, statistic and volume, with a column for each region."""
    parts = {}
    for series, by_side in responses.items():
        for level, response in zip(series.design.target.levels, by_side.values(), strict=True):
            for statistic, values in zip(("mean", "se"), response, strict=True):
                rows = {"run": series.label, "group": level, "statistic": statistic}
                times = pd.DataFrame({**rows, "volume": series.volumes, "time": series.times.round(6)})
                regions = pd.DataFrame(values.round(DECIMALS), columns=[f"signal_{index}" for index in indices])
                parts[series.label, level, statistic] = times.join(regions)  # a group is in several pairs
    return pd.concat(parts.values(), ignore_index=True)
