"""Lining the film up with the scan. The volume at scan time t shows the response to film time t - onset - LAG."""

import numpy as np
import pandas as pd

from bids_dpn.cohort.timing import LAG
from bids_dpn.stats.linear import zscore
from bids_dpn.stats.permutation import p_value
from bids_dpn.types import Array

FEWEST_RATED = 20  # volumes


def film_times(times: Array, onset: float) -> Array:
    """Return the film time that each scan time responds to, rounded so that a cut on a volume belongs to it."""
    return np.round(times - onset - LAG, 6)


def scenes_at(scenes: pd.DataFrame, seen: Array) -> pd.DataFrame:
    """Return the scene's row at each film time; all NaN before, after and between scenes."""
    starts = scenes["onset"].round(6).to_numpy()
    ends = (scenes["onset"] + scenes["duration"]).round(6).to_numpy()
    latest_begun = np.searchsorted(starts, seen, "right") - 1
    on_screen = (latest_begun >= 0) & (seen < ends[latest_begun])
    rows = np.where(on_screen, latest_begun, -1)  # there is no row -1, so it is filled with NaN
    return scenes.reindex(rows).reset_index(drop=True)


def ratings_at(ratings: pd.DataFrame, seen: Array, tr: float) -> pd.DataFrame:
    """Return the raters' mean, SD and number at each film time. Ratings faster than the scan are averaged first.

    `ratings` has a column for each rater, and is indexed by seconds of film.
    """
    by_rater = []
    for _, column in ratings.items():
        rated = column.dropna()
        timed = rated.set_axis(pd.to_timedelta(rated.index, "s"))
        averaged = timed.rolling(pd.Timedelta(tr, "s"), center=True, closed="neither").mean()
        by_rater.append(np.interp(seen, rated.index, averaged, left=np.nan, right=np.nan))
    table = pd.DataFrame(by_rater)
    return pd.DataFrame({"rating": table.mean(), "rating_sd": table.std(), "raters": table.count()})


def association(trace: Array, rating: Array) -> tuple[float, float]:
    """Return the correlation of two time courses, and its two-sided p over all circular shifts of one.

    A shift keeps each one's smoothness, which would make an ordinary test far too ready to reject.
    """
    known = np.isfinite(trace) & np.isfinite(rating)
    trace, rating = trace[known], rating[known]
    n = int(known.sum())
    if n < FEWEST_RATED or trace.std() == 0 or rating.std() == 0:
        return np.nan, np.nan
    cross_spectrum = np.fft.rfft(zscore(trace)) * np.fft.rfft(zscore(rating)).conj()
    r_by_shift = np.fft.irfft(cross_spectrum, n) / n
    r, null = r_by_shift[0], r_by_shift[1:]
    return float(r), float(p_value(abs(r), np.abs(null)))
