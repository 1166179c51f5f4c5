"""From a plan to its sample: extract what is missing, read the series, and decide who is included."""

import logging
from dataclasses import dataclass, replace

import pandas as pd

from bids_dpn.cohort.assembly import Sample, assemble, with_placement
from bids_dpn.cohort.copies import find_copies, with_copies_as_families
from bids_dpn.cohort.exclusions import left_out, run_table, screen
from bids_dpn.cohort.matched_sample import with_matching
from bids_dpn.cohort.resampling import commonest
from bids_dpn.errors import CannotWriteError, DataError, MissingInputError, listing
from bids_dpn.execution.executor import Executor
from bids_dpn.io.dataset import Dataset
from bids_dpn.io.files import write_files
from bids_dpn.options import groups
from bids_dpn.options.config import Config
from bids_dpn.series.batch import preview_all, report_failures
from bids_dpn.series.job import Job
from bids_dpn.series.loading import Loaded, load
from bids_dpn.series.outcome import Failed, RunOutcome
from bids_dpn.series.sources import Source
from bids_dpn.workflows.participant import extract_with_pages
from bids_dpn.workflows.planning import Plan, check_groups

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Screened:
    """Everyone and every run, each with `included` and `reason`. `tr` is the repetition time, if already settled."""

    loaded: Loaded
    people: pd.DataFrame
    runs: pd.DataFrame
    copies: list[list[str]]
    tr: float | None
    exit_code: int
    balance: pd.DataFrame | None


def _check_no_gaps(source: Source, jobs: list[Job]) -> None:
    """Stop if the participant level ran for some runs, and left no word of others."""
    gaps = [job for job in jobs if job.in_atlas_space and not job.files.record()]
    if gaps:
        people = dict.fromkeys(job.participant for job in gaps)
        raise MissingInputError(
            f"{source.root} has series for some runs, but none and no recorded reason for {len(gaps)} runs of "
            f"{listing(people, 40)}. Finish the participant level, or choose who is analysed with --participant-label."
        )


def _extract(source: Source, stale: list[Job], limits: groups.Cohort, executor: Executor) -> dict[str, RunOutcome]:
    """Extract the `stale` runs. If the participant level has not run at all, run it for everyone."""
    # The marker tells gaps that an interrupted group level left from those of an unfinished participant level.
    marker = stale[0].dataset.work / f"extracting_task-{source.task}_atlas-{source.atlas_name}"
    if not any(job.files.record() for job in source.jobs):
        stale, cause = source.jobs, "no series yet"
    else:
        cause = "changed inputs or settings"
        if not marker.exists():
            _check_no_gaps(source, stale)
    log.info("Running the participant level first: %d runs have %s.", len(stale), cause)
    write_files({marker: ""})
    outcomes = extract_with_pages(stale, limits, executor)
    for outcome in outcomes:
        if isinstance(outcome, Failed) and outcome.unwritable:
            raise CannotWriteError(outcome.message)
    marker.unlink(missing_ok=True)
    return {job.run.name.source: outcome for job, outcome in zip(stale, outcomes, strict=True)}


def _extraction_outcomes(source: Source, people: pd.Index, config: Config, executor: Executor) -> dict[str, RunOutcome]:
    """Return the outcome of each image of these people, extracting or previewing those that are not up to date."""
    outcomes, stale = {}, []
    for job in source.jobs:
        if job.participant not in people:
            continue
        if outcome := job.current():
            outcomes[job.run.name.source] = outcome
        else:
            stale.append(job)
    if not stale:
        return outcomes
    if config.dry_run:
        sources = [job.run.name.source for job in stale]
        return outcomes | dict(zip(sources, preview_all(stale, executor), strict=True))
    return outcomes | _extract(source, stale, config.only(groups.Cohort), executor)


def _load(plan: Plan, config: Config, executor: Executor) -> Loaded:
    people = plan.question.qualifying
    extracted = _extraction_outcomes(plan.source, people.index, config, executor)
    listed = people["repetition_time"].items()
    fallback_trs = {person: tr if 0 < tr <= groups.LONGEST_TR else config.repetition_time for person, tr in listed}
    try:
        return load(plan.source, extracted, fallback_trs, executor, anatomy=not config.dry_run)
    except MissingInputError as error:
        if config.explained_steps or config.dry_run:
            raise
        log.warning("%s For now, the findings will have no brain maps, and perhaps no networks.", error)
        return load(plan.source, extracted, fallback_trs, executor, anatomy=False)


def screen_plan(plan: Plan, config: Config, executor: Executor) -> Screened:
    """Load the series, and decide who is included."""
    question, trained, tr = plan.question, plan.trained, None
    loaded = _load(plan, config, executor)
    exit_code = report_failures(loaded.outcomes.values())
    if trained:
        loaded, tr = trained.in_model_order(loaded), trained.study.repetition_time
        scorable = trained.may_score(question.qualifying, loaded).any(axis=1)
        question = question.excluding(scorable.index[~scorable], "trained on: every saved model saw them or a relative")
    runs = with_placement(run_table(loaded), plan.alignment)
    if plan.segment and runs["repetition_time"].count():
        tr = tr or commonest(runs["repetition_time"])
        runs = plan.segment.screened(runs, tr)
    limits, balance = config.only(groups.Cohort), None
    people, screened_runs = screen(question.people, runs, limits)
    if config.match:
        question, balance = with_matching(question, people)
        people, screened_runs = screen(question.people, runs, limits)
    runs = screened_runs
    if question.target.is_number:
        people["group"] = question.target.level_of(people["label"].where(people["included"]).to_numpy())
    copies = find_copies(runs[runs["included"]], loaded.signals)
    people = with_copies_as_families(people, runs, copies)
    log.info("Included %d of %d participants. %s", people["included"].sum(), len(people), left_out(people))
    if not trained:
        check_groups(question, people, config)
    elif not people["included"].any():
        raise DataError(f"Nobody is left to score. {left_out(people)} Choose another cohort, or see --skip-qc.")
    return Screened(loaded, people, runs, copies, tr, exit_code, balance)


def sample_of(plan: Plan, screened: Screened, dataset: Dataset) -> Sample:
    """Put the included runs on one time axis."""
    people, runs, loaded = screened.people, screened.runs, screened.loaded
    sample = assemble(plan.question, people, runs, loaded, plan.alignment, dataset.work, screened.tr, plan.segment)
    return replace(sample, copies=screened.copies, balance=screened.balance)
