"""The design that compares the groups in anything that held-out models say of them."""

import pandas as pd

from bids_dpn.analyses.findings.design import Design as SignalDesign
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.missingness import MISSING_PREFIX
from bids_dpn.stats.groups import Design

FEWEST_IN_A_GROUP = 2


def has_both_groups(labels: pd.Series) -> bool:
    """Tell whether each group has enough people to be compared."""
    return min((labels == label).sum() for label in (0, 1)) >= FEWEST_IN_A_GROUP


def inseparable_confounds(sample: Sample) -> list[str]:
    """Name the confounds that leave nothing to compare, by the rule of the findings in the signal."""
    labelled = sample.cohort.labelled()
    return SignalDesign.of(labelled, labelled.confounds, seed=0, draws=1).inseparable


def held_out_design(sample: Sample, rows: pd.DataFrame, seed: int, more: pd.DataFrame | None = None) -> Design | None:
    """Return the design that compares the labelled people in `rows`, which gives their folds, if they can be compared.

    It adjusts for the confounds, however strong, for missing data, and for any `more` columns.
    """
    folds = rows.groupby("participant_id")["fold"].first()
    people = sample.members.assign(fold=folds).dropna(subset=["label", "fold"])
    if not has_both_groups(people["label"]):
        return None
    # Lacking a region changes all of a person's outputs, so people are compared with those who lack the same ones.
    lacking = sample.missingness.filter(like=MISSING_PREFIX).loc[people.index] > 0
    people = people.assign(stratum=[row.tobytes() for row in lacking.to_numpy()])
    confounds = sample.cohort.confounds.drop(columns=inseparable_confounds(sample))
    covariates = pd.concat([confounds.assign(**sample.missingness), more], axis=1)
    design = Design.of(people, covariates.loc[people.index], seed)
    return design if design.testable else None
