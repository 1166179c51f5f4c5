"""Scoring another cohort with saved fold models."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.analyses.facts import ModelFacts, TransferFacts
from bids_dpn.analyses.performance import score_tables
from bids_dpn.analyses.provenance import Provenance
from bids_dpn.analyses.result import Result
from bids_dpn.analyses.trained import TrainedModels
from bids_dpn.analyses.verdict import judge
from bids_dpn.attribution.held_out import Explainers
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.splits import fewest_families
from bids_dpn.cohort.target import Target
from bids_dpn.errors import listing
from bids_dpn.evaluation.engine import Engine
from bids_dpn.evaluation.metrics import BOOTSTRAPS
from bids_dpn.evaluation.scheme import Scheme
from bids_dpn.execution.executor import Workspace
from bids_dpn.io.files import digest
from bids_dpn.io.names import SURFACE_SPACE
from bids_dpn.models.calibration import EVEN
from bids_dpn.models.fit import reproducible
from bids_dpn.models.kinds import KINDS
from bids_dpn.models.saved import SavedModel
from bids_dpn.series.loading import Loaded
from bids_dpn.types import Array

log = logging.getLogger(__name__)

ENSEMBLE = "ensemble"
FEWEST_FAMILIES = 3  # in each group, for the confounds baseline


@dataclass(frozen=True, kw_only=True)
class Transfer(Result):
    """`explainers` has one entry, as a single repeat would: the models that scored each person.

    `predictions` are their ensemble's.
    """

    predictions: pd.DataFrame
    explainers: list[Explainers]


def _predict(task: tuple[SavedModel, Cohort, str]) -> pd.DataFrame:
    model, cohort, device = task
    with reproducible():
        return model.load(device).predict(cohort)


def _by_each_model(cohort: Cohort, trained: TrainedModels, allowed: Array, workspace: Workspace) -> pd.DataFrame:
    """Return the logits that each model gives the people whom it may score. `allowed` is (people, models)."""
    unlabelled = cohort.relabelled(np.nan)
    used = np.flatnonzero(allowed.any(axis=0))
    cohorts = [unlabelled.subset(np.flatnonzero(allowed[:, index])) for index in used]
    tasks = [(trained.models[index], part, workspace.device) for index, part in zip(used, cohorts, strict=True)]
    logits = workspace.executor.map(_predict, tasks, "Scoring with the saved models")
    parts = []
    for index, part, table in zip(used, cohorts, logits, strict=True):
        fold = trained.folds[index]
        parts.append(table.assign(participant_id=part.people.index, fold=fold.fold))
    return pd.concat(parts, ignore_index=True)


def _series_differences(study: Provenance, sample: Sample, loaded: Loaded) -> Iterator[str]:
    then, now = study.cleaning, loaded.cleaning
    if not then or not now:
        yield "Series of another app are involved, so it is unknown whether both cohorts were cleaned alike."
    elif changed := [f"{key} ({then[key]} in training, {now[key]} here)" for key in then if then[key] != now[key]]:
        yield f"These series were cleaned differently from the training series: {listing(changed)}."
    if study.atlas_keys and (SURFACE_SPACE in study.atlas_keys) != loaded.on_surface:
        kinds = ("volumes", "the surface") if loaded.on_surface else ("the surface", "volumes")
        yield f"The models were trained on series from {kinds[0]}, and these are from {kinds[1]}."
    if study.repair and loaded.repair and study.repair != loaded.repair:
        yield f"Flagged volumes were filled by {study.repair} in training, and by {loaded.repair} here."
    if loaded.source.task != study.task:
        yield f"The models were trained on task {study.task}, and this is {loaded.source.task}."
    tr = sample.cohort.tr
    if others := sorted(set(sample.used_runs["repetition_time"].round(4)) - {tr}):
        yield f"Runs with a repetition time of {listing(others)} s were resampled to the models' {tr} s."


def _covariate_differences(encoding: dict[str, dict[str, Any]], covariates: pd.DataFrame) -> Iterator[str]:
    for name, column in encoding.items():
        if name not in covariates:
            yield f"This cohort has no {name}, so the training mean stands in."
        elif "shares" in column and (unseen := set(covariates[name].dropna()) - set(column["shares"])):
            yield f"The models have not seen {name} {listing(sorted(unseen))}, which enters as all zeros."


def _response_differences(model: SavedModel, each: pd.DataFrame) -> Iterator[str]:
    if not model.outputs()[0]["Response"]:
        return
    used = each.filter(like="weight_response").gt(0).any(axis=1).groupby(each["participant_id"]).any()
    if not used.all():
        yield (
            f"{(~used).sum()} of {len(used)} participants did not see the training film from the same moment, or their "
            "series do not follow it. They are scored without the response path."
        )


def _constant_baseline(trained: TrainedModels, allowed: Array, target: Target) -> dict[str, Any]:
    """Return the columns of the baseline that gives everyone the training sets' larger class, or their mean."""
    means = np.average([fold.label_means for fold in trained.folds], axis=0, weights=allowed.sum(axis=0))
    columns: dict[str, Any] = {"model": target.scoring.constant}
    for suffix, mean in zip(target.suffixes, means, strict=True):
        columns |= {f"fused{suffix}": target.constant_score(mean), f"threshold{suffix}": EVEN}
    return columns


def _confounds_baseline(scheme: Scheme) -> list[pd.DataFrame]:
    """Cross-validate the confounds among this cohort's labelled people, if each group has a few families."""
    engine = scheme.engine
    labelled = engine.cohort.labelled()
    has_every_level = len(set(labelled.classes)) == len(labelled.target.levels)
    if not has_every_level or fewest_families(labelled.classes, labelled.families) < FEWEST_FAMILIES:
        return []
    scheme = replace(scheme, engine=Engine(labelled, digest(engine.key, list(labelled.people.index)), engine.workspace))
    return scheme.engine.run(scheme.fits("confounds", scheme.random_splits()), "Cross-validating the confounds")


def transfer(sample: Sample, loaded: Loaded, trained: TrainedModels, scheme: Scheme) -> Transfer:
    """Score each person with every model that never saw them, and with those models' mean logit."""
    cohort, people, seed = sample.cohort, sample.members, scheme.seed
    description = trained.models[0].description()
    name = description["Spec"]["model"]
    allowed = trained.may_score(people, loaded).to_numpy()
    each = _by_each_model(cohort, trained, allowed, scheme.engine.workspace).assign(model=name)
    ensemble = each.groupby("participant_id", as_index=False).mean(numeric_only=True).assign(model=ENSEMBLE, fold="all")
    constant = ensemble[["participant_id", "fold"]].assign(**_constant_baseline(trained, allowed, cohort.target))
    overlap = int((~allowed.all(axis=1)).sum())
    predictions = cohort.target.decided(pd.concat([ensemble, each, constant], ignore_index=True))
    predictions = predictions.assign(repeat=1, cross_validated=overlap > 0)
    predictions = predictions.join(people[["label", "family"]], on="participant_id")
    predictions = pd.concat([predictions, *_confounds_baseline(scheme)], ignore_index=True)

    notes = [
        *_series_differences(trained.study, sample, loaded),
        *_covariate_differences(description["Covariates"], cohort.covariates),
        *_response_differences(trained.models[0], each),
    ]
    if not all(fold.trained_on.participants for fold in trained.folds):
        notes.append(
            "These models do not name their training participants. They refuse exact copies of their training series, "
            "but cannot recognise a relative, another run of the same person, or a run that was cleaned or cut "
            "differently. Make sure that this cohort has none."
        )
    if overlap:
        notes.append(
            f"{overlap} participants share an id, a family or a series with the training cohort, and are scored only "
            "by models that did not train on them."
        )
    for note in notes:
        log.warning("%s", note)
    model_facts = ModelFacts(
        model=ENSEMBLE,
        spec=description["Spec"],
        folds=int(allowed.any(axis=0).sum()),
        covariates_used=list(description["Covariates"]),
        bootstraps=BOOTSTRAPS,
        model_constants=KINDS[name].constants(),
    )
    tables = score_tables(predictions, ENSEMBLE, people, cohort.target, seed)
    verdict = judge(sample, predictions, ENSEMBLE, tables["metrics"], seed) if "metrics" in tables else []
    return Transfer(
        tables=tables,
        facts=(model_facts, TransferFacts(notes=notes), *verdict),
        predictions=predictions[predictions["model"] == ENSEMBLE],
        explainers=[[tuple(trained.models[index] for index in np.flatnonzero(row)) for row in allowed]],
    )
