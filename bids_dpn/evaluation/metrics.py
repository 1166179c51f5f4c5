"""Scores of held-out predictions, their intervals, and paired comparisons."""

import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests

from bids_dpn.cohort.target import Target
from bids_dpn.stats.groups import WIDENING
from bids_dpn.stats.permutation import bootstrap_counts
from bids_dpn.types import Array

BOOTSTRAPS = 1000
Z_95 = 1.96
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


def _over_folds(scores: Array, widening: float, bounds: tuple[float, float]) -> dict[str, float]:
    """Summarise one metric, (folds, 1 + bootstrap samples), whose first column is the sample as it was observed."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a metric may be NaN in every fold
        means = np.nanmean(scores, axis=0)
        sd = np.nanstd(scores[:, 0], ddof=1)
        ends = np.nanpercentile(means[1:], [2.5, 97.5])
    low, high = (means[0] + widening * (ends - means[0])).clip(*bounds)
    return {"value": means[0], "sd": sd, "ci_low": low, "ci_high": high}


def _for_few_people(
    summary: dict[str, float], predictions: pd.DataFrame, target: Target, widening: float
) -> dict[str, float]:
    """Stretch an interval to what the sizes of folds and classes allow. Repeats see the same people, so one counts."""
    if np.isnan(summary["value"]):
        return summary
    first = predictions[predictions["repeat"] == predictions["repeat"].min()]
    low, high = target.narrowest_interval(summary["value"], first, widening * Z_95)
    return summary | {"ci_low": min(low, summary["ci_low"]), "ci_high": max(high, summary["ci_high"])}


def summarise(predictions: pd.DataFrame, target: Target, seed: int, keys: tuple[str, ...] = ("model",)) -> pd.DataFrame:
    """Return each metric's mean and SD over folds, and a 95% interval of that mean from resampling families.

    Where predictions are `cross_validated`, each fold's model learned the other folds' labels, which can double the
    variance (see `stats.groups`). Their intervals are widened for that.
    """
    families = pd.Index(predictions["family"].unique())
    counts = bootstrap_counts(len(families), BOOTSTRAPS, np.random.default_rng(seed))
    family_weights = np.vstack([np.ones(len(families)), counts])
    rows = []
    for key, group in predictions.groupby(list(keys), sort=False):
        by_fold = []
        for _, fold in group.groupby(FOLD):
            weights = family_weights[:, families.get_indexer(fold["family"])]
            by_fold.append(target.metrics(fold, weights))
        widening = WIDENING if group["cross_validated"].any() else 1.0
        for metric in by_fold[0]:
            summary = _over_folds(np.stack([fold[metric] for fold in by_fold]), widening, target.bounds(metric))
            if metric == target.scoring.lead:
                summary = _for_few_people(summary, group, target, widening)
            rows.append({**dict(zip(keys, key, strict=True)), "metric": metric, **summary})
    return pd.DataFrame(rows)


def mean_score(predictions: Iterable[pd.DataFrame], target: Target) -> float:
    """Return the mean of the lead metric, such as the AUC, over the folds that have one."""
    by_fold = [target.metrics(fold, np.ones((1, len(fold))))[target.scoring.lead].item() for fold in predictions]
    return float(pd.Series(by_fold, dtype="f8").mean())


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


def compare(fold_scores: pd.DataFrame, model: str, target: Target) -> pd.DataFrame:
    """Compare `model` with each other one, fold by fold. Each metric's p-values are corrected over the baselines."""
    baselines = [name for name in fold_scores["model"].unique() if name != model]
    n_folds = fold_scores["fold"].nunique()
    rows = []
    for metric in target.scoring.compared:
        by_model = fold_scores.pivot(index=FOLD, columns="model", values=metric)
        for baseline in baselines:
            differences = (by_model[model] - by_model[baseline]).dropna()
            low, high, p = corrected_t(differences.to_numpy(), n_folds)
            rows.append([model, baseline, metric, differences.mean(), low, high, p])
    table = pd.DataFrame(rows, columns=["model", "baseline", "metric", "difference", "ci_low", "ci_high", "p"])
    table = table.astype({"p": "f8"})  # even with no rows
    return table.assign(p_corrected=table.groupby("metric")["p"].transform(holm))


def path_scores(predictions: pd.DataFrame, target: Target, seed: int) -> pd.DataFrame:
    """Score each path of one output alone, with its weight and its share of the fused logit's spread."""
    weight_columns = predictions.dropna(axis=1).filter(like="weight_").columns
    paths = [column.removeprefix("weight_") for column in weight_columns]
    each_alone = pd.concat([target.scored_by(predictions, path).assign(path=path) for path in ["fused", *paths]])
    table = summarise(each_alone, target, seed, keys=("path",))
    lead = target.scoring.lead
    table = table[table["metric"] == lead].drop(columns="metric").rename(columns={"value": lead})

    by_fold = predictions.groupby(FOLD)
    weights, spreads = {}, {}
    for path in paths:
        fold_weights = by_fold[f"weight_{path}"].median()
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
    return scores_by(levelled, target, keys).reindex(columns=[*keys, "n", *target.scoring.compared])


def confusion(predictions: pd.DataFrame, target: Target) -> pd.DataFrame:
    """Count how often each of several groups was called each, over all folds and repeats."""
    written = target.written(predictions)
    counts = pd.crosstab(written["label"], written["predicted"]).reindex(target.levels, fill_value=0)
    counts = counts.reindex(columns=target.levels, fill_value=0).rename_axis(index="group", columns="called")
    table = counts.stack().rename("n").reset_index()
    return table.assign(share=table["n"] / table.groupby("group")["n"].transform("sum"))
