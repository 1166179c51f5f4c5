"""What the model uses: each held-out run's attribution, and its summaries by region, network and connection."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bids_dpn.analyses.facts import AttributionFacts
from bids_dpn.analyses.maps import region_map
from bids_dpn.analyses.result import Map, Result
from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.attribution import regions as tables_of
from bids_dpn.attribution.held_out import Explainers, explain_cohort, opened
from bids_dpn.attribution.summaries import Attributions, summarise
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.target import UNLABELLED, Target
from bids_dpn.execution.executor import Workspace


@dataclass(frozen=True, kw_only=True)
class Explanation(Result):
    """`attributions` are those of the first repeat, for the tests that follow."""

    attributions: Attributions


def _run_table(sample: Sample, explainers: Explainers) -> pd.DataFrame:
    """Describe the cohort's runs as the summaries need them. People who share their models share a fold."""
    cohort = sample.cohort
    folds = {models: str(number) for number, models in enumerate(dict.fromkeys(explainers))}
    groups = sample.members["group"].astype(object).fillna(UNLABELLED)
    return cohort.timing.assign(
        participant_id=cohort.people.index[cohort.owners],
        group=groups.to_numpy()[cohort.owners],
        fold=[folds[explainers[owner]] for owner in cohort.owners],
        weight=cohort.run_weights,
    )


def _tables(repeats: list[Attributions], regions: pd.DataFrame) -> dict[str, pd.DataFrame]:
    first = repeats[0]
    ranked = tables_of.region_table(first, regions)
    ranked["stability"] = tables_of.stability(repeats, ranked)
    tables = {"regions": ranked, "completeness": first.completeness}
    if "network" in regions:
        tables["networks"] = tables_of.grouped_table(ranked, ["network", "system"])
        tables["systems"] = tables_of.grouped_table(ranked, ["system"])
    return tables | tables_of.connection_tables(first.connections, regions)


def _maps(ranked: pd.DataFrame, atlas: Parcellation, target: Target) -> dict[str, Map]:
    sides = {target.positive: "positive", target.negative: "negative"}
    maps = {}
    for (path, group), part in ranked.groupby(["path", "group"]):
        name = f"path-{path}_group-{sides.get(group, UNLABELLED)}_attribution"
        description = "Absolute Integrated Gradients summed over time. It describes the model, and is no direction."
        sidecar = {"Description": description, "Table": "regions", "Path": path, "Group": group}
        maps[name] = region_map(atlas, part.set_index("index")["attribution"], sidecar)
    return maps


def explain(
    sample: Sample,
    repeats: Sequence[Explainers],
    steps: int,
    workspace: Workspace,
    atlas_name: str,
    atlas: Parcellation | None = None,
) -> Explanation:
    """Explain each run with the models that never saw it. Repeats after the first only serve for stability."""
    files = [explain_cohort(sample, explainers, steps, workspace) for explainers in repeats]
    summaries = []
    for paths, explainers in zip(files, repeats, strict=True):
        summaries.append(summarise(opened(paths), _run_table(sample, explainers), sample.cohort))
    tables = _tables(summaries, sample.regions)

    timing = sample.cohort.timing
    by_run: dict[str, bytes | Path] = {}
    for source, path in zip(timing["source"], files[0], strict=True):
        by_run[f"attribution/{source}_atlas-{atlas_name}_attribution.npz"] = path
    facts = AttributionFacts(
        not_time_locked=sample.not_time_locked,
        short_runs=[] if sample.not_time_locked else timing["source"][~timing["time_locked"]].tolist(),
        dev_atlas="network_overlap" in sample.regions,
        top_regions=tables_of.TOP_REGIONS,
        top_cells=tables_of.TOP_CELLS,
    )
    maps = _maps(tables["regions"], atlas, sample.cohort.target) if atlas else {}
    return Explanation(tables=tables, maps=maps, files=by_run, facts=(facts,), attributions=summaries[0])
