"""Scores of a two-class prediction, for many weightings of the people at once."""

import numpy as np
import pandas as pd

from bids_dpn.types import Array


def weighted_scores(rows: pd.DataFrame, weights: Array) -> dict[str, Array]:
    """Score predictions once for each row of `weights` (draws, people). A class that is absent makes its scores NaN."""
    label, called, score = rows["label"].to_numpy() == 1, rows["predicted"].to_numpy() == 1, rows["fused"].to_numpy()
    tp, fp, fn, tn = (weights @ cell for cell in (label & called, ~label & called, label & ~called, ~label & ~called))
    positives, negatives, total = tp + fn, tn + fp, weights.sum(1)
    order = np.argsort(score[~label])
    below = np.cumulative_sum(weights[:, ~label][:, order], axis=1, include_initial=True)
    beaten = sum(below[:, np.searchsorted(score[~label][order], score[label], side)] for side in ("left", "right")) / 2
    with np.errstate(invalid="ignore", divide="ignore"):
        precision, negative_precision = np.nan_to_num(tp / (tp + fp)), np.nan_to_num(tn / (tn + fn))
        f1, negative_f1 = np.nan_to_num(2 * tp / (2 * tp + fp + fn)), np.nan_to_num(2 * tn / (2 * tn + fp + fn))
        scores = {
            "accuracy": (tp + tn) / total,
            "balanced_accuracy": (tp / positives + tn / negatives) / 2,
            "precision": precision,
            "recall": tp / positives,
            "macro_f1": (f1 + negative_f1) / 2,
            "auc": (weights[:, label] * beaten).sum(1) / (positives * negatives),
            "weighted_precision": (positives * precision + negatives * negative_precision) / total,
            "weighted_recall": (tp + tn) / total,
            "weighted_f1": (positives * f1 + negatives * negative_f1) / total,
            "brier": weights @ (rows["probability"].to_numpy() - label) ** 2 / total,
        }
    return {name: np.where(total > 0, values, np.nan) for name, values in scores.items()}
