"""Cleaning region series: repair, detrend, filter, regress, z-score."""

import numpy as np
import scipy  # its parts load on first use, which spares a reader of series a second

from bids_dpn.stats.linear import zscore
from bids_dpn.types import Array

FILTER_ORDER = 5
MIN_FILTERED_VOLUMES = 34  # the zero-phase band-pass pads each end by 33
MIN_DEGREES_OF_FREEDOM = 5


def repair(series: Array, bad: Array) -> Array:
    """Replace bad rows by a cubic spline through the others.

    Before the first good row and after the last, hold its value.
    """
    good = np.flatnonzero(~bad)
    series = series.copy()
    if bad.any():
        series[bad] = scipy.interpolate.CubicSpline(good, series[good])(np.flatnonzero(bad).clip(good[0], good[-1]))
    return series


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

    1. Bad volumes are interpolated first, or the filter would spread their spikes.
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
