"""Where a task's series come from: our own extraction, which is brought up to date, or another app."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bids_dpn.atlas.regions import BRAINNETOME, atlas_name, is_brainnetome, is_file
from bids_dpn.errors import CannotWriteError, DataError, MissingInputError, NothingSelectedError, UsageError, listing
from bids_dpn.execution.executor import Executor
from bids_dpn.formats import SERIES
from bids_dpn.io.dataset import Dataset
from bids_dpn.io.files import digest, read_stored, write_files
from bids_dpn.io.names import Name, filters_from, one_per_run
from bids_dpn.options.config import Config
from bids_dpn.options.groups import Cleaning, validated
from bids_dpn.series.bold import BoldRun, find_bold, nothing_selected
from bids_dpn.series.reading import atlas_of, find_series
from bids_dpn.series.stored import atlas_images
from bids_dpn.workflows.extraction import Job
from bids_dpn.workflows.participant import extract_all, plan

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """One task's runs: images with their `jobs`, or ready-made series under `root` with none.

    `atlas` is as --atlas takes it.
    """

    task: str
    names: list[Name]
    jobs: list[Job]
    root: Path
    atlas_name: str
    atlas: str | None

    @property
    def sessions(self) -> dict[str, set[str]]:
        """The sessions of each participant's runs."""
        sessions = defaultdict(set)
        for name in self.names:
            sessions[f"sub-{name['subject']}"].add(name["session"])
        return dict(sessions)


def check_alike(settings: Iterable[tuple[str, dict[str, Any]]]) -> None:
    """Stop unless all (run, settings) pairs have the same settings."""
    kinds = {digest(values): (run, values) for run, values in settings}
    if len(kinds) > 1:
        (run_a, a), (run_b, b), *_ = kinds.values()
        differences = [
            f"{key} is {a.get(key)} for {run_a} and {b.get(key)} for {run_b}"
            for key in a | b
            if a.get(key) != b.get(key)
        ]
        raise DataError(
            f"The series were made with different settings: {listing(differences, 3)}. "
            "Run the participant level again for everyone, with one set."
        )


def _one_atlas(names: list[Name], root: Path, choice: str | None) -> str:
    present = sorted(set(map(atlas_of, names)))
    wanted = atlas_name(Path(choice)) if choice and is_file(choice) else choice
    matching = [name for name in present if wanted is None or name.casefold() == wanted.casefold()]
    if len(matching) == 1 or (is_file(choice) and len(present) == 1):
        return (matching or present)[0]
    raise UsageError(f"{root} has series of the atlases {listing(present)}. Choose one with --atlas.")


def _ready_made(task: str, names: list[Name], root: Path, config: Config) -> Source:
    atlas = _one_atlas(names, root, config.atlas)
    names = [name for name in names if atlas_of(name) == atlas]
    for entity in ("desc", "scale", "nroi"):
        if len(kinds := sorted({name[entity] for name in names})) > 1:
            raise UsageError(
                f"{root} has series made in different ways ({entity}: {listing(kind or 'none' for kind in kinds)}), "
                "which cannot be mixed. "
                f'Choose one with a --bids-filter-file that holds {{"bold": {{"{entity}": "{kinds[-1]}"}}}}.'
            )
    if config.given(Cleaning):
        log.warning(
            "These series are ready-made and are not cleaned again, so %s have no effect.",
            listing(config.given(Cleaning)),
        )
    return Source(task, one_per_run(names), [], root, atlas, config.atlas if is_file(config.atlas) else None)


def _from_images(task: str, runs: list[BoldRun], dataset: Dataset, config: Config) -> Source:
    """Plan extraction with the atlas and settings of the series that exist, except where options say otherwise."""
    sources = {run.name.source for run in runs}
    existing = [
        name
        for name in find_series(dataset.output, {"subject": list({run.name["subject"] for run in runs})})
        if name.source in sources
    ]
    atlas = config.atlas
    if existing and not is_file(atlas) and not (atlas and is_brainnetome(atlas)):
        name = _one_atlas(existing, dataset.output, atlas)
        atlas = name if name == BRAINNETOME else str(next(iter(atlas_images(dataset.output, name)), name))
    label = BRAINNETOME if is_brainnetome(atlas) else atlas_name(Path(str(atlas)))
    sidecars = [
        (name, name.path.with_suffix(".json"))
        for name in one_per_run(name for name in existing if atlas_of(name) == label)
    ]
    records = {name.source: read_stored(path, SERIES) for name, path in sidecars if path.exists()}
    stored = [(source, record.get("Settings", {}) | config.given(Cleaning)) for source, record in records.items()]
    check_alike(stored)
    settings = validated(Cleaning, stored[0][1] if stored else config.given(Cleaning))
    jobs = []
    for versions in plan(dataset, runs, atlas, settings, config.repetition_time):
        job = next((job for job in versions if job.was_attempted()), versions[0]) if len(versions) > 1 else versions[0]
        jobs.append(
            replace(job, fallback_tr=job.fallback_tr or records.get(job.run.name.source, {}).get("RepetitionTime"))
        )
    return Source(task, [job.run.name for job in jobs], jobs, dataset.output, label, atlas)


def find_sources(dataset: Dataset, config: Config) -> list[Source]:
    """Return a source for each task asked for, or for the only one."""
    filters = filters_from(config)
    runs, root = find_bold(dataset.root, filters), dataset.root
    names = [run.name for run in runs] or find_series(root, filters)
    if not names and not find_bold(root, {}):  # the images may have been removed after extraction
        names, root = find_series(dataset.output, filters), dataset.output
    if not names:
        raise nothing_selected(dataset.root, filters)
    tasks = sorted({name["task"] for name in names})
    if len(tasks) > 1 and "task" not in filters:
        raise UsageError(
            f"{root} has the tasks {listing(tasks, 30)}. Choose one with --task-id, or several for an analysis each "
            "and a comparison."
        )
    if absent := {task.removeprefix("task-") for task in config.task_id} - set(tasks):
        raise NothingSelectedError(f"{root} has no selected run of task {listing(sorted(absent))}. Check --task-id.")
    if runs:
        return [
            _from_images(task, [run for run in runs if run.name["task"] == task], dataset, config) for task in tasks
        ]
    return [_ready_made(task, [name for name in names if name["task"] == task], root, config) for task in tasks]


def bring_up_to_date(source: Source, needed: Collection[str], executor: Executor) -> dict[str, dict[str, Any]]:
    """Extract what is missing or stale, and return each needed run's record. Stop at gaps that nothing explains."""
    jobs = [job for job in source.jobs if f"sub-{job.run.name['subject']}" in needed]
    # The marker lets an interrupted group level go on.
    marker = source.jobs[0].dataset.work / f"extracting_task-{source.task}_atlas-{source.atlas_name}"
    attempted = any(job.files.record() for job in source.jobs)
    if (
        attempted
        and not marker.exists()
        and (gaps := [job for job in jobs if job.in_atlas_space and not job.files.record()])
    ):
        labels = list(dict.fromkeys(f"sub-{job.run.name['subject']}" for job in gaps))
        raise MissingInputError(
            f"{source.root} has series for some runs, but none and no recorded reason for {len(gaps)} runs of "
            f"{listing(labels, 40)}. "
            "Finish the participant level, or choose who is analysed with --participant-label."
        )
    records = {job.run.name.source: job.current() for job in jobs}
    if todo := [job for job in (jobs if attempted else source.jobs) if not records.get(job.run.name.source)]:
        log.info(
            "Running the participant level first: %d runs have %s.",
            len(todo),
            "changed inputs or settings" if attempted else "no series yet",
        )
        write_files({marker: ""})
        fresh = extract_all(todo, executor)
        if unwritten := [record["Reason"] for record in fresh if record.get("ExitCode") == CannotWriteError.exit_code]:
            raise CannotWriteError(unwritten[0])
        records |= {job.run.name.source: record for job, record in zip(todo, fresh, strict=True)}
        marker.unlink(missing_ok=True)
    return records
