"""How well a score or a covariate separates two groups."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from bids_dpn.types import Array

SEPARATING_AUC = 0.95


def auc(labels: Array, scores: Array) -> float:
    """Return the probability that a positive outscores a negative, ties counting half; NaN without both classes."""
    return float(roc_auc_score(labels, scores)) if len(set(labels)) == 2 else np.nan


def separates(values: pd.Series, labels: Array) -> bool:
    """Tell whether a covariate alone nearly gives the class away."""
    known = values.notna().to_numpy()
    values, labels = values[known], labels[known]
    if not pd.api.types.is_numeric_dtype(values):
        # Score each level by its share of positives; a level of one says nothing.
        level = pd.Series(labels, values.index).groupby(values)
        values = level.transform("mean").where(level.transform("size") > 1, labels.sum() / max(len(labels), 1))
    return abs(auc(labels, values.to_numpy("f8")) - 0.5) >= SEPARATING_AUC - 0.5
