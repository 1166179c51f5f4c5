"""Explaining each run with the models that never saw its participant, straight to disk."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch

from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.data import Cohort
from bids_dpn.execution.cache import code_key, is_intact, seal
from bids_dpn.execution.executor import IdleWork, Workspace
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
    network_maps, connections = network.explain(x, covariates[0], steps)
    with torch.no_grad():
        logits = network.path_logits(x, lengths, covariates)[0].cpu().numpy()
        extras = {
            "attention_weights": network.attention(x),
            "connections": None if connections is None else model.scale[0] * connections,
        }

    response = model.response_of(cohort, run)
    weights = response.fusion.weights.astype("f4")
    slope = np.float32(model.scale[0])
    maps = slope * np.stack([*network_maps.cpu().numpy(), *response.maps])
    change = slope * np.r_[
        logits - model.baseline_logits(x, covariates), [values.sum(dtype="f8") for values in response.maps]
    ].astype("f4")
    explanation = dict(zip(model.paths(cohort), maps, strict=True))
    explanation["fused"] = np.tensordot(weights, maps, axes=1)
    explanation["logit_change"] = np.r_[change, weights @ change]
    return explanation | {name: value.cpu().numpy() for name, value in extras.items() if value is not None}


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
        folder = self.folder / digest([(model_key(model), model.output) for model in self.models])
        return [folder / f"{run}.npz" for run in self.runs]

    def perform(self) -> None:
        if not (todo := {run: path for run, path in enumerate(self.paths()) if not is_intact(path)}):
            return
        with reproducible():
            models = [model.load(self.device).outputs[model.output] for model in self.models]
            for run, path in todo.items():
                results = [explain_run(model, self.cohort, run, self.steps) for model in models]
                mean = {name: np.mean([result[name] for result in results], 0) for name in results[0]}
                with writing(path) as partial, partial.open("wb") as file:
                    np.savez(file, allow_pickle=False, **mean)
                seal(path)

    def perform_if_fitted(self) -> None:
        if all(is_intact(model.path) for model in self.models):
            self.perform()


def _tasks(sample: Sample, explainers: Explainers, steps: int, workspace: Workspace) -> Iterator[_Task]:
    cohort = sample.cohort.relabelled(np.nan)
    folder = workspace.folder / "attribution" / digest(code_key(), sample.key, steps)
    people_by_models = defaultdict(list)
    for person, models in enumerate(explainers):
        people_by_models[models].append(person)
    for models, people in people_by_models.items():
        for part in np.array_split(people, math.ceil(len(people) / PEOPLE_PER_TASK)):
            runs = np.flatnonzero(np.isin(cohort.owners, part)).tolist()
            yield _Task(models, cohort.subset(part), runs, steps, workspace.device, folder)


def early_attribution(sample: Sample, explainers: Explainers, steps: int, workspace: Workspace) -> IdleWork:
    """Return the work of `explain_cohort`, for cores that fall idle before every model is fitted."""
    return [task.perform_if_fitted for task in _tasks(sample, explainers, steps, workspace)]


def explain_cohort(sample: Sample, explainers: Explainers, steps: int, workspace: Workspace) -> list[Path]:
    """Return a file for each run, holding the mean explanation by its participant's `explainers`."""
    model_key = cache(SavedModel.key)
    paths: dict[int, Path] = {}
    todo = []
    for task in _tasks(sample, explainers, steps, workspace):
        files = task.paths(model_key)
        paths.update(zip(task.runs, files, strict=True))
        if not all(map(is_intact, files)):
            todo.append(task)
    workspace.executor.map(_Task.perform, todo, f"Explaining participants, {PEOPLE_PER_TASK} at a time")
    return [paths[run] for run in range(len(paths))]


def opened(paths: Sequence[Path]) -> Iterator[Mapping[str, Array]]:
    """Yield the explanations in these files, with one open at a time."""
    for path in paths:
        with np.load(path) as arrays:
            yield arrays
