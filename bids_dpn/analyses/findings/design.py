"""The one design that every test uses: the target, the confounds, the families, and the draws of the null."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.target import Target
from bids_dpn.stats import wild
from bids_dpn.stats.adjusted import Model
from bids_dpn.stats.encoding import Encoding
from bids_dpn.stats.linear import basis, residuals, with_intercept
from bids_dpn.types import Array

DRAWS = 1999
MIN_OVERLAP = 0.05  # share of people whose value of a confound lies within every group's range
MIN_VARIANCE_LEFT = 0.02  # share of the target's variance that the confounds must leave


@dataclass(frozen=True)
class Design:
    """A linear `model` of people with these `labels`, and the (families, draws) `signs` of the wild bootstrap.

    `inseparable` names the confounds that leave nothing to compare, and so are not among those `adjusted_for`.
    """

    target: Target
    labels: Array
    model: Model
    signs: Array
    adjusted_for: list[str]
    inseparable: list[str]

    @classmethod
    def of(cls, cohort: Cohort, confounds: pd.DataFrame, seed: int, draws: int = DRAWS) -> Self:
        """Test the target's first design column, given its others and the confounds, which have a row per person."""
        columns = cohort.target.design_columns(cohort.labels)
        tested = columns[:, 0] - columns[:, 0].mean()
        model = Model(tested, basis(with_intercept(columns[:, 1:])), cohort.families)
        adjusted_for, inseparable = [], []
        for name, values in confounds.loc[cohort.people.index].items():
            if values.nunique() < 2:
                continue
            encoded = Encoding.fit(values.to_frame()).apply(values.to_frame())
            adjusted = replace(model, nuisance=basis(np.hstack([model.nuisance, encoded])))
            if _overlap(values, cohort.strata) < MIN_OVERLAP or _leaves_nothing(model, adjusted):
                inseparable.append(str(name))
            else:
                adjusted_for.append(str(name))
                model = adjusted
        signs = wild.random_signs(model.families.max() + 1, draws, np.random.default_rng(seed))
        return cls(cohort.target, cohort.labels, model, signs, adjusted_for, inseparable)

    def subset(self, people: Array) -> Self:
        """Keep the people at these positions. A family keeps its signs, so that films can share one error rate."""
        kept, families = np.unique(self.model.families[people], return_inverse=True)
        model = Model(self.model.tested[people], basis(self.model.nuisance[people]), families)
        return replace(self, labels=self.labels[people], model=model, signs=self.signs[kept])

    @cached_property
    def flips(self) -> Array:
        """What each draw multiplies the families' scores by, (families, draws)."""
        return wild.multipliers(self.model, self.signs)

    @property
    def groups(self) -> dict[str, Array]:
        """Who is in each group, by the ending of its columns' names."""
        return {"positive": self.labels == 1, "negative": self.labels == 0}

    def higher_in(self, effects: pd.Series) -> pd.Series:
        """Name the group in which each effect says that the value is higher."""
        return np.sign(effects).map({1: self.target.positive, -1: self.target.negative}).astype("str")


def _leaves_nothing(before: Model, after: Model) -> bool:
    """Tell whether one more confound takes nearly all of the target's variance, or the last families to compare."""
    variance_left = residuals(after.tested, after.nuisance).var()
    return variance_left < MIN_VARIANCE_LEFT * after.tested.var() or (before.testable and not after.testable)


def _overlap(values: pd.Series, strata: Array) -> float:
    """Return the share of people whose value lies in the range that all groups cover; 1 for text.

    Without any overlap, as for the ages of children and adults, an adjustment would rest on extrapolation alone.
    """
    if not pd.api.types.is_numeric_dtype(values):
        return 1.0
    values = values.astype("f8")
    by_group = values.groupby(strata)
    return float(values.dropna().between(by_group.min().max(), by_group.max().min()).mean())
