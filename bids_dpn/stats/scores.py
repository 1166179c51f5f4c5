"""Scores of a prediction, for many weightings of the people at once."""

import numpy as np
import pandas as pd

from bids_dpn.types import Array

FEWEST_TO_CORRELATE = 3


def _pairs_won(logits: Array, positive: Array, weights: Array) -> Array:
    """Return (draws,): the weight of the pairs in which a positive person outscores a negative, ties counting half."""
    order = np.argsort(logits[~positive])
    negative_logits = logits[~positive][order]
    weight_below = np.cumulative_sum(weights[:, ~positive][:, order], axis=1, include_initial=True)
    lower = weight_below[:, np.searchsorted(negative_logits, logits[positive], "left")]
    lower_or_tied = weight_below[:, np.searchsorted(negative_logits, logits[positive], "right")]
    beaten = (lower + lower_or_tied) / 2
    return (weights[:, positive] * beaten).sum(axis=1)


def two_class_scores(rows: pd.DataFrame, weights: Array) -> dict[str, Array]:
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


def _mean_of_known(by_class: Array) -> Array:
    """Average (draws, classes) over the classes that have a score."""
    return pd.DataFrame(by_class).mean(axis=1).to_numpy()


def several_class_scores(labels: Array, predicted: Array, probabilities: Array, weights: Array) -> dict[str, Array]:
    """Score calls, and (people, classes) probabilities, for each row of `weights`. Absent classes are left out."""
    classes = np.arange(probabilities.shape[1])
    member, called = labels[:, None] == classes, predicted[:, None] == classes
    members, calls, hits = weights @ member, weights @ called, weights @ (member & called)
    total = weights.sum(axis=1)
    pairs_won = np.column_stack([_pairs_won(probabilities[:, label], member[:, label], weights) for label in classes])
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "accuracy": hits.sum(axis=1) / total,
            "balanced_accuracy": _mean_of_known(hits / members),
            "macro_f1": _mean_of_known(2 * hits / (members + calls)),
            "auc": _mean_of_known(pairs_won / (members * (total[:, None] - members))),
            "brier": weights @ np.square(probabilities - member).sum(axis=1) / total,
        }


def _products(x: Array, y: Array, blocks: Array, weights: Array) -> Array:
    """Return (draws,): the weighted sum of the products of x and y, each less its mean in (people, blocks) blocks."""
    sum_x, sum_y = weights @ (blocks * x[:, None]), weights @ (blocks * y[:, None])
    return weights @ (x * y) - (sum_x * sum_y / (weights @ blocks).clip(min=1e-12)).sum(axis=1)


def _correlation(values: Array, predictions: Array, blocks: Array, weights: Array) -> Array:
    """Return Pearson's r inside blocks. It is 0 for a constant prediction, and NaN if the values do not vary."""
    of_values = _products(values, values, blocks, weights)
    of_predictions = _products(predictions, predictions, blocks, weights)
    rounding = 1e-12 * (values @ values)
    r = _products(values, predictions, blocks, weights) / np.sqrt(of_values * of_predictions)
    r = np.where(of_predictions > rounding, r, 0)
    return np.where((of_values > rounding) & (len(values) >= FEWEST_TO_CORRELATE), r, np.nan)


def regression_scores(rows: pd.DataFrame, weights: Array) -> dict[str, Array]:
    """Score the column fused against label, for each row of `weights`. With a column site, also within sites."""
    errors = (rows["fused"] - rows["label"]).to_numpy("f8")
    values, predictions = ((rows[name] - rows[name].mean()).to_numpy("f8") for name in ("label", "fused"))
    everyone = np.ones((len(rows), 1))
    with np.errstate(invalid="ignore", divide="ignore"):
        r = _correlation(values, predictions, everyone, weights)
        r2 = 1 - weights @ errors**2 / _products(values, values, everyone, weights)
        scores = {
            "r": r,
            "r2": np.where(np.isnan(r), np.nan, r2),
            "mae": weights @ np.abs(errors) / weights.sum(axis=1),
        }
        if "site" in rows:
            sites = pd.get_dummies(rows["site"], dummy_na=True).to_numpy("f8")
            scores["r_within_sites"] = _correlation(values, predictions, sites, weights)
    return scores
