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


def _compare(values: pd.Series, labels: pd.Series) -> dict[str, Any]:
    groups = values[labels == 1], values[labels == 0]
    if pd.api.types.is_numeric_dtype(values):
        summaries = [f"{group.mean():.4g} ± {group.std():.3g}" if group.count() > 1 else None for group in groups]
        test, (statistic, p) = "Welch t", welch(*groups)
    else:
        summaries = [
            ", ".join(f"{level}: {n}" for level, n in group.value_counts().sort_index().items()) for group in groups
        ]
        counts = pd.crosstab(values, labels)
        test, (statistic, p) = (
            "chi-square",
            stats.chi2_contingency(counts)[:2] if min(counts.shape) > 1 else (np.nan, np.nan),
        )
    return {
        "positive": summaries[0],
        "negative": summaries[1],
        "missing": int(values.isna().sum()),
        "test": test,
        "statistic": statistic,
        "p": p,
    }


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
