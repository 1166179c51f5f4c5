"""The steps that explain held-out predictions."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.atlas.networks import in_mni152
from bids_dpn.attribution import regions as summaries
from bids_dpn.attribution.held_out import Explainers, explain_cohort
from bids_dpn.cohort.timing import FULL_LENGTH
from bids_dpn.io.files import write_files
from bids_dpn.io.names import Name
from bids_dpn.options.config import Config
from bids_dpn.series.events import why_not_time_locked
from bids_dpn.types import Array
from bids_dpn.workflows.inference import relate_to_behavior, say_where
from bids_dpn.workflows.study import Study
from bids_dpn.workflows.timeline import say_when

log = logging.getLogger(__name__)

UNLABELLED = "unlabelled"


def why_unlocked(config: Config, names: Sequence[Name], roots: tuple[Path, ...]) -> str:
    """Return '' if the runs count as time-locked, and otherwise the reason."""
    if config.time_locked:
        return "" if config.time_locked == "yes" else "--time-locked no was given"
    return why_not_time_locked(names, roots)


def _run_table(study: Study, explainers: Explainers, *, time_locked: bool) -> pd.DataFrame:
    """Describe the cohort's runs as the summaries need them. People who share their models share a fold."""
    cohort, runs = study.sample.cohort, study.sample.used_runs
    folds = {models: str(number) for number, models in enumerate(dict.fromkeys(explainers))}
    runs = runs.assign(
        group=runs["participant_id"].map(study.people["group"]).astype(object).fillna(UNLABELLED),
        fold=[folds[explainers[owner]] for owner in cohort.owners],
        length=cohort.lengths,
        weight=cohort.run_weights,
    )
    usual = summaries.usual_lengths(runs)
    return runs.assign(
        usual=usual, time_locked=time_locked & ~runs["timing_lost"] & (runs["length"] >= FULL_LENGTH * usual)
    )


def opened(paths: Sequence[Path]) -> Iterator[Mapping[str, Array]]:
    """Yield each run's explanation, one open at a time."""
    for path in paths:
        with np.load(path) as arrays:
            yield arrays


def _write_maps(study: Study, table: pd.DataFrame) -> None:
    if not (atlas := study.loaded.atlas):
        return
    sides = {study.question.positive: "positive", study.question.negative: "negative"}
    write_files(
        {study.results.path("dseg.nii.gz", "maps"): atlas.painted(atlas.regions["index"].to_numpy("i4")).to_bytes()}
    )
    for (path, group), part in table.groupby(["path", "group"]):
        name = f"path-{path}_group-{sides.get(group, UNLABELLED)}_attribution.nii.gz"
        write_files({study.results.path(name, "maps"): atlas.painted(part["attribution"].to_numpy("f4")).to_bytes()})
    study.summary.update(Space=atlas.space, InMNI152=in_mni152(atlas))


def _summarise(study: Study, found: summaries.Collected, table: pd.DataFrame) -> None:
    results, regions = study.results, study.loaded.regions
    results.write("regions", table)
    results.write("completeness", found.completeness)
    if "network" in regions:
        results.write("networks", summaries.grouped_table(table, ["network", "system"]))
        results.write("systems", summaries.grouped_table(table, ["system"]))
    for suffix, connections in summaries.connection_tables(found.connections, regions).items():
        results.write(suffix, connections)
    _write_maps(study, table)


def explain(study: Study, repeats: Sequence[Explainers]) -> summaries.Collected:
    """Write each run's attribution, its summaries and their tests. Repeats after the first only serve for stability."""
    used = set(study.sample.used_runs["source"])
    reason = why_unlocked(study.config, [name for name in study.source.names if name.source in used], study.roots)
    tables = [_run_table(study, explainers, time_locked=not reason) for explainers in repeats]
    files = [explain_cohort(study.engine, explainers, study.config.ig_steps) for explainers in repeats]
    collected = [summaries.collect(opened(paths), runs) for paths, runs in zip(files, tables, strict=True)]
    found, runs = collected[0], tables[0]
    for source, path in zip(runs["source"], files[0], strict=True):
        study.results.adopt(path, f"attribution/{source}_atlas-{study.source.atlas_name}_attribution.npz")
    ranked = summaries.region_table(found, runs, study.loaded.regions)
    _summarise(study, found, ranked.assign(stability=summaries.stability(zip(collected, tables, strict=True), ranked)))
    study.summary.update(
        NotTimeLocked=reason or ("" if runs["time_locked"].any() else "every run lost volumes at unknown times"),
        ShortRuns=[] if reason else runs["source"][~runs["time_locked"]].tolist(),
        DevAtlas="network_overlap" in study.loaded.regions,
    )
    if unlocked := study.summary["NotTimeLocked"]:
        log.info("Analyses over time are skipped: %s.", unlocked)
    in_events = pd.DataFrame() if unlocked else say_when(study, found, runs)
    say_where(study, found, runs)
    if study.config.behavior:
        relate_to_behavior(study, found, runs, ranked, in_events)
    return found
