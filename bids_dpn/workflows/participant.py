"""The participant level: choose one version of each run, extract it, and write each participant's quality page."""

import logging

from bids_dpn.cohort.exclusions import quality_reason, run_row
from bids_dpn.errors import NothingSelectedError
from bids_dpn.execution.executor import Executor, executor_for
from bids_dpn.io.dataset import Dataset, subjects
from bids_dpn.io.derivatives import describe_dataset
from bids_dpn.io.files import write_files
from bids_dpn.io.names import filters_from
from bids_dpn.io.replacing import keep_if_foreign
from bids_dpn.options import groups
from bids_dpn.options.config import Config
from bids_dpn.report.quality import write_page
from bids_dpn.report.text.extraction import extraction_text
from bids_dpn.report.text.references import with_references
from bids_dpn.series.batch import execute_all, jobs_by_acquisition, preview_all, report_failures
from bids_dpn.series.bold import BoldRun, find_bold, nothing_selected
from bids_dpn.series.finding import find_series
from bids_dpn.series.job import Job
from bids_dpn.series.outcome import Failed, RunOutcome, Series
from bids_dpn.series.sources import warn_of_unmatched

log = logging.getLogger(__name__)


def extract_with_pages(jobs: list[Job], limits: groups.Cohort, executor: Executor) -> list[RunOutcome]:
    """Run the jobs, and write the quality pages of their participants."""
    dataset = jobs[0].dataset
    describe_dataset(dataset.output, dataset.root)
    outcomes = execute_all(jobs, executor)
    written = set()
    for job, outcome in zip(jobs, outcomes, strict=True):
        if not (isinstance(outcome, Failed) and outcome.unwritable):
            written.add(job.run.name["subject"])
    for subject in sorted(written):
        write_page(dataset.output, subject, limits)
    return outcomes


def _selected_runs(dataset: Dataset, selection: groups.Selection) -> list[BoldRun]:
    filters = filters_from(selection, dataset.root)
    runs = find_bold(dataset.root, filters)
    if not any(run.confounds for run in runs) and find_series(dataset.root, filters):
        raise NothingSelectedError(
            f"{dataset.root} holds region series, and no runs of fMRIPrep to extract. Run only the group level on it."
        )
    if not runs:
        raise nothing_selected(dataset.root, filters)
    warn_of_unmatched((run.name for run in runs), {"subject": subjects(dataset.root)} | filters)
    return runs


def _dry_run(jobs: list[Job], limits: groups.Cohort, executor: Executor) -> None:
    for job, outcome in zip(jobs, preview_all(jobs, executor), strict=True):
        row = run_row(job.run.name, outcome)
        if reason := row["reason"] or quality_reason(row, limits):
            print(f"Would exclude {job.run.name.source}: {reason}")


def _write_methods(dataset: Dataset, job: Job) -> None:
    """Write the methods text, unless a group analysis has written a fuller one."""
    citation = dataset.output / "logs" / "CITATION.md"
    if not citation.exists() or not (dataset.output / "group").exists():
        keep_if_foreign(citation)
        text = extraction_text(job.settings.model_dump(), job.files.atlas, surface=job.run.name.on_surface)
        write_files({citation: with_references([text])})


def run_participant(dataset: Dataset, config: Config) -> int:
    """Run the participant level, and return the exit code."""
    runs = _selected_runs(dataset, config.only(groups.Selection))
    limits = config.only(groups.Cohort)
    if config.reports_only:
        for subject in sorted({run.name["subject"] for run in runs}):
            write_page(dataset.output, subject, limits)
        return 0
    settings = config.only(groups.Cleaning)
    acquisitions = jobs_by_acquisition(dataset, runs, config.atlas, settings, config.repetition_time)
    jobs = [versions[0] for versions in acquisitions]
    if config.dry_run:
        _dry_run(jobs, limits, Executor(config.nprocs))
        return 0
    with executor_for(config.only(groups.Running), dataset.work) as executor:
        outcomes = extract_with_pages(jobs, limits, executor)
    _write_methods(dataset, max(jobs, key=lambda job: job.in_atlas_space))
    extracted = sum(isinstance(outcome, Series) for outcome in outcomes)
    log.info("%d of %d runs have series in %s.", extracted, len(outcomes), dataset.output)
    return report_failures(outcomes)
