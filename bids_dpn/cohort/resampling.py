"""Putting runs on one repetition time. They are resampled in seconds, since stretching would misalign a film."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import pandas as pd
import scipy

from bids_dpn.cohort.data import VOLUME
from bids_dpn.series.cleaning import repair
from bids_dpn.series.outcome import Signal
from bids_dpn.stats.linear import zscore
from bids_dpn.types import Array

SAME_TR = 1e-3  # relative


def commonest(values: Sequence[float]) -> float:
    """Return the most frequent value, and the largest among equals."""
    return float(pd.Series(values).round(4).mode().iloc[-1])


def needs_resampling(tr: float, target: float) -> bool:
    """Tell whether two repetition times differ by more than rounding."""
    return abs(tr / target - 1) > SAME_TR


def resample(series: Array, tr: float, target: float) -> Array:
    """Return z-scored (volumes, regions) sampled every `target` seconds, with zeros for missing regions."""
    if needs_resampling(tr, target):
        up, down = Fraction(tr / target).limit_denominator(1000).as_integer_ratio()
        series = zscore(scipy.signal.resample_poly(np.nan_to_num(series), up, down, padtype="reflect"))
    if np.isnan(series[0]).any():
        series = np.nan_to_num(series)
    return np.ascontiguousarray(series, "f4")


def resample_volumes(signal: Signal, tr: float, times: Array) -> Array:
    """Return what is known of the volumes at `times`, in seconds from the run's first one.

    A new volume counts as repaired if its nearest acquired one is, or if it lies a whole step outside the run.
    """
    acquired = np.arange(len(signal.values)) * tr
    volumes = np.empty(len(times), VOLUME)
    outside = (times <= -tr) | (times >= acquired[-1] + tr)
    volumes["repaired"] = outside | (np.interp(times, acquired, signal.repaired) >= 0.5)
    displacement = np.where(np.arange(len(acquired)) < signal.dummies, np.nan, signal.displacement)
    volumes["displacement"] = np.interp(times, acquired, displacement, right=np.nan)
    return volumes


def shift(series: Array, volumes: float) -> Array:
    """Return z-scored (volumes, regions) as sampled this many volumes later.

    A run that began late keeps its end, and so grows. Rows a whole step outside the run are filler.
    """
    rows = np.arange(len(series))
    positions = np.arange(len(series) + max(0, int(-volumes))) + volumes
    shifted = scipy.interpolate.CubicSpline(rows, series)(positions.clip(0, rows[-1]))
    outside = (positions <= -1) | (positions >= len(series))
    if not outside.all():
        shifted = repair(shifted, outside)
    return np.ascontiguousarray(np.nan_to_num(zscore(shifted)), "f4")
