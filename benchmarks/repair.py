"""How well each way of filling flagged volumes leaves a real run as it was.

python -m benchmarks.repair ABIDE_DIR QTAB_DIR

8% of a run's volumes are flagged, though nothing is wrong with them, and the result is compared with the unflagged
run's. ABIDE's unfiltered series go through our whole cleaning. QTAB's are filtered already, so they are only filled,
as ready-made series are.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy import interpolate

from bids_dpn.series import cleaning
from bids_dpn.series.finding import find_series
from bids_dpn.series.reading import read_series
from bids_dpn.stats.linear import zscore

RUNS = 60
FLAGGED = 0.08
BAND = 0.008, 0.09
GAPS = {"one block": 1, "three blocks": 3, "scattered": None}

Fill = Callable[[np.ndarray, np.ndarray], np.ndarray]


def interpolated(interpolator: Callable, series: np.ndarray, bad: np.ndarray) -> np.ndarray:
    """Fill by one of SciPy's interpolators, holding the ends."""
    good = np.flatnonzero(~bad)
    filled = series.copy()
    filled[bad] = interpolator(good, series[good])(np.flatnonzero(bad).clip(good[0], good[-1]))
    return filled


def by_mean(series: np.ndarray, bad: np.ndarray) -> np.ndarray:
    """Fill with each column's mean."""
    return np.where(bad[:, None], series[~bad].mean(axis=0), series)


FILLS: dict[str, Fill] = {
    "cubic spline": partial(interpolated, interpolate.CubicSpline),
    "monotone cubic": partial(interpolated, interpolate.PchipInterpolator),
    "straight line": partial(interpolated, partial(interpolate.make_interp_spline, k=1)),
    "the mean": by_mean,
    "ours": cleaning.repair,
}


def flags(volumes: int, blocks: int | None, rng: np.random.Generator) -> np.ndarray:
    """Flag volumes in this many blocks, or one by one."""
    count = round(FLAGGED * volumes)
    blocks = blocks or count
    length = count // blocks
    bad = np.zeros(volumes, bool)
    for start in rng.choice(volumes // length, blocks, replace=False) * length:
        bad[start : start + length] = True
    return bad


def connectome(series: np.ndarray) -> np.ndarray:
    """Return the correlation of each pair of regions."""
    return np.corrcoef(series.T)[np.triu_indices(series.shape[1], 1)]


def finished(series: np.ndarray, bad: np.ndarray, tr: float, fill: Fill, *, ready_made: bool) -> np.ndarray:
    """Return the series as the group level would get them."""
    if ready_made:
        return zscore(fill(series, bad))
    with mock.patch.object(cleaning, "repair", fill):
        return cleaning.clean(series, np.empty((len(series), 0)), bad, tr, BAND)


def measure(root: Path, *, ready_made: bool) -> pd.DataFrame:
    """Return the mean agreement of connectivity, and the mean square of the filler, by gap and method."""
    rng, rows = np.random.default_rng(0), []
    names = find_series(root, {})
    for number in rng.choice(len(names), RUNS, replace=False):
        run = read_series(names[number], root)
        series = pd.DataFrame(run.signal.values).dropna(axis=1).to_numpy("f8")
        finish = partial(finished, series, tr=run.measures.repetition_time, ready_made=ready_made)
        unflagged = connectome(finish(np.zeros(len(series), bool), fill=cleaning.repair))
        for gap, blocks in GAPS.items():
            bad = flags(len(series), blocks, rng)
            for method, fill in FILLS.items():
                result = finish(bad, fill=fill)
                agreement = np.corrcoef(unflagged, connectome(result))[0, 1]
                rows.append((gap, method, agreement, np.mean(result[bad] ** 2)))
    table = pd.DataFrame(rows, columns=["gap", "method", "agreement", "mean square"])
    return table.pivot_table(["agreement", "mean square"], "method", "gap", sort=False)


if __name__ == "__main__":
    abide, qtab = map(Path, sys.argv[1:])
    print(f"ABIDE, cleaned\n{measure(abide, ready_made=False).round(3).to_string()}")
    print(f"QTAB, ready-made\n{measure(qtab, ready_made=True).round(3).to_string()}")
