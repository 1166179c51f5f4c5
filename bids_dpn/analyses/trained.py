"""The saved fold models of an earlier analysis, and whether another cohort fits them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd
from pydantic import ValidationError

from bids_dpn.analyses.provenance import Provenance, fingerprint
from bids_dpn.cohort.phenotypes import Phenotypes
from bids_dpn.cohort.question import Question, resolve_question
from bids_dpn.errors import DataError, UsageError, listing
from bids_dpn.io.ids import loose_id
from bids_dpn.models.saved import SavedModel, find_models
from bids_dpn.options import groups
from bids_dpn.series.loading import Loaded


def _read_provenance(model: SavedModel) -> Provenance:
    try:
        return Provenance.model_validate(model.description())
    except ValidationError as error:
        keys = dict.fromkeys(fault["loc"][0] for fault in error.errors())
        raise DataError(
            f"{model.path} lacks {listing(keys)}, so it is not a saved model. Give --trained-model an analysis folder."
        ) from None


def check_nothing_is_trained(options: groups.Model) -> None:
    """Refuse options that would need training."""
    if options.asks_for_fits():
        raise UsageError(
            "--trained-model trains nothing, so --search-trials, --repeats, --permutations, --controls and "
            "--baselines do not apply. Leave them out."
        )


def _same_text(given: Sequence[str], saved: str | None) -> bool:
    return saved is not None and "+".join(sorted(given)).casefold() == saved.casefold()


@dataclass(frozen=True)
class TrainedModels:
    """The models under `path`, and each one's provenance."""

    path: Path
    models: list[SavedModel]
    folds: list[Provenance]

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the descriptions, and check that the weights load."""
        models = find_models(path)
        folds = [_read_provenance(model) for model in models]
        for model, fold in zip(models, folds, strict=True):
            if not fold.trained_on.series:
                raise DataError(
                    f"{model.path} has no record of the series that it was trained on, so it would score them as held "
                    "out. Restore the file. To share models without ids, write them with --share-dir."
                )
            model.load()
        return cls(path, models, folds)

    @property
    def study(self) -> Provenance:
        """The first fold's provenance, for what all folds have in common."""
        return self.folds[0]

    def question(self, tables: Phenotypes, options: groups.Cohort, behavior: Sequence[str]) -> Question:
        """Ask the models' own question of the new cohort, unless options name its labels differently."""
        study = self.study
        if _same_text(options.positive, study.negative) or _same_text(options.negative, study.positive):
            raise UsageError(
                f"The models in {self.path} call {study.positive} positive and {study.negative} negative. "
                "Swap --positive and --negative."
            )
        target = options.target or study.target
        inherited = {"target": target}
        for name, value in study.options.items():
            if value and not getattr(options, name) and (name == "covariates" or tables.find(value)):
                inherited[name] = value
        known = None
        saved = study.as_target()
        if saved.is_number or saved.is_several:
            if options.positive or options.negative or options.target_type not in (None, study.target_type):
                predicted = f"the number {saved.name}" if saved.is_number else listing(saved.levels)
                raise UsageError(
                    f"The models in {self.path} predict {predicted}. "
                    "Leave out --positive, --negative and --target-type."
                )
            if options.target:
                tables.column(target, "--target", numeric=saved.is_number)  # one that was named must be there
            known = replace(saved, name=target)
        elif _same_text([target], study.target) and not options.positive and not options.negative:
            known = replace(saved, name=target)
        question = resolve_question(tables, options.model_copy(update=inherited), behavior=behavior, known_target=known)
        if question.target.is_number != saved.is_number or len(question.target.levels) != len(saved.levels):
            raise UsageError(
                f"The models in {self.path} tell {study.positive} from {study.negative}. "
                f"Say which levels of {target} those are with --positive and --negative."
            )
        return question

    def in_model_order(self, loaded: Loaded) -> Loaded:
        """Refuse another atlas, and put the regions in the models' order."""
        study, names = self.study, loaded.regions["name"].tolist()
        same_image = all(study.atlas_keys.get(space, key) == key for space, key in loaded.atlas_keys.items())
        if set(names) != set(study.regions) or not same_image:
            raise DataError(
                f"The models in {self.path} were trained on atlas {study.atlas} ({len(study.regions)} regions), and "
                f"these series use a different one, {loaded.source.atlas_name} ({len(names)} regions). "
                "Extract this cohort with the same atlas."
            )
        return loaded.reordered(study.regions)

    def may_score(self, people: pd.DataFrame, loaded: Loaded) -> pd.DataFrame:
        """Return (people, models): whether the model trained on none of the person's id, family and series.

        Ids that two studies share by chance count too, which costs those people some models and never leaks.
        """
        owners = {name.source: name.participant for name in loaded.source.names}
        fingerprints = {source: fingerprint(signal.values) for source, signal in loaded.signals.items()}
        columns = {}
        for index, fold in enumerate(self.folds):
            seen = fold.trained_on
            seen_series = set(seen.series)
            same_id = people.index.map(loose_id).isin([loose_id(name) for name in seen.participants])
            same_series = people.index.isin([owners[run] for run, key in fingerprints.items() if key in seen_series])
            same_family = people["family"].isin(seen.families)
            columns[index] = ~(same_id | same_series | same_family)
        return pd.DataFrame(columns)
