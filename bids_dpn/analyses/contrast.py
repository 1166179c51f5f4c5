"""Which regions and networks carry the prediction, and whether the groups' fingerprints differ."""

import pandas as pd

from bids_dpn.analyses.facts import ContrastFacts
from bids_dpn.analyses.held_out import held_out_design
from bids_dpn.analyses.result import Result
from bids_dpn.attribution.contrast import contrast_tables
from bids_dpn.attribution.summaries import PATHS, Attributions
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.missingness import MISSING_PREFIX
from bids_dpn.stats.groups import distance_test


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
