"""Targets that are groups: two, or several."""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logit, softmax

from bids_dpn.cohort.target import Part, Scoring, Target
from bids_dpn.stats.scores import several_class_scores, two_class_scores
from bids_dpn.stats.separation import auc_interval, separates
from bids_dpn.types import Array

if TYPE_CHECKING:
    from torch import Tensor

OTHERS = "the other groups"
BALANCED_RATIO = 1.5  # classes count as balanced up to 60:40


@dataclass(frozen=True)
class TwoGroups(Target):
    """Cases, whose label is 1, and controls, whose label is 0. A score is the logit of being a case."""

    name: str = "group"
    levels: tuple[str, ...] = ("positive", "negative")

    is_number: ClassVar[bool] = False
    scoring: ClassVar[Scoring] = Scoring("auc", 0.5, ("accuracy", "balanced_accuracy", "auc"), "majority")

    def classes(self, labels: Array) -> Array:
        """Return the labels themselves."""
        return labels

    def strata(self, labels: Array) -> Array:
        """Return the classes."""
        return labels.astype(int)

    def is_given_away_by(self, values: pd.Series, labels: Array) -> bool:
        """Tell whether a covariate nearly separates a class from all others."""
        return any(separates(values, part.labels) for part in self.outputs(labels))

    def design_column(self, labels: Array) -> Array:
        """Return the labels, whose slope is positive minus negative."""
        return labels.astype("f8")

    def standardised(self, labels: Array) -> tuple[Array, float, float]:
        """Leave the labels as they are."""
        return labels, 1.0, 0.0

    def loss(self, scores: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return the binary cross-entropy. Labels may be smoothed."""
        from torch.nn import functional

        return functional.binary_cross_entropy_with_logits(scores, labels, weights)

    def deviance(self, scores: Array, labels: Array) -> tuple[float, Array]:
        """Return the binary cross-entropy."""
        return np.logaddexp(0, scores).sum() - labels @ scores, expit(scores) - labels

    def least_squares(self, labels: Array) -> tuple[Array, Array]:
        """Return 1 and -1, with both classes weighing the same."""
        return 2.0 * labels - 1, len(labels) / (2 * np.bincount(labels)[labels])

    def constant_score(self, mean_label: float) -> float:
        """Return the logit of the prevalence."""
        return float(logit(mean_label))

    def decided(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Call a person positive above the model's `threshold`."""
        probability = expit(predictions["fused"])
        predicted = probability > predictions["threshold"]
        return predictions.assign(probability=probability, predicted=predicted.astype(int))

    def written(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Return label, probability, threshold and predicted."""
        return predictions[["label", "probability", "threshold", "predicted"]].astype({"label": "Int64"})

    def metrics(self, predictions: pd.DataFrame, weights: Array) -> dict[str, Array]:
        """Return the scores of a two-class prediction."""
        return two_class_scores(predictions, weights)

    def bounds(self, metric: str) -> tuple[float, float]:  # noqa: ARG002
        """Every metric is a share."""
        return 0, 1

    def narrowest_interval(self, value: float, predictions: pd.DataFrame, z: float) -> tuple[float, float]:
        """Return Newcombe's interval of the AUC."""
        sizes = pd.crosstab(predictions["fold"], predictions["label"]).reindex(columns=[1, 0], fill_value=0)
        sizes = sizes[sizes.all(axis=1)]
        if sizes.empty:
            return value, value
        return auc_interval(value, sizes[1].to_numpy(), sizes[0].to_numpy(), z)


@dataclass(frozen=True)
class SeveralGroups(TwoGroups):
    """Three groups or more. They are tested in pairs, and each is learned against all others."""

    def _labels(self) -> dict[str, int]:
        return {level: len(self.levels) - position for position, level in enumerate(self.levels, 1)}

    def contrasts(self, labels: Array) -> list[Part]:
        """Return each pair of groups."""
        parts = []
        for (first, positive), (second, negative) in itertools.combinations(self._labels().items(), 2):
            of_pair = np.select([labels == positive, labels == negative], [1, 0], np.nan)
            parts.append(Part(TwoGroups(self.name, (first, second)), of_pair))
        return parts

    def outputs(self, labels: Array) -> list[Part]:
        """Return each group against the others."""
        parts = []
        for level, label in self._labels().items():
            of_level = np.where(np.isnan(labels), np.nan, labels == label)
            parts.append(Part(TwoGroups(self.name, (level, OTHERS)), of_level))
        return parts

    @property
    def suffixes(self) -> tuple[str, ...]:
        """The position of each level."""
        return tuple(f":{position}" for position in range(len(self.levels)))

    def _stacked(self, predictions: pd.DataFrame, column: str) -> Array:
        """Return (people, levels)."""
        return predictions[[column + suffix for suffix in self.suffixes]].to_numpy("f8")

    def by_output(self, predictions: pd.DataFrame) -> list[pd.DataFrame]:
        """Return the predictions of each group against the others."""
        tables = []
        for suffix, part in zip(self.suffixes, self.outputs(predictions["label"].to_numpy("f8")), strict=True):
            names = {name: name.removesuffix(suffix) for name in predictions if name.endswith(suffix)}
            of_others = [name for name in predictions if name.endswith(self.suffixes) and name not in names]
            own = predictions.drop(columns=of_others).rename(columns=names)
            tables.append(part.target.decided(own.assign(label=part.labels)))
        return tables

    def decided(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Scale the groups' probabilities to sum to one, and call the group with the highest `merit`.

        That is its probability; where the groups are unequal, divided by its threshold, as for two groups.
        """
        probabilities = softmax(log_expit(self._stacked(predictions, "fused")), axis=1)
        thresholds = self._stacked(predictions, "threshold")
        balanced = thresholds.max(axis=1) <= BALANCED_RATIO * thresholds.min(axis=1)
        merits = np.where(balanced[:, None], probabilities, probabilities / thresholds)
        columns = {}
        for position, suffix in enumerate(self.suffixes):
            columns[f"probability{suffix}"], columns[f"merit{suffix}"] = probabilities[:, position], merits[:, position]
        return predictions.assign(**columns, predicted=merits[:, ::-1].argmax(axis=1))

    def written(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Return label and predicted as names, and each level's probability."""
        names = {column: self.level_of(predictions[column].to_numpy("f8")) for column in ("label", "predicted")}
        probabilities = self._stacked(predictions, "probability").T
        by_level = {f"probability_{level}": values for level, values in zip(self.levels, probabilities, strict=True)}
        return pd.DataFrame(names | by_level, predictions.index)

    def metrics(self, predictions: pd.DataFrame, weights: Array) -> dict[str, Array]:
        """Return the scores of a prediction of several classes."""
        by_label = self._stacked(predictions, "probability")[:, ::-1]
        return several_class_scores(
            predictions["label"].to_numpy(), predictions["predicted"].to_numpy(), by_label, weights
        )

    def narrowest_interval(self, value: float, predictions: pd.DataFrame, z: float) -> tuple[float, float]:
        """Combine the margins of the K groups' AUCs, which have K - 1 degrees of freedom between them."""
        intervals = []
        for part in self.outputs(predictions["label"].to_numpy("f8")):
            intervals.append(part.target.narrowest_interval(value, predictions.assign(label=part.labels), z))
        count = len(self.levels)
        below, above = np.sqrt(np.square(np.array(intervals) - value).sum(axis=0) / (count * (count - 1)))
        return max(value - below, 0), min(value + above, 1)


def groups_target(name: str, levels: tuple[str, ...]) -> Target:
    """Return the target of two groups or of several."""
    return SeveralGroups(name, levels) if len(levels) > 2 else TwoGroups(name, levels)
