"""What is predicted and tested. Splits, training, scores and tests all ask the target how to treat its labels."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import pandas as pd

from bids_dpn.types import Array

if TYPE_CHECKING:
    from torch import Tensor

UNLABELLED = "unlabelled"  # the group of those whom saved models score without a label


class Scoring(NamedTuple):
    """How predictions are judged: the `lead` metric, its value by `chance`, and the metrics that compare models.

    `constant` names the baseline that gives everyone one answer.
    """

    lead: str
    chance: float
    compared: tuple[str, ...]
    constant: str


class Part(NamedTuple):
    """A simpler question inside a target's own, with each person's label for it; NaN for those it leaves out."""

    target: Target
    labels: Array


@dataclass(frozen=True)
class Target(ABC):
    """The column `name`, and the `levels` by which people are shown: its groups, or a number's upper and lower half.

    `pooled` gives the column's own levels for each level that joins several. `cut_from` names the covariates that the
    groups were cut from, which are therefore no confounds.
    """

    name: str
    levels: tuple[str, ...]
    pooled: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    cut_from: tuple[str, ...] = ()

    is_number: ClassVar[bool]
    scoring: ClassVar[Scoring]

    @property
    def positive(self) -> str:
        """The first level: the cases, or the upper half."""
        return self.levels[0]

    @property
    def negative(self) -> str:
        """The last level: the controls, or the lower half."""
        return self.levels[-1]

    @property
    def is_several(self) -> bool:
        """Whether there are more than two groups."""
        return len(self.levels) > 2

    # The labels

    @abstractmethod
    def classes(self, labels: Array) -> Array:
        """Return each person's class: the number of levels that follow theirs, so 1 for positive. NaN stays NaN."""

    def level_of(self, labels: Array) -> Array:
        """Name each person's level."""
        return pd.Series(self.classes(labels)).map(dict(enumerate(reversed(self.levels)))).to_numpy(object)

    @abstractmethod
    def strata(self, labels: Array) -> Array:
        """Return the strata, numbered from 0, whose proportions each fold should keep."""

    @abstractmethod
    def is_given_away_by(self, values: pd.Series, labels: Array) -> bool:
        """Tell whether a covariate alone nearly gives the labels away."""

    # Tests

    def contrasts(self, labels: Array) -> list[Part]:
        """Return what the signal is tested for."""
        return [Part(self, labels)]

    @abstractmethod
    def design_column(self, labels: Array) -> Array:
        """Return the column whose slope a linear model tests."""

    # Training

    def outputs(self, labels: Array) -> list[Part]:
        """Return what a model gives one score for."""
        return [Part(self, labels)]

    @property
    def suffixes(self) -> tuple[str, ...]:
        """How each output's columns end in a table of predictions."""
        return ("",)

    @abstractmethod
    def standardised(self, labels: Array) -> tuple[Array, float, float]:
        """Return the labels to train on, and the slope and the intercept that turn a score back into their units."""

    @abstractmethod
    def loss(self, scores: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return a network's mean loss."""

    @abstractmethod
    def deviance(self, scores: Array, labels: Array) -> tuple[float, Array]:
        """Return the same loss as a sum, and its derivative by each score."""

    @abstractmethod
    def least_squares(self, labels: Array) -> tuple[Array, Array]:
        """Return the values that ridge regression fits, and each person's weight."""

    @abstractmethod
    def constant_score(self, mean_label: float) -> float:
        """Return the score of someone of whom nothing is known, given the training mean of an output's labels."""

    # Predictions. A model's scores are the column `fused`, with each output's suffix.

    def by_output(self, predictions: pd.DataFrame) -> list[pd.DataFrame]:
        """Return each output's predictions, as a model of that output alone would give them."""
        return [predictions]

    def scored_by(self, predictions: pd.DataFrame, column: str) -> pd.DataFrame:
        """Return the predictions with another column, such as a path's, in place of the fused score."""
        return self.decided(predictions.assign(**{f"fused{end}": predictions[column + end] for end in self.suffixes}))

    @abstractmethod
    def decided(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Add what follows from the scores, such as probabilities and the class that is called."""

    @abstractmethod
    def written(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Return the labels and the predictions as users read them."""

    @abstractmethod
    def metrics(self, predictions: pd.DataFrame, weights: Array) -> dict[str, Array]:
        """Score predictions by each metric, once for each row of `weights` (draws, people)."""

    @abstractmethod
    def bounds(self, metric: str) -> tuple[float, float]:
        """Return the lowest and the highest value that a metric can have."""

    @abstractmethod
    def narrowest_interval(self, value: float, predictions: pd.DataFrame, z: float) -> tuple[float, float]:
        """Return `z` standard errors around the lead metric's mean over these folds, from their sizes alone.

        A bootstrap's interval is too narrow where a fold or a class is small. This one is empty if nothing is known.
        """
