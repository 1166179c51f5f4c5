"""The design that compares the groups in anything that held-out models say of them."""

from dataclasses import replace

import pandas as pd

from bids_dpn.analyses.findings.design import contrasts_of, inseparable_in
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.missingness import MISSING_PREFIX
from bids_dpn.stats.groups import Design

FEWEST_IN_A_GROUP = 2


def has_two_groups(classes: pd.Series) -> bool:
    """Tell whether two groups, or both halves of a number, have enough people to be compared."""
    return bool((classes.value_counts() >= FEWEST_IN_A_GROUP).sum() >= 2)


def inseparable_confounds(sample: Sample) -> list[str]:
    """Name the confounds that leave nothing to compare, by the rule of the findings in the signal."""
    labelled = sample.cohort.labelled()
    return inseparable_in(contrasts_of(labelled, labelled.confounds, seed=0, draws=1))


def held_out_design(sample: Sample, rows: pd.DataFrame, seed: int, more: pd.DataFrame | None = None) -> Design | None:
    """Return the design that compares the labelled people in `rows`, which gives their folds, if they can be compared.

    It adjusts for the confounds, however strong, for missing data, and for any `more` columns.
    """
    folds = rows.groupby("participant_id")["fold"].first()
    people = sample.members.assign(fold=folds).dropna(subset=["label", "fold"])
    classes = sample.classes[people.index]
    if not has_two_groups(classes):
        return None
    people = people.assign(tested=sample.cohort.target.design_column(people["label"].to_numpy()), label=classes)
    # Lacking a region changes all of a person's outputs, so people are compared with those who lack the same ones.
    lacking = sample.missingness.filter(like=MISSING_PREFIX).loc[people.index] > 0
    people = people.assign(stratum=[row.tobytes() for row in lacking.to_numpy()])
    confounds = sample.cohort.confounds.drop(columns=inseparable_confounds(sample))
    covariates = pd.concat([confounds.assign(**sample.missingness), more], axis=1)
    design = replace(Design.of(people, covariates.loc[people.index], seed), tests=sample.siblings)
    return design if design.testable else None
