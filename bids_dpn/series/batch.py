"""Extracting many runs: choosing each one's version, and running or previewing the jobs."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from bids_dpn.atlas import templateflow
from bids_dpn.atlas.lookup import name_of
from bids_dpn.atlas.meshes import DENSITIES
from bids_dpn.atlas.regions import BRAINNETOME, brainnetome_regions, is_brainnetome, is_file, load_atlas
from bids_dpn.atlas.surface import SurfaceParcellation
from bids_dpn.errors import UsageError, listing
from bids_dpn.execution.executor import Executor
from bids_dpn.io.dataset import Dataset
from bids_dpn.io.names import ANY, MNI_SPACES, SURFACE_SPACE, Filters, Name, preference
from bids_dpn.options.groups import Cleaning
from bids_dpn.series.bold import BoldRun
from bids_dpn.series.extraction import for_surface
from bids_dpn.series.finding import atlas_images
from bids_dpn.series.job import Job
from bids_dpn.series.kept_atlas import keep_atlas, output_label
from bids_dpn.series.outcome import Excluded, Failed, RunOutcome, Series

log = logging.getLogger(__name__)

BYTES_PER_SECOND = 400e6  # of inflated image, on one core
BYTES_PER_VALUE = 12  # of a series, with its pictures


def _default_spaces(runs: list[BoldRun], *, surface: bool) -> Filters:
    """Choose between volumes and the surface for all runs together, since their series cannot be mixed."""
    present = {run.name["space"] for run in runs}
    if SURFACE_SPACE in present and (surface or present.isdisjoint(MNI_SPACES)):
        return {"space": [SURFACE_SPACE]}
    return {"space": list(MNI_SPACES)}


def _templateflow_space(atlas: str, runs: list[BoldRun]) -> str:
    """Return the atlas's space that most acquisitions have."""
    offered = templateflow.spaces(atlas)
    counts = Counter(space for space, _ in {(run.name["space"], run.name.source) for run in runs})
    if not any(counts[space] for space in offered):
        raise UsageError(
            f"TemplateFlow has {atlas} in {listing(offered)}, and the runs are in: "
            f"{listing(sorted(space or 'native' for space in counts))}. Give --atlas a label image in one of those."
        )
    return max(offered, key=lambda space: counts[space])


def _only_space(atlas: str, runs: list[BoldRun]) -> str:
    spaces = sorted({run.name["space"] for run in runs} - {"", "T1w", "anat", SURFACE_SPACE})
    if len(spaces) != 1:
        raise UsageError(
            f"The name of {atlas} does not say which space it is in, and the volumes are in: {listing(spaces)}. "
            "Say which with --space. Surface runs need a dlabel file."
        )
    log.warning(
        "Taking %s to be in %s, the only template space selected. An atlas in another space would mislabel voxels.",
        atlas,
        spaces[0],
    )
    return str(spaces[0])


def _atlas_spaces(atlas: str | None, runs: list[BoldRun], *, surface: bool) -> Filters:
    """Return the spaces in which the atlas may be applied."""
    if atlas is None or is_brainnetome(atlas):
        return _default_spaces(runs, surface=surface)
    if not is_file(atlas):
        return {"space": [_templateflow_space(atlas, runs)]}
    loaded = load_atlas(atlas)
    if isinstance(loaded, SurfaceParcellation):
        mesh = max(loaded.greyordinates.meshes.values(), default=0)
        return {"space": [loaded.space], "den": [DENSITIES.get(mesh, ANY)]}
    if loaded.space == SURFACE_SPACE:
        raise UsageError(f"{atlas} is a volume, but its name says {SURFACE_SPACE}. Surface runs need a dlabel file.")
    if cohort := name_of(Path(atlas))["cohort"]:
        return {"space": [loaded.space or _only_space(atlas, runs)], "cohort": [cohort]}
    return {"space": [loaded.space or _only_space(atlas, runs)]}


def jobs_by_acquisition(
    dataset: Dataset,
    runs: list[BoldRun],
    atlas: str | None,
    settings: Cleaning,
    fallback_tr: float | None,
    *,
    surface: bool = False,
) -> list[list[Job]]:
    """Return, for each acquisition, a job for each of its versions, the best first.

    With `surface`, the default atlas is applied to surface runs even where there are volumes.
    """
    spaces = _atlas_spaces(atlas, runs, surface=surface)
    if spaces["space"] == [SURFACE_SPACE]:
        settings = for_surface(settings)
    absolute = str(Path(atlas).absolute()) if atlas and is_file(atlas) else atlas  # workers start elsewhere
    label = output_label(dataset.output, atlas)
    versions = defaultdict(list)
    for run in sorted(runs, key=lambda run: (not run.name.passes(spaces), preference(run.name))):
        job = Job(dataset, run, absolute, settings, fallback_tr, run.name.passes(spaces), label)
        versions[run.name.source].append(job)
    return [versions[source] for source in sorted(versions)]


def _grid(name: Name) -> str:
    entities = [f"{key}-{name[key]}" for key in ("space", "cohort", "res", "den") if name[key]]
    return " ".join(entities) or "native space"


def _announce(jobs: list[Job]) -> None:
    names = [job.run.name for job in jobs]
    people = {name.participant for name in names}
    tasks = sorted({name["task"] for name in names})
    grids = [f"{grid} ({count} runs)" for grid, count in Counter(map(_grid, names)).items()]
    log.info("Found %d runs of %d participants; tasks: %s.", len(jobs), len(people), listing(tasks))
    log.info("Using atlas %s on %s.", jobs[0].files.atlas, listing(grids))
    for name in names:
        log.debug("  %s", name.path.name)


@cache
def _brainnetome_names() -> list[str]:
    return brainnetome_regions()["name"].tolist()


def _check_namesake(job: Job) -> None:
    """Stop if the default atlas would overwrite the series of a user's atlas that has the same name."""
    series = job.files.series
    if not is_brainnetome(job.atlas) or not series.exists():
        return
    kept = atlas_images(job.dataset.output, BRAINNETOME, surface=job.run.name.on_surface)
    with series.open(encoding="utf-8") as file:
        header = file.readline().split()
    if kept or (header and header != _brainnetome_names()):
        raise UsageError(
            f"{series} was made with an atlas of your own that is also called {BRAINNETOME}, and the default atlas "
            "would overwrite it. Give that atlas with --atlas, or choose another output folder."
        )


def execute_all(jobs: list[Job], executor: Executor) -> list[RunOutcome]:
    """Run the jobs, and keep their atlas beside the series."""
    for job in jobs:
        _check_namesake(job)
    _announce(jobs)
    by_space = {job.run.name["space"]: job for job in jobs if job.in_atlas_space}
    for space, job in by_space.items():
        atlas = job.parcellation()
        if not is_brainnetome(job.atlas):
            keep_atlas(job.dataset.output, replace(atlas, name=job.files.atlas), space, Path(str(job.atlas)))
    outcomes = executor.map(Job.execute, jobs, "Extracting runs")
    for job, outcome in zip(jobs, outcomes, strict=True):
        if isinstance(outcome, Excluded):
            log.warning("%s is excluded: %s.", job.run.name.source, outcome.reason)
    return outcomes


def preview_all(jobs: list[Job], executor: Executor) -> list[RunOutcome]:
    """Say what extraction would take, and return the outcomes that it is expected to have."""
    _announce(jobs)
    previews = executor.map(Job.preview, jobs, "Reading headers and confounds")
    outcomes = [outcome for outcome, _ in previews]
    job = max(jobs, key=lambda job: job.in_atlas_space)
    regions = brainnetome_regions() if is_brainnetome(job.atlas) else job.parcellation().regions
    volumes = sum(outcome.measures.volumes for outcome in outcomes if isinstance(outcome, Series))
    minutes = sum(size for _, size in previews) / BYTES_PER_SECOND / 60 / min(executor.workers, len(jobs))
    megabytes = volumes * len(regions) * BYTES_PER_VALUE / 1e6
    print(
        f"Extraction of {len(jobs)} runs: expect about {max(minutes, 0.1):.1f} min and {max(megabytes, 1):.0f} "
        "MB of disk space."
    )
    return outcomes


def report_failures(outcomes: Iterable[RunOutcome]) -> int:
    """Say why runs failed, and return the gravest of their exit codes."""
    failures = [outcome for outcome in outcomes if isinstance(outcome, Failed)]
    for failure in failures:
        log.error("Error: %s", failure.message)
    return max((failure.exit_code for failure in failures), default=0)
