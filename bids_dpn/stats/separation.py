"""How well a score or a covariate separates two groups."""

import numpy as np
import pandas as pd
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
