"""A target that is a number, such as age or a symptom score."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from bids_dpn.cohort.target import Scoring, Target
from bids_dpn.stats.linear import winsorised
from bids_dpn.stats.scores import regression_scores
from bids_dpn.stats.separation import determines
from bids_dpn.types import Array

if TYPE_CHECKING:
    from torch import Tensor

TESTED_WITHIN = 3.0  # robust SD of the median: a few extreme scores must not carry a test
TRAINED_WITHIN = 6.0  # a long tail is to be predicted too, so training only pulls in the absurd
MOST_STRATA = 4
PEOPLE_IN_A_STRATUM = 10


@dataclass(frozen=True)
class Number(Target):
    """Labels are the numbers themselves, and so is a score. Figures show the upper and the lower half apart."""

    is_number: ClassVar[bool] = True
    scoring: ClassVar[Scoring] = Scoring("r", 0.0, ("r", "r2", "mae"), "mean")

    @classmethod
    def named(cls, name: str) -> Self:
        """Return the target of a column."""
        return cls(name, (f"higher {name}", f"lower {name}"))

    def classes(self, labels: Array) -> Array:
        """Split at the median. Those who are at it join the side that makes the halves more equal."""
        known = ~np.isnan(labels)
        if not known.any():
            return labels
        median = np.median(labels[known])
        above, below = labels > median, labels < median
        upper = above if above.sum() >= below.sum() else ~below
        return np.where(known, upper, np.nan)

    def strata(self, labels: Array) -> Array:
        """Return quarters by rank; halves or thirds in a small cohort."""
        count = np.clip(len(labels) // PEOPLE_IN_A_STRATUM, 2, MOST_STRATA)
        ranks = labels.argsort(kind="stable").argsort()
        return ranks * count // len(labels)

    def is_given_away_by(self, values: pd.Series, labels: Array) -> bool:
        """Tell whether a covariate explains nearly all of the variance."""
        return determines(values, self.design_column(labels))

    def design_column(self, labels: Array) -> Array:
        """Return the numbers in SD, with extreme ones pulled in."""
        values = winsorised(labels, TESTED_WITHIN)
        return (values - values.mean()) / (values.std() or 1.0)

    def standardised(self, labels: Array) -> tuple[Array, float, float]:
        """Return the numbers in SD, with their SD and their mean."""
        values = winsorised(labels, TRAINED_WITHIN)
        sd, mean = float(values.std()) or 1.0, float(values.mean())
        return (values - mean) / sd, sd, mean

    def loss(self, scores: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return half the squared error."""
        errors = (scores - labels).square() / 2
        return errors.mean() if weights is None else (weights * errors).mean()

    def deviance(self, scores: Array, labels: Array) -> tuple[float, Array]:
        """Return half the squared error."""
        errors = scores - labels
        return errors @ errors / 2, errors

    def least_squares(self, labels: Array) -> tuple[Array, Array]:
        """Return the numbers, with everyone weighing the same."""
        return labels, np.ones(len(labels))

    def constant_score(self, mean_label: float) -> float:
        """Return the mean."""
        return mean_label

    def decided(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Add nothing: the score is the prediction."""
        return predictions

    def written(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Return value and prediction."""
        return predictions[["label", "fused"]].set_axis(["value", "prediction"], axis=1)

    def metrics(self, predictions: pd.DataFrame, weights: Array) -> dict[str, Array]:
        """Return r, R2 and the mean absolute error."""
        return regression_scores(predictions, weights)

    def bounds(self, metric: str) -> tuple[float, float]:
        """Return the range of an error, of R2, or of a correlation."""
        return {"mae": (0, np.inf), "r2": (-np.inf, 1)}.get(metric, (-1, 1))

    def narrowest_interval(self, value: float, predictions: pd.DataFrame, z: float) -> tuple[float, float]:
        """Return Fisher's interval of r. Between unrelated numbers, the r of n people has the variance 1 / (n - 1)."""
        sizes = predictions["fold"].value_counts().to_numpy()
        margin = z * np.sqrt(np.sum(1 / (sizes - 1).clip(min=1))) / len(sizes)
        centre = np.arctanh(np.clip(value, -0.9999, 0.9999))
        return np.tanh(centre - margin), np.tanh(centre + margin)
