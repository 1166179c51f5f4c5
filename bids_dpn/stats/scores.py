"""Scores of a two-class prediction, for many weightings of the people at once."""

import numpy as np
import pandas as pd

from bids_dpn.types import Array


def _pairs_won(logits: Array, positive: Array, weights: Array) -> Array:
    """Return (draws,): the weight of the pairs in which a positive person outscores a negative, ties counting half."""
    order = np.argsort(logits[~positive])
    negative_logits = logits[~positive][order]
    weight_below = np.cumulative_sum(weights[:, ~positive][:, order], axis=1, include_initial=True)
    lower = weight_below[:, np.searchsorted(negative_logits, logits[positive], "left")]
    lower_or_tied = weight_below[:, np.searchsorted(negative_logits, logits[positive], "right")]
    beaten = (lower + lower_or_tied) / 2
    return (weights[:, positive] * beaten).sum(axis=1)


def weighted_scores(rows: pd.DataFrame, weights: Array) -> dict[str, Array]:
    """Score predictions once for each row of `weights` (draws, people). A class that is absent makes its scores NaN.

    `rows` has the columns label, predicted, fused and probability.
    """
    positive = rows["label"].to_numpy() == 1
    predicted = rows["predicted"].to_numpy() == 1
    tp = weights @ (positive & predicted)
    fp = weights @ (~positive & predicted)
    fn = weights @ (positive & ~predicted)
    tn = weights @ (~positive & ~predicted)
    positives, negatives, total = tp + fn, tn + fp, weights.sum(axis=1)
    squared_errors = (rows["probability"].to_numpy() - positive) ** 2
    with np.errstate(invalid="ignore", divide="ignore"):
        precision = np.nan_to_num(tp / (tp + fp))
        negative_precision = np.nan_to_num(tn / (tn + fn))
        f1 = np.nan_to_num(2 * tp / (2 * tp + fp + fn))
        negative_f1 = np.nan_to_num(2 * tn / (2 * tn + fp + fn))
        scores = {
            "accuracy": (tp + tn) / total,
            "balanced_accuracy": (tp / positives + tn / negatives) / 2,
            "precision": precision,
            "recall": tp / positives,
            "macro_f1": (f1 + negative_f1) / 2,
            "auc": _pairs_won(rows["fused"].to_numpy(), positive, weights) / (positives * negatives),
            "weighted_precision": (positives * precision + negatives * negative_precision) / total,
            "weighted_recall": (tp + tn) / total,
            "weighted_f1": (positives * f1 + negatives * negative_f1) / total,
            "brier": weights @ squared_errors / total,
        }
    return {name: np.where(total > 0, values, np.nan) for name, values in scores.items()}
