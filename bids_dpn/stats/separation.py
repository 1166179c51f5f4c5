"""How well a score or a covariate separates two groups."""

import numpy as np
import pandas as pd
from scipy import optimize
from sklearn.metrics import roc_auc_score

from bids_dpn.types import Array

SEPARATING_AUC = 0.95


def auc(labels: Array, scores: Array) -> float:
    """Return the probability that a positive outscores a negative, ties counting half; NaN without both classes."""
    if len(set(labels)) != 2:
        return np.nan
    return float(roc_auc_score(labels, scores))


def _share_of_positives(levels: pd.Series, labels: Array) -> pd.Series:
    """Score each person by their level's share of positives. A level of one says nothing, and gets everyone's."""
    by_level = pd.Series(labels, index=levels.index).groupby(levels)
    overall = labels.sum() / max(len(labels), 1)
    return by_level.transform("mean").where(by_level.transform("size") > 1, overall)


def separates(values: pd.Series, labels: Array) -> bool:
    """Tell whether a covariate alone nearly gives the class away, in either direction."""
    known = values.notna().to_numpy()
    values, labels = values[known], labels[known]
    if not pd.api.types.is_numeric_dtype(values):
        values = _share_of_positives(values, labels)
    return abs(auc(labels, values.to_numpy("f8")) - 0.5) >= SEPARATING_AUC - 0.5


def _auc_variance(value: float, positives: Array, negatives: Array) -> Array:
    """Return the variance of an AUC whose true value is this (Hanley and McNeil's, as Newcombe made it symmetric)."""
    shared = (1 - value) / (2 - value) + value / (1 + value)
    return value * (1 - value) * (1 + ((positives + negatives) / 2 - 1) * shared) / (positives * negatives)


def auc_interval(value: float, positives: Array, negatives: Array, z: float) -> tuple[float, float]:
    """Return the true AUCs from which a mean over folds of these sizes lies within `z` standard errors.

    Each candidate is judged by its own variance, which at 0.5 is that of Mann and Whitney's test. So the interval holds
    with few cases, where a bootstrap's is too narrow, and at an AUC of 1, where a bootstrap's is empty.
    """

    def excess(candidate: float) -> float:
        variance = _auc_variance(candidate, positives, negatives).sum() / len(positives) ** 2
        return abs(value - candidate) - z * np.sqrt(variance)

    inside = float(np.clip(value, 1e-9, 1 - 1e-9))
    low = optimize.brentq(excess, 0, inside) if excess(0) > 0 else 0.0
    high = optimize.brentq(excess, inside, 1) if excess(1) > 0 else 1.0
    return low, high
