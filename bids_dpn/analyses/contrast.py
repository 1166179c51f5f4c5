"""Where the groups differ in attribution: by region, by network, and in each person's fingerprint."""

import pandas as pd

from bids_dpn.analyses.facts import ContrastFacts
from bids_dpn.analyses.result import Result
from bids_dpn.attribution.contrast import contrast_tables
from bids_dpn.attribution.summaries import PATHS, Attributions
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.missingness import MISSING_PREFIX
from bids_dpn.stats.groups import Design, distance_test

FEWEST_IN_A_GROUP = 2


def held_out_design(sample: Sample, runs: pd.DataFrame, seed: int) -> Design | None:
    """Return the design that compares the labelled owners of some explained runs, if they can be compared."""
    folds = runs.groupby("participant_id")["fold"].first()
    people = sample.members.assign(fold=folds).dropna(subset=["label", "fold"])
    if min((people["label"] == label).sum() for label in (0, 1)) < FEWEST_IN_A_GROUP:
        return None
    # Lacking a region changes all of a person's attribution, so people are compared with those who lack the same ones.
    lacking = sample.missingness.filter(like=MISSING_PREFIX).loc[people.index] > 0
    people = people.assign(stratum=[row.tobytes() for row in lacking.to_numpy()])
    covariates = sample.cohort.confounds.assign(**sample.missingness).loc[people.index]
    design = Design.of(people, covariates, seed, always=list(sample.missingness))
    return design if design.testable else None


def contrast_attribution(sample: Sample, attributions: Attributions, seed: int) -> Result:
    """Return the fingerprints and, if the groups can be compared, the contrast, enrichment and distance test."""
    fingerprints = sample.by_person(attributions.median["fused"])
    tables = {"fingerprints": fingerprints.reset_index(allow_duplicates=True)}
    design = held_out_design(sample, attributions.runs, seed)
    if not design:
        return Result(tables=tables)
    labelled = sample.members["label"].notna()
    paths = [path for path in PATHS if path in attributions.signed]
    signed = {path: sample.by_person(attributions.signed[path])[labelled].to_numpy() for path in paths}
    tables |= contrast_tables(signed, design, sample.regions)
    # Those who lack a region lie nearer to everyone, so one that a group lacks more often would part the groups.
    evenly_present = [name for name in fingerprints if MISSING_PREFIX + name not in sample.missingness]
    tables["distances"] = pd.DataFrame([distance_test(fingerprints.loc[labelled, evenly_present].to_numpy(), design)])
    facts = ContrastFacts(
        adjusted_for=design.adjusted_for, contrast_permutations=len(design.orders), widening=design.widening
    )
    return Result(tables=tables, facts=(facts,))
