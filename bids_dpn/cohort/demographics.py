"""How the target relates to everything but the brain."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bids_dpn.cohort.target import Target


def welch(a: pd.Series, b: pd.Series) -> tuple[float, float]:
    """Return Welch's t and its p-value, or NaN where there is nothing to test."""
    a, b = a.dropna(), b.dropna()
    if min(len(a), len(b)) < 2 or max(a.nunique(), b.nunique()) < 2:
        return np.nan, np.nan
    result = stats.ttest_ind_from_stats(a.mean(), a.std(), len(a), b.mean(), b.std(), len(b), equal_var=False)
    return float(result.statistic), float(result.pvalue)


def _mean_and_sd(values: pd.Series) -> str | None:
    return f"{values.mean():.4g} ± {round(values.std(), 12):.3g}" if values.count() > 1 else None


def _counts(values: pd.Series) -> str:
    return ", ".join(f"{level}: {count}" for level, count in values.value_counts().sort_index().items())


def _chi_square(values: pd.Series, labels: pd.Series) -> tuple[float, float]:
    table = pd.crosstab(values, labels)
    if min(table.shape) < 2:
        return np.nan, np.nan
    result = stats.chi2_contingency(table)
    return result.statistic, result.pvalue


def _kruskal(values: pd.Series, levels: pd.Series) -> tuple[float, float]:
    samples = [sample for _, sample in values.dropna().groupby(levels)]
    if len(samples) < 2 or pd.concat(samples).nunique() < 2:
        return np.nan, np.nan
    result = stats.kruskal(*samples)
    return result.statistic, result.pvalue


def spearman(a: pd.Series, b: pd.Series) -> tuple[float, float]:
    """Return Spearman's r and its p-value among those who have both, or NaN where there is nothing to test."""
    known = a.notna() & b.notna()
    if known.sum() < 3 or min(a[known].nunique(), b[known].nunique()) < 2:
        return np.nan, np.nan
    result = stats.spearmanr(a[known], b[known])
    return result.statistic, result.pvalue


def _test(values: pd.Series, labels: pd.Series, target: Target) -> tuple[str, tuple[float, float]]:
    """Name the test that suits a variable and the target, and return its statistic and p-value."""
    is_number = pd.api.types.is_numeric_dtype(values)
    if target.is_number:
        return ("Spearman r", spearman(values, labels)) if is_number else ("Kruskal-Wallis", _kruskal(labels, values))
    if not is_number:
        return "chi-square", _chi_square(values, labels)
    if target.is_several:
        return "Kruskal-Wallis", _kruskal(values, labels)
    return "Welch t", welch(values[labels == 1], values[labels == 0])


def level_columns(target: Target) -> dict[str, str]:
    """Return the level that each column of the table describes."""
    if target.is_several:
        return {f"group_{level}": level for level in target.levels}
    return {"positive": target.positive, "negative": target.negative}


def demographics(people: pd.DataFrame, covariates: pd.DataFrame, target: Target) -> pd.DataFrame:
    """Summarise and test each variable among the labelled people, and mark those that nearly give the target away."""
    people = people.dropna(subset="label")
    labels = people["label"]
    members = {column: people["group"] == level for column, level in level_columns(target).items()}
    described = people[["age", "sex", "site", "mean_fd", "duration", "evaluation"]].dropna(axis=1, how="all")
    rows: list[dict[str, Any]] = [{"variable": "n", **{column: str(of.sum()) for column, of in members.items()}}]
    if target.is_number:
        rows.append({"variable": target.name, **{column: _mean_and_sd(labels[of]) for column, of in members.items()}})
    rows = [row | {"missing": 0, "confounded": False} for row in rows]
    for name, values in (dict(described.items()) | dict(covariates.loc[people.index].items())).items():
        describe = _mean_and_sd if pd.api.types.is_numeric_dtype(values) else _counts
        row: dict[str, Any] = {"variable": name, "missing": int(values.isna().sum())}
        row |= {column: describe(values[of]) for column, of in members.items()}
        row["test"], (row["statistic"], row["p"]) = _test(values, labels, target)
        row["confounded"] = (
            name not in target.cut_from and len(labels) > 0 and target.is_given_away_by(values, labels.to_numpy())
        )
        rows.append(row)
    return pd.DataFrame(rows, columns=["variable", *members, "missing", "test", "statistic", "p", "confounded"])
