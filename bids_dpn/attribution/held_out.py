"""Explaining each run with the models that never saw its participant, straight to disk."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch

from bids_dpn.cohort.data import Cohort
from bids_dpn.evaluation.engine import Engine
from bids_dpn.execution.cache import code_key
from bids_dpn.execution.executor import Spare
from bids_dpn.io.files import digest, writing
from bids_dpn.models.fit import reproducible
from bids_dpn.models.neural import NeuralModel
from bids_dpn.models.saved import SavedModel
from bids_dpn.types import Array

PEOPLE_PER_TASK = 16
Explainers = Sequence[tuple[SavedModel, ...]]  # for each person, the models that never saw them


def explain_run(model: NeuralModel, cohort: Cohort, run: int, steps: int) -> dict[str, Array]:
    """Return (volumes, regions) by path, each path's F(x) - F(0), and any attention and connections."""
    network = model.network
    x, lengths, covariates = model.data(cohort).batch(np.array([run]), next(network.parameters()))
    maps, connections = network.explain(x, covariates[0], steps)
    with torch.no_grad():
        logits = network.path_logits(torch.cat([x, torch.zeros_like(x)]), lengths * 2, covariates.expand(2, -1))
        weights, change = network.path_weights(), logits[0] - logits[1]
        found = dict(zip(network.paths, maps, strict=True)) | {
            "fused": torch.tensordot(weights, maps, dims=1),
            "logit_change": torch.cat([change, (weights @ change)[None]]),
            "attention_weights": network.attention(x),
            "connections": connections,
        }
    return {name: value.cpu().numpy() for name, value in found.items() if value is not None}


@dataclass(frozen=True)
class _Task:
    """A few people who share their models. `runs` numbers their runs as the whole cohort does."""

    models: tuple[SavedModel, ...]
    cohort: Cohort
    runs: list[int]
    steps: int
    device: str
    folder: Path

    def paths(self, model_key: Callable[[SavedModel], str] = SavedModel.key) -> list[Path]:
        folder = self.folder / digest(list(map(model_key, self.models)))
        return [folder / f"{run}.npz" for run in self.runs]

    def perform(self) -> None:
        if not (todo := {run: path for run, path in enumerate(self.paths()) if not path.exists()}):
            return
        with reproducible():
            models = [model.load(self.device) for model in self.models]
            for run, path in todo.items():
                results = [explain_run(model, self.cohort, run, self.steps) for model in models]
                mean = {name: np.mean([result[name] for result in results], 0) for name in results[0]}
                with writing(path) as partial, partial.open("wb") as file:
                    np.savez(file, allow_pickle=False, **mean)

    def perform_if_fitted(self) -> None:
        if all(model.path.exists() for model in self.models):
            self.perform()


def _tasks(engine: Engine, explainers: Explainers, steps: int) -> Iterator[_Task]:
    cohort, sharing = engine.cohort.relabelled(np.nan), defaultdict(list)
    folder = engine.work / "attribution" / digest(code_key(), engine.key, steps)
    for person, models in enumerate(explainers):
        sharing[models].append(person)
    for models, people in sharing.items():
        for part in np.array_split(people, -(-len(people) // PEOPLE_PER_TASK)):
            runs = np.flatnonzero(np.isin(cohort.owners, part)).tolist()
            yield _Task(models, cohort.subset(part), runs, steps, engine.device, folder)


def ahead(engine: Engine, explainers: Explainers, steps: int) -> Spare:
    """Return the work of `explain_cohort`, for cores that fall idle before every model is fitted."""
    return [task.perform_if_fitted for task in _tasks(engine, explainers, steps)]


def explain_cohort(engine: Engine, explainers: Explainers, steps: int) -> list[Path]:
    """Return a file for each run, holding the mean explanation by its participant's `explainers`."""
    paths: dict[int, Path] = {}
    todo, model_key = [], cache(SavedModel.key)
    for task in _tasks(engine, explainers, steps):
        paths.update(zip(task.runs, files := task.paths(model_key), strict=True))
        if not all(path.exists() for path in files):
            todo.append(task)
    engine.executor.map(_Task.perform, todo, f"Explaining participants, {PEOPLE_PER_TASK} at a time")
    return [paths[run] for run in range(len(paths))]
