"""Putting runs on common axes: regions by identity, and time in seconds."""

from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np
import pandas as pd
import scipy

from bids_dpn.errors import DataError, listing
from bids_dpn.stats.linear import zscore
from bids_dpn.types import Array

SAME_TR = 1e-3  # relative


def regions_of(headers: Sequence[tuple[str, ...]], atlas: str) -> pd.DataFrame:
    """Make a region table for series that come without an atlas, from every header that resembles the commonest."""
    counts = Counter(headers)
    usual = counts.most_common(1)[0][0]
    if usual[0].startswith("@"):
        return pd.DataFrame(
            {"index": range(1, len(usual) + 1), "name": [f"{atlas}_{i + 1:03d}" for i in range(len(usual))]}
        )
    names = list(
        dict.fromkeys(
            name
            for header, _ in counts.most_common()
            if len(set(header) & set(usual)) > len(usual) / 2
            for name in header
        )
    )
    if all(name.isdigit() for name in names):
        index = sorted(map(int, names))
        return pd.DataFrame({"index": index, "name": [f"{atlas}_{i:03d}" for i in index]})
    return pd.DataFrame({"index": range(1, len(names) + 1), "name": names})


def column_matcher(regions: pd.DataFrame) -> Callable[[tuple[str, ...], object], list[int]]:
    """Return a function that gives each column's region: by name, label, index or '@position'."""
    rows = {f"@{row}": row for row in range(len(regions))}
    for key in ("index", "label", "name"):
        rows |= {str(value): row for row, value in enumerate(regions.get(key, []))}

    def match(header: tuple[str, ...], path: object) -> list[int]:
        if header[0].startswith("@") and len(header) != len(regions):
            raise DataError(
                f"{path} numbers {len(header)} columns from 0, for {len(regions)} regions, so which are missing is "
                "unknown. Name its columns."
            )
        if unknown := [column for column in header if column not in rows]:
            raise DataError(
                f"{path} has columns that are not regions of the atlas: {listing(unknown, 4)}. "
                "Use series and a table of one atlas."
            )
        return [rows[column] for column in header]

    return match


def commonest(values: Sequence[float]) -> float:
    """Return the most frequent value, and the largest among equals."""
    return float(pd.Series(values).round(4).mode().iloc[-1])


def resample(series: Array, tr: float, target: float) -> Array:
    """Return z-scored (volumes, regions) sampled every `target` seconds, with zeros for missing regions."""
    if abs(tr / target - 1) > SAME_TR:
        up, down = Fraction(tr / target).limit_denominator(1000).as_integer_ratio()
        series = zscore(scipy.signal.resample_poly(np.nan_to_num(series), up, down, padtype="reflect"))
    return np.ascontiguousarray(np.nan_to_num(series) if np.isnan(series[0]).any() else series, "f4")
