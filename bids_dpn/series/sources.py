"""Where a task's series come from: our own extraction, which is brought up to date, or another app."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bids_dpn.atlas import templateflow
from bids_dpn.atlas.regions import BRAINNETOME, atlas_labels, is_brainnetome, is_file
from bids_dpn.errors import DataError, NothingSelectedError, UsageError, listing
from bids_dpn.io.cifti import is_cifti
from bids_dpn.io.dataset import Dataset
from bids_dpn.io.files import digest
from bids_dpn.io.names import ANY, Filters, Name, filters_from, one_per_run
from bids_dpn.options.groups import Cleaning, Extraction, Selection, validated
from bids_dpn.series.batch import jobs_by_acquisition
from bids_dpn.series.bold import BoldRun, find_bold, nothing_selected
from bids_dpn.series.finding import (
    atlas_images,
    atlas_of,
    check_each_scan_once,
    check_one_kind,
    find_series,
    one_version,
)
from bids_dpn.series.job import Job
from bids_dpn.series.kept_atlas import output_label
from bids_dpn.series.stored import read_record

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """One task's runs: images with their `jobs`, or ready-made series under `root` with none.

    `atlas` is as --atlas takes it. `inherited` has the options that were not given, but taken from existing series.
    `other_runs` are the task's runs that the selection passes over only for their number.
    """

    task: str
    names: list[Name]
    jobs: list[Job]
    root: Path
    atlas_name: str
    atlas: str | None
    inherited: dict[str, Any] = field(default_factory=dict)
    other_runs: list[Name] = field(default_factory=list)

    @property
    def spaces(self) -> dict[str, str]:
        """Each run's space, by source."""
        return {name.source: name["space"] for name in self.names}

    @property
    def sessions(self) -> dict[str, set[str]]:
        """The sessions of each participant's runs."""
        sessions = defaultdict(set)
        for name in self.names:
            sessions[name.participant].add(name["session"])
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


def _gives_an_image(choice: str | None, names: list[Name]) -> bool:
    """Tell whether --atlas is a file or an atlas of TemplateFlow, rather than the name that some series have."""
    if choice is None or choice.casefold() in {atlas_of(name).casefold() for name in names}:
        return False
    return is_file(choice) or templateflow.spelled(choice) is not None


def _one_atlas(names: list[Name], root: Path, choice: str | None) -> str:
    present = sorted(set(map(atlas_of, names)))
    matching = present
    if choice:
        label, family = atlas_labels(choice) if _gives_an_image(choice, names) else (choice, choice)
        matching = _called(label, present) or _called(family, present)
    if len(matching) == 1 or (_gives_an_image(choice, names) and len(present) == 1):
        return (matching or present)[0]
    raise UsageError(f"{root} has series of the atlases {listing(present)}. Choose one with --atlas.")


def _called(label: str, present: list[str]) -> list[str]:
    return [name for name in present if name.casefold() == label.casefold()]


def _ready_made(task: str, names: list[Name], root: Path, options: Extraction, filters: Filters) -> Source:
    atlas = _one_atlas(names, root, options.atlas)
    with_image = _gives_an_image(options.atlas, names)
    names = one_version([name for name in names if atlas_of(name) == atlas], root, filters)
    if given := options.given(Cleaning):
        log.warning("These series are ready-made and are not cleaned again, so %s have no effect.", listing(given))
    if with_image:
        return Source(task, names, [], root, atlas, options.atlas)
    inherited = {} if is_file(atlas) else {"atlas": atlas}  # a label with a + would be taken for a path
    return Source(task, names, [], root, atlas, None, inherited)


def _atlas_to_extract(existing: list[Name], output: Path, choice: str | None) -> str | None:
    """Return the atlas as --atlas takes it: the one named, or else the one that the existing series have."""
    if not existing or is_file(choice):
        return choice
    if choice and (is_brainnetome(choice) or _gives_an_image(choice, existing)):
        label = atlas_labels(choice)[0]
    else:
        label = _one_atlas(existing, output, choice)
    theirs = [name for name in existing if atlas_of(name) == label]
    images = atlas_images(output, label, surface=_all_on_surface(theirs))
    if images and (theirs or is_brainnetome(choice)):
        return str(images[0])
    return choice or label


def _all_on_surface(names: list[Name]) -> bool:
    return bool(names) and all(name.on_surface for name in names)


def _attempted_version(versions: list[Job]) -> Job:
    """Return the version of a run that the participant level used, or else the best. Both are of one kind."""
    alike = [job for job in versions if job.run.name.on_surface == versions[0].run.name.on_surface]
    if len(alike) > 1:
        for job in alike:
            if job.was_attempted():
                return job
    return versions[0]


def _existing_series(runs: list[BoldRun], output: Path) -> list[Name]:
    """List our series of these runs, but not those of a kind, surface or volume, that is not selected."""
    sources = {run.name.source for run in runs}
    kinds = {run.name.on_surface for run in runs}
    series = find_series(output, {"subject": list({run.name["subject"] for run in runs})})
    return [name for name in series if name.source in sources and name.on_surface in kinds]


def _from_images(task: str, runs: list[BoldRun], dataset: Dataset, options: Extraction) -> Source:
    """Plan extraction with the atlas and settings of the series that exist, except where options say otherwise."""
    check_each_scan_once(one_per_run(run.name for run in runs), dataset.root)
    existing = _existing_series(runs, dataset.output)
    atlas = _atlas_to_extract(existing, dataset.output, options.atlas)
    label = output_label(dataset.output, atlas)
    existing = [name for name in existing if atlas_of(name) == label]
    if is_brainnetome(atlas):
        existing = one_per_run(existing)
        check_one_kind(existing, dataset.output)
    else:
        existing = [name for name in existing if name.on_surface == is_cifti(Path(str(atlas)))]
    surface = _all_on_surface(existing)

    sidecars = {}
    for name in one_per_run(existing):
        path = name.path.with_suffix(".json")
        if path.exists() and "Settings" in (sidecar := read_record(path)):
            sidecars[name.source] = sidecar
    given = options.given(Cleaning)
    stored = [(source, sidecar["Settings"] | given) for source, sidecar in sidecars.items()]
    check_alike(stored)
    settings = validated(Cleaning, stored[0][1] if stored else given)

    jobs = []
    inherited: dict[str, Any] = {} if is_file(options.atlas) else {"atlas": atlas or BRAINNETOME}
    for versions in jobs_by_acquisition(dataset, runs, atlas, settings, options.repetition_time, surface=surface):
        job = _attempted_version(versions)
        if job.run.name["space"] != versions[0].run.name["space"] or (job.in_atlas_space and job.run.name.on_surface):
            inherited["space"] = job.run.name["space"]
        given_tr = sidecars.get(job.run.name.source, {}).get("GivenRepetitionTime")
        if given_tr and not job.fallback_tr:
            job = replace(job, fallback_tr=given_tr)
            inherited["repetition_time"] = given_tr
        jobs.append(job)
    return Source(task, [job.run.name for job in jobs], jobs, dataset.output, label, atlas, inherited)


def _extracted_runs(output: Path, filters: Filters) -> list[Name]:
    """List our series, and the runs that have only a record of why they have none."""
    series = find_series(output, filters)
    with_series = {name.source for name in series}
    records = [Name.of(path) for path in sorted(output.glob("sub-*/log/sub-*_space-*_atlas-*.json"))]
    return series + [name for name in records if name.passes(filters) and name.source not in with_series]


def warn_of_unmatched(names: Iterable[Name], filters: Filters) -> None:
    """Name each participant, session, task and run that was asked for, and that no selected run has."""
    names = list(names)
    for entity in ("subject", "session", "task", "run"):
        present = {name[entity] for name in names}
        asked = [value for value in filters.get(entity, []) if value not in (None, ANY)]
        if entity == "run":
            present = {run or 1 for run in present}  # an only run may have no number
            asked = [int(value) for value in asked if str(value).isdigit()]
        if absent := [value for value in asked if value not in present]:
            log.warning("No selected run was found for %s %s.", entity, listing(absent))


def _selected(dataset: Dataset, filters: Filters) -> tuple[list[BoldRun], list[Name], Path]:
    """Return the selected images, the names of those or else of series, and the folder that holds them."""
    runs = find_bold(dataset.root, filters)
    # Images without fMRIPrep's confounds, such as C-PAC's, cannot be extracted.
    if not any(run.confounds for run in runs) and (series := find_series(dataset.root, filters)):
        return [], series, dataset.root
    if runs or find_bold(dataset.root, {}):
        return runs, [run.name for run in runs], dataset.root
    return [], _extracted_runs(dataset.output, filters), dataset.output  # the images were removed after extraction


def _tasks(names: list[Name], root: Path, selection: Selection, filters: Filters) -> list[str]:
    tasks = sorted({name["task"] for name in names})
    if len(tasks) > 1 and "task" not in filters:
        raise UsageError(
            f"{root} has the tasks {listing(tasks, 30)}. Choose one with --task-id, or several for an analysis each "
            "and a comparison."
        )
    if absent := {task.removeprefix("task-") for task in selection.task_id} - set(tasks):
        raise NothingSelectedError(f"{root} has no selected run of task {listing(sorted(absent))}. Check --task-id.")
    return tasks


def find_sources(dataset: Dataset, selection: Selection, options: Extraction) -> list[Source]:
    """Return a source for each task asked for, or for the only one."""
    filters = filters_from(selection, dataset.root)
    runs, names, root = _selected(dataset, filters)
    if not names:
        raise nothing_selected(dataset.root, filters)
    tasks = _tasks(names, root, selection, filters)
    warn_of_unmatched(names, filters)
    passed_over = []
    if "run" in filters:
        _, any_number, _ = _selected(dataset, {key: wanted for key, wanted in filters.items() if key != "run"})
        selected = {name.source for name in names}
        passed_over = [name for name in one_per_run(any_number) if name.source not in selected]
    sources = []
    for task in tasks:
        if runs:
            source = _from_images(task, [run for run in runs if run.name["task"] == task], dataset, options)
        else:
            source = _ready_made(task, [name for name in names if name["task"] == task], root, options, filters)
        sources.append(replace(source, other_runs=[name for name in passed_over if name["task"] == task]))
    return sources
