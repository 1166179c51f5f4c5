"""What was analysed: the people, their runs, and the atlas."""

from dataclasses import replace

import pandas as pd

from bids_dpn.analyses.facts import MapFacts
from bids_dpn.analyses.result import Map, Result
from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.covariates import is_target
from bids_dpn.cohort.demographics import demographics

PEOPLE = "included reason group label age sex site family runs mean_fd repaired duration matched_set".split()
RUNS = """participant_id source included reason space repetition_time volumes mean_fd mean_rmsd mean_dvars repaired
degrees_of_freedom missing_regions""".split()


def describe_sample(sample: Sample, site_column: str | None) -> Result:
    """List everyone and every run seen, and compare the groups in all but the brain and the target itself."""
    people = sample.people.filter(PEOPLE).replace({"reason": {"": None}})
    target = sample.cohort.target
    if target.is_number:
        people = people.rename(columns={"label": "value"})
    elif target.is_several:
        people["label"] = people["group"].where(people["label"].notna())
    else:
        people = people.astype({"label": "Int64"})
    runs = sample.runs[RUNS].replace({"reason": {"": None}, "space": {"": None}})
    runs["not_time_locked"] = runs["source"].map(sample.cohort.timing.set_index("source")["unplaced"])
    runs = runs.replace({"not_time_locked": {"": None}})
    itself = {
        name: None for name in ("age", "sex", "site") if is_target(name, replace(target, cut_from=()), site_column)
    }
    cohort = sample.cohort
    named = cohort.confounds.drop(columns=["missing_regions", "scan_time"], errors="ignore")
    described = named.assign(**cohort.covariates).assign(**sample.missingness)
    if sample.members["runs"].nunique() > 1:
        described["scan_time"] = sample.members["scan_time"]
    compared = demographics(sample.members.assign(**itself), described, target)
    tables = {"cohort": people.reset_index(), "runs": runs, "demographics": compared}
    if sample.balance is not None:
        tables["balance"] = sample.balance
    return Result(tables=tables)


def describe_atlas(atlas: Parcellation | None, places: pd.DataFrame) -> Result:
    """Keep the regions' anatomy, and the label image on which the report paints every map."""
    tables = {"anatomy": places} if len(places) else {}
    if not atlas:
        return Result(tables=tables)
    sidecar: dict[str, object] = {"Description": "Each region's index.", "Table": "anatomy", "Atlas": atlas.name}
    labels = Map(atlas.label_image, sidecar | {"SpatialReference": atlas.space})
    return Result(tables=tables, maps={"dseg": labels}, facts=(MapFacts(space=atlas.space, in_mni152=atlas.in_mni152),))
