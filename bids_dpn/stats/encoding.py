"""Turning covariates into numbers, with every statistic taken from training participants."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_dpn.types import Array


@dataclass(frozen=True)
class Encoding:
    """For each covariate, {"mean", "sd"} if it is a number, else {"shares"} of its levels.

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
                columns[name] = {
                    "mean": float(values.mean()),
                    "sd": float(values.std(ddof=0)) if values.nunique() > 1 else 1.0,
                }
            else:
                columns[name] = {"shares": values.value_counts(normalize=True).sort_index().to_dict()}
        return cls(columns)

    @property
    def width(self) -> int:
        """The number of encoded columns."""
        return sum(len(column.get("shares", [0])) for column in self.columns.values())

    def apply(self, covariates: pd.DataFrame) -> Array:
        """Return (people, width)."""
        parts = [np.empty((len(covariates), 0))]
        for name, values in covariates.reindex(columns=list(self.columns)).items():
            column = self.columns[name]
            if "shares" in column:
                one_hot = values.to_numpy(object)[:, None] == np.array(list(column["shares"]), object)
                parts.append(np.where(values.isna().to_numpy()[:, None], list(column["shares"].values()), one_hot))
            else:
                parts.append(((values.astype("f8") - column["mean"]) / column["sd"]).fillna(0).to_numpy()[:, None])
        return np.hstack(parts)
