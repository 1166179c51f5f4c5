"""Scores of held-out predictions, their intervals, and paired comparisons."""

import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests

from bids_dpn.stats.permutation import bootstrap_counts
from bids_dpn.stats.scores import weighted_scores
from bids_dpn.stats.separation import auc
from bids_dpn.types import Array

BOOTSTRAPS = 1000
COMPARED = ("accuracy", "balanced_accuracy", "auc")
FOLD = ["repeat", "fold"]


def scores_by(predictions: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Score each group of rows."""
    rows = [
        {
            **dict(zip(keys, key, strict=True)),
            "n": len(part),
            **{name: value[0] for name, value in weighted_scores(part, np.ones((1, len(part)))).items()},
        }
        for key, part in predictions.groupby(keys, sort=False)
    ]
    return pd.DataFrame(rows)


def summarise(predictions: pd.DataFrame, seed: int, keys: tuple[str, ...] = ("model",)) -> pd.DataFrame:
    """Return each metric's mean and SD over folds, and a 95% interval of that mean from resampling families."""
    families = pd.Index(predictions["family"].unique())
    counts = bootstrap_counts(len(families), BOOTSTRAPS, np.random.default_rng(seed))
    weights = np.vstack([np.ones(len(families)), counts])
    rows = []
    for key, part in predictions.groupby(list(keys), sort=False):
        by_fold = [
            weighted_scores(fold, weights[:, families.get_indexer(fold["family"])]) for _, fold in part.groupby(FOLD)
        ]
        for metric in by_fold[0]:
            values = np.stack([fold[metric] for fold in by_fold])
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                means, sd = np.nanmean(values, 0), np.nanstd(values[:, 0], ddof=1)
                low, high = np.nanpercentile(means[1:], [2.5, 97.5])
            rows.append(
                {
                    **dict(zip(keys, key, strict=True)),
                    "metric": metric,
                    "value": means[0],
                    "sd": sd,
                    "ci_low": low,
                    "ci_high": high,
                }
            )
    return pd.DataFrame(rows)


def mean_auc(predictions: Iterable[pd.DataFrame]) -> float:
    """Return the mean AUC of the folds that hold both classes."""
    return float(pd.Series([auc(fold["label"].to_numpy(), fold["fused"].to_numpy()) for fold in predictions]).mean())


def corrected_t(differences: Array, folds: int) -> tuple[float, float, float]:
    """Test fold-wise differences, allowing for overlapping training sets (Nadeau and Bengio, 2003).

        var(mean) = (1/n + n_test/n_train) s^2,  n_test/n_train = 1/(folds - 1)

    Returns the 95% interval and the p-value.
    """
    n = len(differences)
    if n < 2:
        return np.nan, np.nan, np.nan
    mean, error = differences.mean(), np.sqrt((1 / n + 1 / (folds - 1)) * differences.var(ddof=1))
    margin = error * stats.t.ppf(0.975, n - 1)
    return mean - margin, mean + margin, 2 * stats.t.sf(abs(mean) / error, n - 1) if error > 1e-12 else np.nan


def holm(p: pd.Series) -> pd.Series:
    """Correct p-values for their number."""
    known = p.dropna()
    return pd.Series(multipletests(known, method="holm")[1] if len(known) else [], known.index, "f8").reindex(p.index)


def compare(fold_scores: pd.DataFrame, model: str) -> pd.DataFrame:
    """Compare `model` with each other one, fold by fold."""
    rows = []
    for metric in COMPARED:
        wide = fold_scores.pivot(index=FOLD, columns="model", values=metric)
        for other in fold_scores["model"].unique():
            if other != model:
                differences = (wide[model] - wide[other]).dropna()
                tested = corrected_t(differences.to_numpy(), fold_scores["fold"].nunique())
                rows.append([model, other, metric, differences.mean(), *tested])
    table = pd.DataFrame(rows, columns=["model", "baseline", "metric", "difference", "ci_low", "ci_high", "p"]).astype(
        {"p": "f8"}
    )
    return table.assign(p_corrected=table.groupby("metric")["p"].transform(holm))


def path_scores(predictions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Score each path of one model alone, with its weight and its share of the fused logit's spread."""
    paths = [column.removeprefix("weight_") for column in predictions.dropna(axis=1).filter(like="weight_")]
    alone = pd.concat([predictions.assign(path=path, fused=predictions[path]) for path in ["fused", *paths]])
    table = (
        summarise(alone, seed, ("path",))
        .query("metric == 'auc'")
        .drop(columns="metric")
        .rename(columns={"value": "auc"})
    )
    by_fold = predictions.groupby(FOLD)
    spread = pd.Series({path: (by_fold[path].std() * by_fold[f"weight_{path}"].first()).mean() for path in paths})
    weights = pd.Series({path: by_fold[f"weight_{path}"].first().mean() for path in paths})
    return table.assign(weight=table["path"].map(weights), share=table["path"].map(spread / spread.sum()))


def subgroups(predictions: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    """Score one model's pooled predictions within each site and sex."""
    parts = [
        predictions.assign(variable=name, level=predictions["participant_id"].map(people[name]))
        for name in ("site", "sex")
    ]
    return scores_by(
        pd.concat(parts).dropna(subset="level").sort_values(["variable", "level"]), ["variable", "level"]
    ).reindex(columns=["variable", "level", "n", *COMPARED])
