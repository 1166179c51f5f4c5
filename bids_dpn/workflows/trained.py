"""What saved fold models record, and whether another cohort fits them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn import __version__
from bids_dpn.cohort.phenotypes import Phenotypes
from bids_dpn.cohort.question import Question, pose
from bids_dpn.errors import DataError, UsageError, listing
from bids_dpn.evaluation.engine import Fit
from bids_dpn.formats import FORMAT_VERSION
from bids_dpn.io.files import digest
from bids_dpn.io.ids import loose_id
from bids_dpn.models.saved import SavedModel, find_models
from bids_dpn.options.config import Config
from bids_dpn.types import Array
from bids_dpn.workflows.loading import Loaded
from bids_dpn.workflows.study import Study

REQUIRED = ("Spec", "Covariates", "Target", "Positive", "Negative", "Regions", "RepetitionTime", "TrainedOn", "Fold")


def _fingerprint(run: Array) -> str:
    """Recognise a series under another name, by the signs of its first volumes."""
    return digest(np.nan_to_num(run[:16]) > 0)


def provenance(study: Study, job: Fit) -> dict[str, Any]:
    """Describe what a fold's model was trained on, and what it must be given."""
    train, runs = study.people.iloc[job.train], study.sample.used_runs
    return {
        "FormatVersion": FORMAT_VERSION,
        "SoftwareVersion": __version__,
        "Fold": job.fold,
        "Target": study.question.target,
        "Positive": study.question.positive,
        "Negative": study.question.negative,
        "Prevalence": float(train["label"].mean()),
        "Task": study.source.task,
        "Atlas": study.source.atlas_name,
        "AtlasKeys": study.loaded.atlas_keys,
        "Regions": study.loaded.regions["name"].tolist(),
        "RepetitionTime": study.sample.cohort.tr,
        "Cleaning": study.loaded.cleaning,
        "Options": {
            "covariates": study.config.covariates,
            "site_column": study.config.site_column,
            "family_column": study.config.family_column,
        },
        "TrainedOn": {
            "Participants": train.index.tolist(),
            "Families": sorted(set(train["family"]) - set(train.index)),
            "Series": [
                _fingerprint(study.loaded.series[source])
                for source in runs["source"][runs["participant_id"].isin(train.index)]
            ],
        },
    }


@dataclass(frozen=True)
class Trained:
    """The fold models of an earlier analysis."""

    path: Path
    models: list[SavedModel]
    descriptions: list[dict[str, Any]]

    @classmethod
    def open(cls, path: Path) -> "Trained":
        """Read the descriptions, and check that the weights load."""
        models = find_models(path)
        descriptions = [model.description() for model in models]
        for model, description in zip(models, descriptions, strict=True):
            if lacking := [key for key in REQUIRED if key not in description]:
                raise DataError(
                    f"{model.path} lacks {listing(lacking)}, so it is not a saved model. "
                    "Give --trained-model an analysis folder."
                )
            model.load()
        return cls(path, models, descriptions)

    def __getitem__(self, key: str) -> Any:
        """Return what all the folds have in common."""
        return self.descriptions[0][key]

    def question(self, tables: Phenotypes, config: Config, with_runs: Sequence[str]) -> Question:
        """Ask the models' own question of the new cohort, unless options name its labels differently."""
        if (
            config.search_trials
            or config.permutations
            or config.repeats > 1
            or set(config.controls + config.baselines) - {"none"}
        ):
            raise UsageError(
                "--trained-model trains nothing, so --search-trials, --repeats, --permutations, --controls and "
                "--baselines do not apply. Leave them out."
            )
        if (
            str(config.positive).casefold() == self["Negative"].casefold()
            or str(config.negative).casefold() == self["Positive"].casefold()
        ):
            raise UsageError(
                f"The models in {self.path} call {self['Positive']} positive and {self['Negative']} negative. "
                "Swap --positive and --negative."
            )
        saved = {
            name: value
            for name, value in self["Options"].items()
            if value and not getattr(config, name) and (name == "covariates" or tables.find(value))
        }
        own = (
            str(config.target or self["Target"]).casefold() == self["Target"].casefold()
            and not config.positive
            and not config.negative
        )
        levels = {"positive": self["Positive"], "negative": self["Negative"]} if own else {}
        asked = config.model_copy(
            update=saved | levels | {"target": config.target or self["Target"], "fold_column": None}
        )
        return pose(tables, asked, with_runs, labels_needed=not own)

    def aligned(self, loaded: Loaded, atlas: str) -> Loaded:
        """Refuse another atlas, and put the regions in the models' order."""
        names = loaded.regions["name"].tolist()
        if set(names) != set(self["Regions"]) or any(
            self["AtlasKeys"].get(space, key) != key for space, key in loaded.atlas_keys.items()
        ):
            raise DataError(
                f"The models in {self.path} were trained on atlas {self['Atlas']} ({len(self['Regions'])} regions), "
                "and these series use "
                f"a different one, {atlas} ({len(names)} regions). Extract this cohort with the same atlas."
            )
        order = pd.Index(names).get_indexer(self["Regions"])
        series = {source: values[:, order] for source, values in loaded.series.items()}
        atlas_image = loaded.atlas if names == self["Regions"] else None
        return replace(
            loaded, series=series, regions=loaded.regions.iloc[order].reset_index(drop=True), atlas=atlas_image
        )

    def allowed(self, people: pd.DataFrame, loaded: Loaded) -> pd.DataFrame:
        """Return (people, models): whether the model trained on none of the person's id, family and series.

        Ids that two studies share by chance count too, which costs those people some models and never leaks.
        """
        prints = loaded.runs["source"].map({source: _fingerprint(values) for source, values in loaded.series.items()})
        columns = {}
        for index, description in enumerate(self.descriptions):
            seen = description["TrainedOn"]
            same_id = people.index.map(loose_id).isin([loose_id(name) for name in seen["Participants"]])
            same_data = people.index.isin(loaded.runs["participant_id"][prints.isin(seen["Series"])])
            columns[index] = ~(same_id | same_data | people["family"].isin(seen["Families"]))
        return pd.DataFrame(columns)

    def differences(self, study: Study) -> list[str]:
        """Say how the new cohort differs from the one that the models know."""
        then, now, cohort = self["Cleaning"], study.loaded.cleaning, study.sample.cohort
        notes = []
        if not then or not now:
            notes.append(
                "Series of another app are involved, so it is unknown whether both cohorts were cleaned alike."
            )
        elif changed := [f"{key} ({then[key]} in training, {now[key]} here)" for key in then if then[key] != now[key]]:
            notes.append(f"These series were cleaned differently from the training series: {listing(changed)}.")
        if study.source.task != self["Task"]:
            notes.append(f"The models were trained on task {self['Task']}, and this is {study.source.task}.")
        if others := sorted(set(study.sample.used_runs["repetition_time"].round(4)) - {cohort.tr}):
            notes.append(
                f"Runs with a repetition time of {listing(others)} s were resampled to the models' {cohort.tr} s."
            )
        for name, column in self["Covariates"].items():
            if name not in cohort.covariates:
                notes.append(f"This cohort has no {name}, so the training mean stands in.")
            elif "shares" in column and (unseen := set(cohort.covariates[name].dropna()) - set(column["shares"])):
                notes.append(f"The models have not seen {name} {listing(sorted(unseen))}, which enters as all zeros.")
        return notes
