"""How the two groups compare in everything but the brain."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bids_dpn.stats.separation import separates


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


def _compare(values: pd.Series, labels: pd.Series) -> dict[str, Any]:
    positive, negative = values[labels == 1], values[labels == 0]
    if pd.api.types.is_numeric_dtype(values):
        row = {"positive": _mean_and_sd(positive), "negative": _mean_and_sd(negative), "test": "Welch t"}
        statistic, p = welch(positive, negative)
    else:
        row = {"positive": _counts(positive), "negative": _counts(negative), "test": "chi-square"}
        statistic, p = _chi_square(values, labels)
    return row | {"missing": int(values.isna().sum()), "statistic": statistic, "p": p}


def demographics(people: pd.DataFrame, covariates: pd.DataFrame) -> pd.DataFrame:
    """Summarise and test each variable among the labelled people, and mark those that nearly give the class away."""
    people = people.dropna(subset="label")
    labels = people["label"]
    described = people[["age", "sex", "site", "mean_fd", "duration", "evaluation"]].dropna(axis=1, how="all")
    rows: list[dict[str, Any]] = [
        {
            "variable": "n",
            "positive": str((labels == 1).sum()),
            "negative": str((labels == 0).sum()),
            "missing": 0,
            "confounded": False,
        }
    ]
    for name, values in (dict(described.items()) | dict(covariates.loc[people.index].items())).items():
        rows.append({"variable": name, **_compare(values, labels), "confounded": separates(values, labels.to_numpy())})
    return pd.DataFrame(
        rows, columns=["variable", "positive", "negative", "missing", "test", "statistic", "p", "confounded"]
    )
