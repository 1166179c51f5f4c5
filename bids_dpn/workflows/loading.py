"""Reading a task's series, with their columns matched to the atlas."""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.atlas.networks import with_networks
from bids_dpn.atlas.regions import BRAINNETOME, Atlas, brainnetome_regions, is_file, load_atlas
from bids_dpn.cohort.alignment import column_matcher, regions_of
from bids_dpn.cohort.question import Question
from bids_dpn.cohort.runs import record_row
from bids_dpn.errors import AppError, DataError
from bids_dpn.execution.executor import Executor
from bids_dpn.io.names import MNI_SPACES, Name
from bids_dpn.options.config import Config
from bids_dpn.series.confounds import FD
from bids_dpn.series.reading import Series, read_series
from bids_dpn.series.stored import atlas_images
from bids_dpn.types import Array
from bids_dpn.workflows.extraction import failed
from bids_dpn.workflows.participant import exit_code, preview_all
from bids_dpn.workflows.sources import Source, bring_up_to_date, check_alike

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    """A task's runs. `cleaning` and `atlas_keys` (by space) are known for our own series only."""

    runs: pd.DataFrame
    series: dict[str, Array]
    regions: pd.DataFrame
    atlas: Atlas | None
    cleaning: dict[str, Any] | None
    atlas_keys: dict[str, str]
    displacement: dict[str, Array]
    exit_code: int


def _read(task: tuple[Name, Path]) -> Series | dict[str, Any]:
    try:
        return read_series(*task)
    except AppError as error:
        return failed(error)


def _atlas(source: Source, widest: Name | None, config: Config) -> tuple[Atlas | None, pd.DataFrame | None]:
    """Return the atlas and its regions, where they can be had.

    Only attribution needs Brainnetome's image, or networks.
    """
    space = Counter(name["space"] for name in source.names).most_common(1)[0][0]
    explained = not (config.skip_attribution or config.dry_run)
    if source.atlas_name == BRAINNETOME and not is_file(source.atlas):
        atlas = load_atlas(None, space if space in MNI_SPACES else MNI_SPACES[0]) if explained else None
        return atlas, brainnetome_regions()
    images = atlas_images(source.root, source.atlas_name)
    images.sort(
        key=lambda path: (
            f"-{space}_" not in path.name,
            widest is not None and f"sub-{widest['subject']}_" not in path.name,
        )
    )
    if not (choice := source.atlas or next(iter(images), None)):
        log.warning(
            "No label image of atlas %s was found, so there will be no brain maps or networks. Give one with --atlas.",
            source.atlas_name,
        )
        return None, None
    atlas = load_atlas(choice)
    if not atlas.space and source.jobs:
        atlas = replace(atlas, space=space)
    return atlas, with_networks(atlas) if explained else atlas.regions


def _repetition_time(name: Name, record: dict[str, Any], question: Question, config: Config) -> float:
    listed = question.people.loc[f"sub-{name['subject']}", "repetition_time"]
    if (
        tr := record["RepetitionTime"]
        or (listed if 0 < listed <= 30 else None)
        or config.repetition_time
        or record.get("SiteRepetitionTime")
    ):
        return float(tr)
    raise DataError(
        f"{name.path} has no JSON that gives its RepetitionTime. "
        "Add one, or a repetition_time column to the table, or give --repetition-time."
    )


def _previewed(source: Source, needed: Collection[str], executor: Executor) -> dict[str, dict[str, Any]]:
    jobs = [job for job in source.jobs if f"sub-{job.run.name['subject']}" in needed]
    records = {job.run.name.source: job.files.record() and job.current() for job in jobs}
    todo = [job for job in jobs if not records[job.run.name.source]]
    return records | dict(
        zip((job.run.name.source for job in todo), preview_all(todo, executor) if todo else [], strict=True)
    )


def load(source: Source, question: Question, config: Config, executor: Executor) -> Loaded:
    """Read the series of everyone who qualifies, extracting them first if need be.

    A run that cannot be read gets a reason.
    """
    needed = set(question.people.index[question.people["reason"] == ""])
    records: dict[str, dict[str, Any]] = {}
    names = [name for name in source.names if f"sub-{name['subject']}" in needed]
    if source.jobs:
        atlas, regions = _atlas(source, None, config)
        records = (_previewed if config.dry_run else bring_up_to_date)(source, needed, executor)
        written = {
            job.run.name.source: job.files.series
            for job in source.jobs
            if "InputKey" in records.get(job.run.name.source, {})
        }
        names = [
            Name.of(written[name.source])
            for name in names
            if name.source in written and "Reason" not in records[name.source]
        ]
    outcomes = executor.map(_read, [(name, source.root) for name in names], "Reading series")
    read = {
        name.source: (name, found) for name, found in zip(names, outcomes, strict=True) if isinstance(found, Series)
    }
    records |= {name.source: found for name, found in zip(names, outcomes, strict=True) if isinstance(found, dict)}
    outcomes.clear()  # so that each run is freed once it is aligned
    if not source.jobs:
        if not read and records:
            raise DataError(f"None of the {len(records)} series can be read. {next(iter(records.values()))['Reason']}")
        atlas, regions = _atlas(source, max(read.values(), key=lambda pair: len(pair[1].columns))[0], config)
    if regions is None:
        regions = regions_of([found.columns for _, found in read.values()], source.atlas_name)
    match, series = column_matcher(regions), {}
    for key in list(read):
        name, found = read.pop(key)
        try:
            aligned = np.full((len(found.values), len(regions)), np.nan, "f4")
            aligned[:, match(found.columns, name.path)] = found.values
            records[key] = found.record | {"RepetitionTime": _repetition_time(name, found.record, question, config)}
            series[key] = aligned
        except DataError as error:
            records[key] = failed(error)
    if any("SiteRepetitionTime" in records[key] for key in series):
        log.info("Repetition times that no option or column gives are those published for each ABIDE I site.")
    return _loaded(source, records, series, regions, atlas)


def _loaded(
    source: Source,
    records: dict[str, dict[str, Any]],
    series: dict[str, Array],
    regions: pd.DataFrame,
    atlas: Atlas | None,
) -> Loaded:
    runs = pd.DataFrame([record_row(name, records.get(name.source, {})) for name in source.names])
    if series:
        missing = pd.DataFrame({key: np.isnan(values[0]) for key, values in series.items()})
        # A region that no run has, such as one outside the field of view, is nobody's fault.
        somewhere = ~missing.all(axis=1)
        runs["missing_regions"] = runs["source"].map(missing[somewhere].mean().fillna(1))
    check_alike((key, records[key].get("Settings", {})) for key in series)
    spaces = dict(zip(runs["source"], runs["space"], strict=True))
    keys = {key: records[key]["AtlasKey"] for key in series if "AtlasKey" in records[key]}
    for space in set(spaces.values()):
        check_alike((key, {"the atlas": value}) for key, value in keys.items() if spaces[key] == space)
    cleaning = next((records[key].get("Settings") for key in series), None)
    return Loaded(
        runs,
        series,
        regions,
        atlas,
        cleaning,
        {spaces[key]: value for key, value in keys.items()},
        {key: records[key][FD] for key in series if FD in records[key]},
        exit_code(list(records.values())),
    )
