"""Saving each fold's model with what it was trained on, and what it must be given."""

import re
from typing import Any

import numpy as np

from bids_dpn.analyses.facts import Facts, TargetFacts
from bids_dpn.analyses.result import Result
from bids_dpn.cohort.assembly import Sample
from bids_dpn.evaluation.engine import Engine, Fit
from bids_dpn.formats import MODEL
from bids_dpn.io.files import digest, to_json
from bids_dpn.options import groups
from bids_dpn.series.loading import Loaded
from bids_dpn.types import Array
from bids_dpn.version import __version__

FINGERPRINT_VOLUMES = 16
SAVED_OPTIONS = {"covariates", "site_column", "family_column"}


class TrainingSet(Facts):
    """Whom a model must never score: ids, families of two or more, and the fingerprints of series."""

    participants: list[str]
    families: list[str]
    series: list[str]


class Provenance(TargetFacts):
    """The part of a saved model's JSON that is about its study. `options` are those in SAVED_OPTIONS.

    `label_means` has the training mean of each output's labels: a prevalence, or a number's mean.
    """

    software_version: str
    fold: str
    label_means: list[float]
    task: str
    atlas: str
    atlas_keys: dict[str, str]
    regions: list[str]
    repetition_time: float
    cleaning: dict[str, Any] | None
    repair: str | None
    options: dict[str, Any]
    trained_on: TrainingSet


def fingerprint(series: Array) -> str:
    """Recognise a series under another name, by the signs of its first volumes."""
    return digest(np.nan_to_num(series[:FINGERPRINT_VOLUMES]) > 0)


def _provenance(sample: Sample, loaded: Loaded, fit: Fit, options: groups.Cohort) -> Provenance:
    people, runs, target = sample.members.iloc[fit.train], sample.used_runs, sample.cohort.target
    sources = runs["source"][runs["participant_id"].isin(people.index)]
    signals = loaded.signals
    trained_on = TrainingSet(
        participants=people.index.tolist(),
        families=sorted(set(people["family"]) - set(people.index)),
        series=[fingerprint(signals[source].values) for source in sources],
    )
    return Provenance(
        software_version=__version__,
        fold=fit.fold,
        **TargetFacts.fields_of(target),
        label_means=[part.labels.mean() for part in target.outputs(people["label"].to_numpy())],
        task=loaded.source.task,
        atlas=loaded.source.atlas_name,
        atlas_keys=loaded.atlas_keys,
        regions=sample.regions["name"].tolist(),
        repetition_time=sample.cohort.tr,
        cleaning=loaded.cleaning,
        repair=loaded.repair,
        options=options.model_dump(include=SAVED_OPTIONS),
        trained_on=trained_on,
    )


def model_files(sample: Sample, loaded: Loaded, engine: Engine, fits: list[Fit], options: groups.Cohort) -> Result:
    """Return each fold's model as files. They are numbered where a fold's name would not do in a file's."""
    by_name = all(re.fullmatch("[a-zA-Z0-9_]+", fit.fold) for fit in fits)
    files = {}
    for number, fit in enumerate(fits, 1):
        saved = engine.saved(fit)
        stem = f"models/fold-{fit.fold if by_name else number}"
        description = _provenance(sample, loaded, fit, options).model_dump(by_alias=True) | saved.description()
        files[f"{stem}.json"] = to_json(MODEL.stamped(description)).encode()
        files[f"{stem}.safetensors"] = saved.weights.read_bytes()
    return Result(files=dict(files))
