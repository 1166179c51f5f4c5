"""Settling which analyses to run and what each asks. All that can fail before the long work fails here."""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from bids_dpn.analyses.controls.run import applicable
from bids_dpn.analyses.trained import TrainedModels, check_nothing_is_trained
from bids_dpn.cohort.alignment import Alignment, align
from bids_dpn.cohort.exclusions import check_classes
from bids_dpn.cohort.phenotypes import Phenotypes
from bids_dpn.cohort.question import Question, resolve_question
from bids_dpn.cohort.segments import Segment
from bids_dpn.cohort.selection import NOT_SELECTED
from bids_dpn.errors import DataError, UsageError, listing
from bids_dpn.evaluation.scheme import baselines
from bids_dpn.io.dataset import Dataset
from bids_dpn.io.files import digest
from bids_dpn.io.names import filters_from
from bids_dpn.options import groups
from bids_dpn.options.config import Config
from bids_dpn.series.sources import Source, find_sources
from bids_dpn.stimulus.inputs import FilmInputs, open_film

log = logging.getLogger(__name__)

LONGEST_WORD = 24  # in a folder's name


@dataclass(frozen=True)
class Plan:
    """An analysis whose question is settled. `folder` is where its results go."""

    source: Source
    question: Question
    alignment: Alignment
    folder: Path
    trained: TrainedModels | None
    segment: Segment | None = None
    film: FilmInputs | None = None


def default_name(task: str, atlas: str, question: Question, config: Config, trained: TrainedModels | None) -> str:
    """Name an analysis by its question. A selection, or text that a file name cannot hold, adds a short key."""
    target = question.target
    words = [target.name, target.positive, "vs", target.negative]
    if target.is_number or target.is_several:
        words = [target.name] if target.is_number else [target.name, f"{len(target.levels)}groups"]
    asked = "-".join(re.sub("[^a-zA-Z0-9]", "", word)[:LONGEST_WORD] for word in words)
    name = f"task-{task}_atlas-{atlas}_{asked}_{'transfer' if trained else config.model}"
    filters = filters_from(config.only(groups.Selection))
    unnamed: dict[str, Any] = {key: sorted(map(str, wanted)) for key, wanted in filters.items() if key != "task"}
    if config.include:
        unnamed["include"] = sorted(config.include)
    if config.adjust:
        unnamed["adjust"] = sorted(config.adjust)
    if config.match:
        unnamed["match"] = sorted(config.match)
    if config.fold_column:
        unnamed["folds"] = config.fold_column
    if trained:
        unnamed["models"] = [model.key() for model in trained.models]
    if not all(re.fullmatch(r"[a-zA-Z0-9_]+", word) and len(word) <= LONGEST_WORD for word in words):
        unnamed["words"] = words
    return f"{name}_{digest(unnamed)[:6]}" if unnamed else name


def _question(dataset: Dataset, source: Source, config: Config, trained: TrainedModels | None) -> Question:
    tables = Phenotypes.read(dataset.roots, config.participants_file, config.phenotype_file, source.sessions)
    options = config.only(groups.Cohort)
    if trained:
        question = trained.question(tables, options, config.behavior)
    else:
        question = resolve_question(tables, options, fold_column=config.fold_column, behavior=config.behavior)
    if labels := filters_from(config.only(groups.Selection)).get("subject"):
        others = question.people.index.difference([f"sub-{label}" for label in labels])
        question = question.excluding(others, f"{NOT_SELECTED}: left out by --participant-label")
    return question


def _announce(source: Source, question: Question) -> None:
    target, people = question.target, question.people.loc[list(source.sessions)]
    families = (people["family"].value_counts() > 1).sum()
    runs = len(source.names)
    log.info("Task %s: %d runs of %d participants, atlas %s.", source.task, runs, len(people), source.atlas_name)
    if target.is_number or target.is_several:
        log.info(
            "Target %s: %s.", target.name, "a number" if target.is_number else f"the groups {listing(target.levels)}"
        )
    else:
        log.info("Target %s: %s is positive and %s is negative.", target.name, target.positive, target.negative)
    if target.cut_from:
        log.info("The groups were cut from %s, which is therefore no confound.", listing(target.cut_from))
    log.info("Covariates: %s. %d families of two or more stay together.", listing(question.covariates), families)


def check_groups(question: Question, people: pd.DataFrame, config: Config) -> None:
    """Stop unless there are enough people for what is asked."""
    if config.trains:
        check_classes(question.target, people, config.folds, config.fold_column)
    else:
        check_classes(question.target, people)


def _check_people(source: Source, question: Question, config: Config) -> None:
    candidates = question.people.loc[list(source.sessions)]
    qualifying = candidates[candidates["reason"] == ""]
    if not config.trained_model:
        check_groups(question, candidates, config)
        baselines(config.only(groups.Model), question.target)
        applicable(list(config.controls), qualifying, question.covariates, explained=not config.skip_attribution)
    elif qualifying.empty:
        raise DataError(
            f"Nobody can be scored ({candidates['reason'].iloc[0]}). "
            "Name this cohort's levels with --positive and --negative, or change --include."
        )


def _has_film(config: Config) -> bool:
    return bool(config.stimulus or config.annotation_file or config.ratings_file)


def _film(plans: list[Plan], config: Config) -> FilmInputs | None:
    """Open the film and its tables, if any are given and they can belong to these runs."""
    if config.reports_only or not _has_film(config):
        return None
    if len(plans) > 1:
        raise UsageError("A film, its annotation and its ratings belong to one task. Choose it with --task-id.")
    source, alignment = plans[0].source, plans[0].alignment
    if reason := alignment.why_not:
        raise UsageError(f"A film needs time-locked runs, but {reason}. Check --task-id, or give --time-locked yes.")
    labels = sorted({alignment.labels[run] or "none" for run in source.spaces if run in alignment.labels})
    if len(labels) > 1:
        raise UsageError(
            f"The task has the runs {listing(labels)}, which may show different films. "
            "Choose this film's with --run-id or --session-id."
        )
    return open_film(config.only(groups.Film), find_models=not config.dry_run)


def _by_segment(plan: Plan, config: Config) -> list[Plan]:
    """Give each stretch of the film its own analysis."""
    segments = list(dict.fromkeys(map(Segment.of, config.segments)))
    if not segments:
        return [plan]
    if reason := plan.alignment.why_not:
        raise UsageError(f"--segments needs time-locked runs, but {reason}. Leave it out, or give --time-locked yes.")
    if config.analysis_name and len(segments) == 1:
        return [replace(plan, segment=segments[0])]
    folders = {segment: plan.folder.with_name(f"{plan.folder.name}_segment-{segment}") for segment in segments}
    return [replace(plan, segment=segment, folder=folder) for segment, folder in folders.items()]


def _check_folder(plan: Plan, config: Config) -> None:
    """Stop if the results would replace the models that they come from."""
    models = plan.trained.models if plan.trained else []
    if not config.reports_only and any(model.path.resolve().is_relative_to(plan.folder.resolve()) for model in models):
        raise UsageError(
            f"The results would replace {plan.folder}, which holds the models given with --trained-model. "
            "Choose another --analysis-name."
        )


def plan_analyses(dataset: Dataset, config: Config) -> list[Plan]:
    """Return an analysis for each task and segment."""
    trained = None
    if config.trained_model:
        trained = TrainedModels.open(config.trained_model.absolute())
        check_nothing_is_trained(config.only(groups.Model))
    sources = find_sources(dataset, config.only(groups.Selection), config.only(groups.Extraction))
    plans = []
    for source in sources:
        question = _question(dataset, source, config, trained)
        _announce(source, question)
        _check_people(source, question, config)
        name = config.analysis_name or default_name(source.task, source.atlas_name, question, config, trained)
        if config.analysis_name and len(sources) > 1:
            name += f"_task-{source.task}"
        all_runs = source.names + source.other_runs
        alignment = align(all_runs, dataset.roots, config.time_locked, one_film=_has_film(config))
        plans.append(Plan(source, question, alignment, dataset.output / "group" / name, trained))
    film = _film(plans, config)
    plans = [part for plan in plans for part in _by_segment(replace(plan, film=film), config)]
    for plan in plans:
        _check_folder(plan, config)
    return plans
