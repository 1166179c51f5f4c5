"""How well a score or a covariate separates two groups, or determines a number."""

import numpy as np
import pandas as pd
from scipy import optimize

from bids_dpn.types import Array

SEPARATING_AUC = 0.95
DETERMINING_R = 0.95


def auc(labels: Array, scores: Array) -> float:
    """Return the probability that a positive outscores a negative, ties counting half; NaN without both classes."""
    from sklearn.metrics import roc_auc_score  # the findings need a target, and start without scikit-learn

    if len(set(labels)) != 2:
        return np.nan
    return float(roc_auc_score(labels, scores))


def _mean_label(levels: pd.Series, labels: Array) -> pd.Series:
    """Score each person by their level's mean label. A level of one says nothing, and gets everyone's."""
    by_level = pd.Series(labels, index=levels.index).groupby(levels)
    overall = labels.sum() / max(len(labels), 1)
    return by_level.transform("mean").where(by_level.transform("size") > 1, overall)


def _as_scores(values: pd.Series, labels: Array) -> tuple[Array, Array]:
    """Return a covariate as numbers, and the labels, of those who have it."""
    known = values.notna().to_numpy()
    values, labels = values[known], labels[known]
    if not pd.api.types.is_numeric_dtype(values):
        values = _mean_label(values, labels)
    return values.to_numpy("f8"), labels


def separates(values: pd.Series, labels: Array) -> bool:
    """Tell whether a covariate alone nearly gives the class away, in either direction."""
    scores, labels = _as_scores(values, labels)
    return abs(auc(labels, scores) - 0.5) >= SEPARATING_AUC - 0.5


def determines(values: pd.Series, numbers: Array) -> bool:
    """Tell whether a covariate alone nearly gives a number away."""
    scores, numbers = _as_scores(values, numbers)
    if len(scores) < 3 or np.ptp(scores) == 0 or np.ptp(numbers) == 0:
        return False
    return bool(abs(np.corrcoef(scores, numbers)[0, 1]) >= DETERMINING_R)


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
