"""Lining the film up with the scan. The volume at scan time t shows the response to film time t - onset - LAG."""

import numpy as np
import pandas as pd

from bids_dpn.cohort.timing import LAG
from bids_dpn.stats.linear import zscore
from bids_dpn.stats.permutation import p_value
from bids_dpn.types import Array

FEWEST_RATED = 20  # volumes


def film_times(times: Array, onset: float) -> Array:
    """Return what each scan time responds to, rounded so that a cut on a volume belongs to it."""
    return np.round(times - onset - LAG, 6)


def scenes_at(scenes: pd.DataFrame, seen: Array) -> pd.DataFrame:
    """Return the scene's row at each film time; all NaN before, after and between scenes."""
    rows = np.searchsorted(scenes["onset"].round(6), seen, "right") - 1
    inside = (rows >= 0) & (seen < (scenes["onset"] + scenes["duration"]).round(6).to_numpy()[rows])
    return scenes.reindex(np.where(inside, rows, -1)).reset_index(drop=True)


def ratings_at(ratings: pd.DataFrame, seen: Array, tr: float) -> pd.DataFrame:
    """Return the raters' mean, SD and number at each film time. Ratings faster than the scan are averaged first."""
    columns = []
    for _, column in ratings.items():
        known = column.dropna()
        smooth = (
            known.set_axis(pd.to_timedelta(known.index, "s"))
            .rolling(pd.Timedelta(tr, "s"), center=True, closed="neither")
            .mean()
        )
        columns.append(np.interp(seen, known.index, smooth, left=np.nan, right=np.nan))
    raters = pd.DataFrame(columns)
    return pd.DataFrame({"rating": raters.mean(), "rating_sd": raters.std(), "raters": raters.count()})


def association(trace: Array, rating: Array) -> tuple[float, float]:
    """Return the correlation of two time courses, and its two-sided p over all circular shifts of one.

    A shift keeps each one's smoothness, which would make an ordinary test far too ready to reject.
    """
    known = np.isfinite(trace) & np.isfinite(rating)
    if known.sum() < FEWEST_RATED or not trace[known].std() * rating[known].std():
        return np.nan, np.nan
    a, b = (np.fft.rfft(zscore(values[known])) for values in (trace, rating))
    r = np.fft.irfft(a * b.conj(), known.sum()) / known.sum()
    return float(r[0]), float(p_value(abs(r[0]), np.abs(r[1:])))
