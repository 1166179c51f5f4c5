"""Settling which analyses to run, what each asks, and who is in it."""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from bids_dpn.cohort.alignment import commonest
from bids_dpn.cohort.assembly import check_classes, left_out, screen
from bids_dpn.cohort.phenotypes import Phenotypes
from bids_dpn.cohort.question import Question, pose
from bids_dpn.cohort.segments import Segment
from bids_dpn.errors import DataError, UsageError, listing
from bids_dpn.evaluation.controls import applicable
from bids_dpn.execution.executor import Executor
from bids_dpn.io.dataset import Dataset
from bids_dpn.io.files import digest
from bids_dpn.io.names import filters_from
from bids_dpn.options.config import Config
from bids_dpn.workflows import stimulus
from bids_dpn.workflows.explanation import why_unlocked
from bids_dpn.workflows.loading import Loaded, load
from bids_dpn.workflows.sources import Source, find_sources
from bids_dpn.workflows.trained import Trained

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """An analysis whose question is settled."""

    source: Source
    question: Question
    folder: Path
    trained: Trained | None
    segment: Segment | None = None
    film: stimulus.Inputs | None = None


def default_name(task: str, atlas: str, question: Question, config: Config, trained: Trained | None) -> str:
    """Name an analysis by its question.

    A selection, or text that a file name cannot hold, is told apart by a short key.
    """
    words = [question.target, question.positive, "vs", question.negative]
    selection = {key: sorted(map(str, wanted)) for key, wanted in filters_from(config).items() if key != "task"}
    others = {
        "include": sorted(config.include),
        "folds": config.fold_column,
        "models": trained and [model.key() for model in trained.models],
    }
    distinct = selection | {key: value for key, value in others.items() if value}
    if not all(re.fullmatch(r"[a-zA-Z0-9_]{1,24}", word) for word in words):
        distinct["words"] = words
    asked = "-".join(re.sub("[^a-zA-Z0-9]", "", word)[:24] for word in words)
    return f"task-{task}_atlas-{atlas}_{asked}_{'transfer' if trained else config.model}" + (
        f"_{digest(distinct)[:6]}" if distinct else ""
    )


def _plan(dataset: Dataset, source: Source, config: Config, trained: Trained | None, *, several: bool) -> Plan:
    """Settle the question, and check all that can fail before the long work."""
    tables = Phenotypes.read(dataset.roots, config.participants_file, config.phenotype_file, source.sessions)
    with_runs = list(source.sessions)
    question = trained.question(tables, config, with_runs) if trained else pose(tables, config, with_runs)
    people = question.people.copy()
    if asked := filters_from(config).get("subject"):
        people.loc[~people.index.isin([f"sub-{label}" for label in asked]), "reason"] = (
            "not selected: left out by --participant-label"
        )
    question, candidates = replace(question, people=people), people.loc[with_runs]
    log.info(
        "Task %s: %d runs of %d participants, atlas %s.",
        source.task,
        len(source.names),
        len(with_runs),
        source.atlas_name,
    )
    log.info("Target %s: %s is positive and %s is negative.", question.target, question.positive, question.negative)
    log.info(
        "Covariates: %s. %d families of two or more stay together.",
        listing(question.covariates),
        (candidates["family"].value_counts() > 1).sum(),
    )
    if not trained:
        check_classes(question, candidates, config)
        applicable(config, candidates[candidates["reason"] == ""], question.covariates)
    elif (candidates["reason"] != "").all():
        raise DataError(
            f"Nobody can be scored ({candidates['reason'].iloc[0]}). "
            "Name this cohort's levels with --positive and --negative, or change --include."
        )
    name = config.analysis_name and config.analysis_name + f"_task-{source.task}" * several
    return Plan(
        source,
        question,
        dataset.output / "group" / (name or default_name(source.task, source.atlas_name, question, config, trained)),
        trained,
    )


def _by_segment(plan: Plan, dataset: Dataset, config: Config) -> list[Plan]:
    """Give each stretch of the film its own analysis."""
    segments = list(dict.fromkeys(map(Segment.of, config.segments)))
    if not segments:
        return [plan]
    if reason := why_unlocked(config, plan.source.names, dataset.roots):
        raise UsageError(f"--segments needs time-locked runs, but {reason}. Leave it out, or give --time-locked yes.")
    if config.analysis_name and len(segments) == 1:
        return [replace(plan, segment=segments[0])]
    return [
        replace(plan, segment=part, folder=plan.folder.with_name(f"{plan.folder.name}_segment-{part}"))
        for part in segments
    ]


def plan_analyses(dataset: Dataset, config: Config) -> list[Plan]:
    """Return an analysis for each task and segment."""
    trained = Trained.open(config.trained_model.absolute()) if config.trained_model else None
    sources = find_sources(dataset, config)
    plans = [_plan(dataset, source, config, trained, several=len(sources) > 1) for source in sources]
    film = None if config.reports_only else stimulus.open_film(config, sources, dataset.roots)
    return [part for plan in plans for part in _by_segment(replace(plan, film=film), dataset, config)]


def screened(plan: Plan, config: Config, executor: Executor) -> tuple[Loaded, pd.DataFrame, pd.DataFrame, float | None]:
    """Load the series, and decide who is included. Also return the repetition time, if it is already settled."""
    question, trained = plan.question, plan.trained
    loaded = load(plan.source, question, config, executor)
    if trained:
        loaded, people = trained.aligned(loaded, plan.source.atlas_name), question.people.copy()
        people.loc[(people["reason"] == "") & ~trained.allowed(people, loaded).any(axis=1), "reason"] = (
            "trained on: every saved model saw them or a relative"
        )
        question = replace(question, people=people)
    tr, runs = trained["RepetitionTime"] if trained else None, loaded.runs
    if plan.segment and runs["repetition_time"].count():
        tr = tr or commonest(runs["repetition_time"])
        runs = plan.segment.screened(runs, tr)
    people, runs = screen(question, runs, config)
    log.info("Included %d of %d participants. %s", people["included"].sum(), len(people), left_out(people))
    if not trained:
        check_classes(question, people, config)
    elif not people["included"].any():
        raise DataError(f"Nobody is left to score. {left_out(people)} Choose another cohort, or see --skip-qc.")
    return loaded, people, runs, tr
