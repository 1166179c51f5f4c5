"""Turning covariates into numbers, with every statistic taken from training participants."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_dpn.types import Array


def _one_hot(values: pd.Series, shares: dict[Any, float]) -> Array:
    """Return (people, levels). Where the value is missing, each level has its share."""
    is_level = values.to_numpy(object)[:, None] == np.array(list(shares), object)
    missing = values.isna().to_numpy()[:, None]
    return np.where(missing, list(shares.values()), is_level)


def _standardised(values: pd.Series, mean: float, sd: float) -> Array:
    """Return (people, 1), with zero where the value is missing."""
    z = (values.astype("f8") - mean) / sd
    return z.fillna(0).to_numpy()[:, None]


@dataclass(frozen=True)
class Encoding:
    """`columns` holds, for each covariate, its "mean" and "sd" if it is a number, or else its levels' "shares".

    Numbers are standardised and levels one-hot. A missing value becomes the training mean; an unseen level is all
    zeros.
    """

    columns: dict[str, dict[str, Any]]

    @classmethod
    def fit(cls, covariates: pd.DataFrame) -> Self:
        """Take means, deviations and levels from the training participants."""
        columns: dict[str, dict[str, Any]] = {}
        for name, values in covariates.dropna(axis=1, how="all").items():
            if pd.api.types.is_numeric_dtype(values):
                sd = float(values.std(ddof=0)) if values.nunique() > 1 else 1.0
                columns[name] = {"mean": float(values.mean()), "sd": sd}
            else:
                columns[name] = {"shares": values.value_counts(normalize=True).sort_index().to_dict()}
        return cls(columns)

    @property
    def width(self) -> int:
        """The number of encoded columns."""
        return sum(len(column["shares"]) if "shares" in column else 1 for column in self.columns.values())

    def apply(self, covariates: pd.DataFrame) -> Array:
        """Return (people, width). A covariate that the table lacks is missing for everyone."""
        parts = [np.empty((len(covariates), 0))]
        for name, values in covariates.reindex(columns=list(self.columns)).items():
            column = self.columns[name]
            if "shares" in column:
                parts.append(_one_hot(values, column["shares"]))
            else:
                parts.append(_standardised(values, column["mean"], column["sd"]))
        return np.hstack(parts)
