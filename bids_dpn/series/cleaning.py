"""Cleaning region series: repair, detrend, filter, regress, z-score."""

import numpy as np
import scipy  # its parts load on first use, which spares a reader of series a second

from bids_dpn.stats.linear import zscore
from bids_dpn.types import Array

REPAIR = "autoregressive bridge"  # what `repair` does, as sidecars name it
FILTER_ORDER = 5
MIN_FILTERED_VOLUMES = 34  # the zero-phase band-pass pads each end by 33
MIN_DEGREES_OF_FREEDOM = 5


def _persistence(centred: Array, bad: Array) -> Array:
    """Return each column's correlation with itself one volume later, from pairs of good rows, within (0, 1)."""
    pairs = ~bad[1:] & ~bad[:-1]
    earlier, later = centred[:-1][pairs], centred[1:][pairs]
    spread = np.sqrt((earlier**2).sum(axis=0) * (later**2).sum(axis=0))
    return ((earlier * later).sum(axis=0) / spread.clip(1e-300)).clip(1e-6, 1 - 1e-6)


def repair(series: Array, bad: Array) -> Array:
    """Fill the bad rows of (volumes, columns) from the good row on either side, fading toward each column's mean.

    With r the column's persistence, a row i volumes after the good value x and j before the good value y gets

        (r^i (1 - r^2j) x + r^j (1 - r^2i) y) / (1 - r^2(i + j))

    about the mean, which is what a first-order autoregression expects there. A short gap gets nearly a straight line.
    Both weights are positive and sum to under one, so filler never overshoots, and a long gap invents no plateau.
    """
    if not bad.any():
        return series.copy()
    mean = series[~bad].mean(axis=0)
    centred = series - mean
    r = _persistence(centred, bad)
    good, gaps = np.flatnonzero(~bad), np.flatnonzero(bad)
    following = np.searchsorted(good, gaps)
    before, after = good[(following - 1).clip(0)], good[following.clip(max=len(good) - 1)]
    from_before = r ** np.where(before < gaps, gaps - before, np.inf)[:, None]  # zero where the run starts in a gap
    from_after = r ** np.where(after > gaps, after - gaps, np.inf)[:, None]
    bridge = from_before * (1 - from_after**2) * centred[before] + from_after * (1 - from_before**2) * centred[after]
    filled = series.copy()
    filled[gaps] = mean + bridge / (1 - (from_before * from_after) ** 2)
    return filled


def pass_band(tr: float, high_pass: float, low_pass: float) -> tuple[float, float]:
    """Return the frequencies kept, in Hz. A low-pass at or above the Nyquist frequency removes nothing."""
    return high_pass, min(low_pass or np.inf, 0.5 / tr)


def degrees_of_freedom(volumes: int, tr: float, band: tuple[float, float], regressors: int) -> float:
    """Return 2 x bandwidth x duration, less one for each regressor."""
    return 2 * (band[1] - band[0]) * volumes * tr - regressors


def _filter(series: Array, tr: float, band: tuple[float, float]) -> Array:
    edges = {kind: edge for kind, edge in zip(("highpass", "lowpass"), band, strict=True) if 0 < edge < 0.5 / tr}
    if not edges:
        return series
    kind, critical = ("bandpass", band) if len(edges) == 2 else edges.popitem()
    sections = scipy.signal.butter(FILTER_ORDER, critical, kind, fs=1 / tr, output="sos")
    return scipy.signal.sosfiltfilt(sections, series, axis=0)


def clean(series: Array, regressors: Array, bad: Array, tr: float, band: tuple[float, float]) -> Array:
    """Clean (volumes, regions), keeping every row in place. A region that is NaN or constant comes out as NaN.

    1. Bad volumes are filled first, or the filter would spread their spikes.
    2. Series and regressors are detrended and filtered alike, so that regression puts no removed frequency back.
    3. The regression is fitted on good volumes only, and applied to all.
    4. Each region is z-scored.
    """
    joint = np.hstack([series, regressors])
    joint = np.where(np.isfinite(zscore(joint[~bad])).all(0), joint, 0)
    joint = _filter(scipy.signal.detrend(repair(joint - joint[~bad].mean(0), bad), axis=0), tr, band)
    series, regressors = np.hsplit(joint, [series.shape[1]])
    design = np.column_stack([np.ones(len(joint)), np.nan_to_num(zscore(regressors))])
    return zscore(series - design @ np.linalg.lstsq(design[~bad], series[~bad], rcond=1e-10)[0], ddof=1)
