"""The participant level: choose one version of each run, extract it, and write each participant's quality page."""

import logging
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from bids_dpn.atlas.regions import is_brainnetome, is_file, load_atlas
from bids_dpn.cohort.runs import exclusion, record_row
from bids_dpn.errors import CannotWriteError, UsageError, listing
from bids_dpn.execution.executor import Executor, executor_for
from bids_dpn.io.dataset import Dataset, subjects
from bids_dpn.io.derivatives import describe_dataset
from bids_dpn.io.files import write_files
from bids_dpn.io.names import MNI_SPACES, Filters, Name, filters_from, preference
from bids_dpn.options.config import Config
from bids_dpn.options.groups import Cleaning, validated
from bids_dpn.report.quality import write_page
from bids_dpn.report.text.extraction import extraction_text
from bids_dpn.report.text.references import with_references
from bids_dpn.series.bold import BoldRun, find_bold, nothing_selected
from bids_dpn.series.stored import keep_atlas
from bids_dpn.workflows.extraction import Job

log = logging.getLogger(__name__)

BYTES_PER_SECOND = 400e6  # of inflated image, on one core
BYTES_PER_VALUE = 12  # of a series, with its pictures


def _atlas_spaces(atlas: str | None, runs: list[BoldRun]) -> Filters:
    """Return the spaces in which the atlas may be applied."""
    if is_brainnetome(atlas):
        return {"space": list(MNI_SPACES)}
    if space := load_atlas(atlas).space:
        cohort = Name.of(Path(f"_{Path(str(atlas)).name}"))["cohort"]
        return {"space": [space]} | ({"cohort": [cohort]} if cohort else {})
    spaces = sorted({run.name["space"] for run in runs} - {"", "T1w", "anat"})
    if len(spaces) != 1:
        raise UsageError(
            f"The name of {atlas} does not say which space it is in, and the runs are in: {listing(spaces)}. "
            "Say which with --space."
        )
    log.warning(
        "Taking %s to be in %s, the only template space selected. An atlas in another space would mislabel voxels.",
        atlas,
        spaces[0],
    )
    return {"space": spaces}


def plan(
    dataset: Dataset, runs: list[BoldRun], atlas: str | None, settings: Cleaning, fallback_tr: float | None
) -> list[list[Job]]:
    """Return, for each acquisition, a job for each of its versions, the best first."""
    spaces = _atlas_spaces(atlas, runs)
    absolute = str(Path(atlas).absolute()) if atlas and is_file(atlas) else atlas  # workers start elsewhere
    versions = defaultdict(list)
    for run in sorted(runs, key=lambda run: (not run.name.passes(spaces), preference(run.name))):
        versions[run.name.source].append(Job(dataset, run, absolute, settings, fallback_tr, run.name.passes(spaces)))
    return [versions[source] for source in sorted(versions)]


def _announce(jobs: list[Job]) -> None:
    grids = Counter(
        " ".join(f"{key}-{job.run.name[key]}" for key in ("space", "cohort", "res") if job.run.name[key])
        or "native space"
        for job in jobs
    )
    log.info(
        "Found %d runs of %d participants; tasks: %s.",
        len(jobs),
        len({job.run.name["subject"] for job in jobs}),
        listing(sorted({job.run.name["task"] for job in jobs})),
    )
    log.info(
        "Using atlas %s on %s.", jobs[0].files.atlas, listing(f"{grid} ({count} runs)" for grid, count in grids.items())
    )
    for job in jobs:
        log.debug("  %s", job.run.name.path.name)


def exit_code(records: list[dict[str, Any]]) -> int:
    """Say why runs gave no series, and return the gravest of their exit codes."""
    for record in records:
        if "Reason" in record and record["ExitCode"]:
            log.error("Error: %s", record["Reason"])
    return max((record.get("ExitCode", 0) for record in records), default=0)


def extract_all(jobs: list[Job], executor: Executor) -> list[dict[str, Any]]:
    """Run the jobs, and write the quality pages of their participants."""
    _announce(jobs)
    dataset = jobs[0].dataset
    atlases = {
        job.run.name["space"]: load_atlas(job.atlas, job.run.name["space"]) for job in jobs if job.in_atlas_space
    }
    describe_dataset(dataset.output, dataset.root)
    for space, atlas in atlases.items():
        keep_atlas(dataset.output, atlas, space)
    records = executor.map(Job.execute, jobs, "Extracting runs")
    for job, record in zip(jobs, records, strict=True):
        if record.get("ExitCode") == 0:
            log.warning("%s is excluded: %s.", job.run.name.source, record["Reason"])
    written = (
        job for job, record in zip(jobs, records, strict=True) if record.get("ExitCode") != CannotWriteError.exit_code
    )
    for subject in sorted({job.run.name["subject"] for job in written}):
        write_page(dataset.output, subject)
    return records


def preview_all(jobs: list[Job], executor: Executor) -> list[dict[str, Any]]:
    """Say what extraction would take, and return the records that it is expected to give."""
    _announce(jobs)
    records = executor.map(Job.preview, jobs, "Reading headers and confounds")
    regions = 246 if is_brainnetome(jobs[0].atlas) else len(load_atlas(jobs[0].atlas).regions)
    seconds = sum(record.get("Bytes", 0) for record in records) / BYTES_PER_SECOND / min(executor.workers, len(jobs))
    size = sum(record.get("NumberOfVolumes", 0) for record in records) * regions * BYTES_PER_VALUE
    print(
        f"Extraction of {len(jobs)} runs: expect about {max(seconds / 60, 0.1):.1f} min and {max(size / 1e6, 1):.0f} "
        "MB of disk space."
    )
    return records


def run_participant(dataset: Dataset, config: Config) -> int:
    """Run the participant level, and return the exit code."""
    filters = filters_from(config)
    if not (runs := find_bold(dataset.root, filters)):
        raise nothing_selected(dataset.root, filters)
    found = sorted({run.name["subject"] for run in runs})
    if absent := sorted(set(filters.get("subject", subjects(dataset.root))) - set(found)):
        log.warning("No selected run was found for: %s.", listing(absent))
    if config.reports_only:
        for subject in found:
            write_page(dataset.output, subject)
        return 0
    settings = validated(Cleaning, config.given(Cleaning))
    jobs = [versions[0] for versions in plan(dataset, runs, config.atlas, settings, config.repetition_time)]
    if config.dry_run:
        for job, record in zip(jobs, preview_all(jobs, Executor(config.nprocs)), strict=True):
            if reason := exclusion(record_row(job.run.name, record), config):
                print(f"Would exclude {job.run.name.source}: {reason}")
        return 0
    with executor_for(config, dataset.work) as executor:
        records = extract_all(jobs, executor)
    if not (citation := dataset.output / "logs" / "CITATION.md").exists() or not (dataset.output / "group").exists():
        write_files({citation: with_references([extraction_text(settings.model_dump(), jobs[0].files.atlas)])})
    log.info(
        "%d of %d runs have series in %s.",
        sum("Reason" not in record for record in records),
        len(records),
        dataset.output,
    )
    return exit_code(records)
