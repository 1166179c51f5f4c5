"""Scores of held-out predictions, their intervals, and paired comparisons."""

import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests

from bids_dpn.cohort.target import Target
from bids_dpn.stats.permutation import bootstrap_counts
from bids_dpn.stats.separation import auc
from bids_dpn.types import Array

BOOTSTRAPS = 1000
COMPARED = ("accuracy", "balanced_accuracy", "auc")
FOLD = ["repeat", "fold"]


def scores_by(predictions: pd.DataFrame, target: Target, keys: list[str]) -> pd.DataFrame:
    """Return a row for each group of predictions that share the columns `keys`, with its size and every metric."""
    rows = []
    for key, group in predictions.groupby(keys, sort=False):
        row = dict(zip(keys, key, strict=True))
        row["n"] = len(group)
        for metric, values in target.metrics(group, np.ones((1, len(group)))).items():
            row[metric] = values[0]
        rows.append(row)
    return pd.DataFrame(rows)


def _over_folds(scores: Array) -> dict[str, float]:
    """Summarise one metric, (folds, 1 + bootstrap samples), whose first column is the sample as it was observed."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a metric may be NaN in every fold
        means = np.nanmean(scores, axis=0)
        sd = np.nanstd(scores[:, 0], ddof=1)
        low, high = np.nanpercentile(means[1:], [2.5, 97.5])
    return {"value": means[0], "sd": sd, "ci_low": low, "ci_high": high}


def summarise(predictions: pd.DataFrame, target: Target, seed: int, keys: tuple[str, ...] = ("model",)) -> pd.DataFrame:
    """Return each metric's mean and SD over folds, and a 95% interval of that mean from resampling families."""
    families = pd.Index(predictions["family"].unique())
    counts = bootstrap_counts(len(families), BOOTSTRAPS, np.random.default_rng(seed))
    family_weights = np.vstack([np.ones(len(families)), counts])
    rows = []
    for key, group in predictions.groupby(list(keys), sort=False):
        by_fold = []
        for _, fold in group.groupby(FOLD):
            weights = family_weights[:, families.get_indexer(fold["family"])]
            by_fold.append(target.metrics(fold, weights))
        for metric in by_fold[0]:
            scores = np.stack([fold[metric] for fold in by_fold])
            rows.append({**dict(zip(keys, key, strict=True)), "metric": metric, **_over_folds(scores)})
    return pd.DataFrame(rows)


def mean_auc(predictions: Iterable[pd.DataFrame]) -> float:
    """Return the mean AUC of the folds that hold both classes."""
    by_fold = pd.Series([auc(fold["label"].to_numpy(), fold["fused"].to_numpy()) for fold in predictions])
    return float(by_fold.mean())


def corrected_t(differences: Array, folds: int) -> tuple[float, float, float]:
    """Test fold-wise differences, allowing for overlapping training sets (Nadeau and Bengio, 2003).

        var(mean) = (1/n + n_test/n_train) s^2,  n_test/n_train = 1/(folds - 1)

    Returns the 95% interval and the p-value.
    """
    n = len(differences)
    if n < 2:
        return np.nan, np.nan, np.nan
    mean = differences.mean()
    standard_error = np.sqrt((1 / n + 1 / (folds - 1)) * differences.var(ddof=1))
    margin = standard_error * stats.t.ppf(0.975, n - 1)
    p = np.nan
    if standard_error > 1e-12:
        p = 2 * stats.t.sf(abs(mean) / standard_error, n - 1)
    return mean - margin, mean + margin, p


def holm(p: pd.Series) -> pd.Series:
    """Correct p-values for their number by Holm's method. A missing one stays missing, and is not counted."""
    known = p.dropna()
    if known.empty:
        return pd.Series(np.nan, index=p.index)
    _, p_corrected, _, _ = multipletests(known, method="holm")
    return pd.Series(p_corrected, index=known.index, dtype="f8").reindex(p.index)


def compare(fold_scores: pd.DataFrame, model: str) -> pd.DataFrame:
    """Compare `model` with each other one, fold by fold. Each metric's p-values are corrected over the baselines."""
    baselines = [name for name in fold_scores["model"].unique() if name != model]
    n_folds = fold_scores["fold"].nunique()
    rows = []
    for metric in COMPARED:
        by_model = fold_scores.pivot(index=FOLD, columns="model", values=metric)
        for baseline in baselines:
            differences = (by_model[model] - by_model[baseline]).dropna()
            low, high, p = corrected_t(differences.to_numpy(), n_folds)
            rows.append([model, baseline, metric, differences.mean(), low, high, p])
    table = pd.DataFrame(rows, columns=["model", "baseline", "metric", "difference", "ci_low", "ci_high", "p"])
    table = table.astype({"p": "f8"})  # even with no rows
    return table.assign(p_corrected=table.groupby("metric")["p"].transform(holm))


def path_scores(predictions: pd.DataFrame, target: Target, seed: int) -> pd.DataFrame:
    """Score each path of one model alone, with its weight and its share of the fused logit's spread."""
    weight_columns = predictions.dropna(axis=1).filter(like="weight_").columns
    paths = [column.removeprefix("weight_") for column in weight_columns]
    each_alone = pd.concat([predictions.assign(path=path, fused=predictions[path]) for path in ["fused", *paths]])
    table = summarise(each_alone, target, seed, keys=("path",))
    table = table[table["metric"] == "auc"].drop(columns="metric").rename(columns={"value": "auc"})

    by_fold = predictions.groupby(FOLD)
    weights, spreads = {}, {}
    for path in paths:
        fold_weights = by_fold[f"weight_{path}"].first()
        weights[path] = fold_weights.mean()
        spreads[path] = (by_fold[path].std() * fold_weights).mean()
    shares = pd.Series(spreads) / pd.Series(spreads).sum()
    return table.assign(weight=table["path"].map(pd.Series(weights)), share=table["path"].map(shares))


def subgroups(predictions: pd.DataFrame, target: Target, people: pd.DataFrame) -> pd.DataFrame:
    """Score one model's pooled predictions within each site and sex."""
    keys = ["variable", "level"]
    by_variable = [
        predictions.assign(variable=name, level=predictions["participant_id"].map(people[name]))
        for name in ("site", "sex")
    ]
    levelled = pd.concat(by_variable).dropna(subset="level").sort_values(keys)
    return scores_by(levelled, target, keys).reindex(columns=[*keys, "n", *COMPARED])
