"""What is predicted and tested."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from bids_dpn.stats.scores import weighted_scores
from bids_dpn.types import Array

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Target:
    """Two groups: the levels `positive` and `negative` of the column `name`.

    Splits, training, scores and tests ask the target how to treat its labels, so another kind of target supplies the
    same five methods.
    """

    name: str = "group"
    positive: str = "positive"
    negative: str = "negative"

    @property
    def levels(self) -> tuple[str, str]:
        """The positive level, then the negative one."""
        return self.positive, self.negative

    def encode(self, values: pd.Series) -> pd.Series:
        """Return the labels: 1 for the positive level, 0 for the negative one, and NaN for anything else."""
        return values.map({self.positive: 1, self.negative: 0}).astype("f8")

    def strata(self, labels: Array) -> Array:
        """Return the classes, numbered from 0, whose proportions each fold should keep."""
        return labels.astype(int)

    def loss(self, logits: "Tensor", labels: "Tensor", weights: "Tensor | None" = None) -> "Tensor":
        """Return the mean binary cross-entropy. Labels may be smoothed."""
        from torch.nn import functional

        return functional.binary_cross_entropy_with_logits(logits, labels, weights)

    def metrics(self, predictions: pd.DataFrame, weights: Array) -> dict[str, Array]:
        """Score predictions by each metric, once for each row of `weights` (draws, people)."""
        return weighted_scores(predictions, weights)

    def design_columns(self, labels: Array) -> Array:
        """Return the tested columns of a linear model, (people, 1). Their slope is positive minus negative."""
        return labels[:, None].astype("f8")
