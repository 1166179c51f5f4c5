"""The one design that every test uses: the target, the confounds, the families, and the draws of the null."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.target import Target
from bids_dpn.stats import wild
from bids_dpn.stats.adjusted import Model
from bids_dpn.stats.encoding import Encoding
from bids_dpn.stats.linear import basis, residuals
from bids_dpn.types import Array

DRAWS = 1999
MIN_OVERLAP = 0.05  # share of people whose value of a confound lies within every group's range
MIN_VARIANCE_LEFT = 0.02  # share of the target's variance that the confounds must leave


@dataclass(frozen=True)
class Design:
    """A linear `model` of these `people`, their `classes`, and the wild bootstrap's (families, draws) `signs`.

    `inseparable` names the confounds that leave nothing to compare, and so are not among those `adjusted_for`.
    `naming` holds the columns that say which pair of several groups a row of a table is about.
    """

    target: Target
    people: pd.Index
    classes: Array
    model: Model
    signs: Array
    adjusted_for: list[str]
    inseparable: list[str]
    naming: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, cohort: Cohort, confounds: pd.DataFrame, seed: int, draws: int = DRAWS) -> Self:
        """Test two groups or a number, given the confounds, which have a row per person."""
        column = cohort.target.design_column(cohort.labels)
        intercept = basis(np.ones((len(cohort), 1)))
        model = Model(column - column.mean(), intercept, cohort.families, correlates=cohort.target.is_number)
        adjusted_for, inseparable = [], []
        for name, values in confounds.loc[cohort.people.index].items():
            if values.nunique() < 2:
                continue
            encoded = Encoding.fit(values.to_frame()).apply(values.to_frame())
            adjusted = replace(model, nuisance=basis(np.hstack([model.nuisance, encoded])))
            if _overlap(values, cohort.classes) < MIN_OVERLAP or _leaves_nothing(model, adjusted):
                inseparable.append(str(name))
            else:
                adjusted_for.append(str(name))
                model = adjusted
        signs = wild.random_signs(model.families.max() + 1, draws, np.random.default_rng(seed))
        return cls(cohort.target, cohort.people.index, cohort.classes, model, signs, adjusted_for, inseparable)

    def subset(self, people: Array) -> Self:
        """Keep the people at these positions. A family keeps its signs, so that films can share one error rate."""
        kept, families = np.unique(self.model.families[people], return_inverse=True)
        model = replace(
            self.model, tested=self.model.tested[people], nuisance=basis(self.model.nuisance[people]), families=families
        )
        return replace(
            self, people=self.people[people], classes=self.classes[people], model=model, signs=self.signs[kept]
        )

    @cached_property
    def flips(self) -> Array:
        """What each draw multiplies the families' scores by, (families, draws)."""
        return wild.multipliers(self.model, self.signs)

    @property
    def groups(self) -> dict[str, Array]:
        """Who is in each group, by the ending of its columns' names."""
        return {"positive": self.classes == 1, "negative": self.classes == 0}

    def higher_in(self, effects: pd.Series) -> pd.Series:
        """Name the group in which each effect says that the value is higher."""
        return np.sign(effects).map({1: self.target.positive, -1: self.target.negative}).astype("str")


class Contrast(NamedTuple):
    """The people whom one contrast compares, and its design."""

    cohort: Cohort
    design: Design


def contrasts_of(cohort: Cohort, confounds: pd.DataFrame, seed: int, draws: int = DRAWS) -> list[Contrast]:
    """Return what is tested: the target itself or, of several groups, each pair among its own people.

    A family has the same signs in every pair, so the largest statistic of a draw corrects over all pairs at once.
    """
    if not cohort.target.is_several:
        return [Contrast(cohort, Design.of(cohort, confounds, seed, draws))]
    families = pd.Index(cohort.people["family"].unique())
    signs = wild.random_signs(len(families), draws, np.random.default_rng(seed))
    contrasts = []
    for pair in cohort.by_contrast():
        if len(set(pair.classes)) < 2:  # saved models may score a cohort that lacks a group
            continue
        positive, negative = pair.target.levels
        design = replace(
            Design.of(pair, confounds, seed, draws=1),
            signs=signs[families.get_indexer(pair.people["family"].unique())],
            naming={"contrast": f"{positive} vs {negative}", "positive": positive, "negative": negative},
        )
        contrasts.append(Contrast(pair, design))
    return contrasts


def inseparable_in(contrasts: list[Contrast]) -> list[str]:
    """Name the confounds that leave nothing to compare in any of these contrasts."""
    return list(dict.fromkeys(name for contrast in contrasts for name in contrast.design.inseparable))


def _leaves_nothing(before: Model, after: Model) -> bool:
    """Tell whether one more confound takes nearly all of the target's variance, or the last families to compare."""
    variance_left = residuals(after.tested, after.nuisance).var()
    takes_nearly_all = bool(variance_left < MIN_VARIANCE_LEFT * after.tested.var())
    return takes_nearly_all or (before.testable and not after.testable)


def _overlap(values: pd.Series, strata: Array) -> float:
    """Return the share of people whose value lies in the range that all groups cover; 1 for text.

    Without any overlap, as for the ages of children and adults, an adjustment would rest on extrapolation alone.
    """
    if not pd.api.types.is_numeric_dtype(values):
        return 1.0
    values = values.astype("f8")
    by_group = values.groupby(strata)
    return float(values.dropna().between(by_group.min().max(), by_group.max().min()).mean())
