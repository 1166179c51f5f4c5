"""Running lists of fits. Each finished fit is kept under a key of its content, so no work is done twice."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors import numpy as safetensors

from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.splits import Splits, seed_for
from bids_dpn.errors import DataError
from bids_dpn.execution.cache import code_key, is_intact, seal
from bids_dpn.execution.executor import IdleWork, Workspace
from bids_dpn.io.files import digest, read_json, to_json, write_files
from bids_dpn.models.fit import fit, reproducible
from bids_dpn.models.neural import NeuralModel
from bids_dpn.models.saved import SavedModel
from bids_dpn.models.several import OneAgainstOthers
from bids_dpn.models.spec import Spec
from bids_dpn.types import Array


@dataclass(frozen=True, eq=False)
class Fit:
    """Fit `spec` on the people at `train`, and predict those at `test`.

    `labels` are the whole cohort's, and may be permuted. With `keep_model`, a network is stored beside its predictions.
    """

    spec: Spec
    train: Array
    test: Array
    labels: Array
    seed: int
    repeat: int
    fold: str
    keep_model: bool = False


def folds(spec: Spec, splits: Splits, labels: Array, seed: int, repeat: int = 1) -> list[Fit]:
    """List the fits of one cross-validation, each with its own seed."""
    jobs = []
    for index, (name, (train, test)) in enumerate(splits.items()):
        jobs.append(Fit(spec, train, test, labels, seed_for(seed, repeat, index), repeat, name))
    return jobs


def _perform(task: tuple[Fit, Cohort, Path, str]) -> None:
    """Fit, predict the held-out people with their labels hidden, and write the predictions to the path."""
    job, cohort, path, device = task
    with reproducible():
        model = fit(job.spec, cohort.relabelled(job.labels).subset(job.train), job.seed, device)
        predictions = model.predict(cohort.relabelled(np.nan).subset(job.test))
    if not np.isfinite(predictions.to_numpy("f8")).all():
        raise DataError(f"Training {job.spec.model} diverged in fold {job.fold}. Lower --learning-rate.")
    files: dict[Path, str | bytes] = {}
    if job.keep_model and isinstance(model, NeuralModel | OneAgainstOthers):
        description, weights = model.dump()
        files[path.with_suffix(".safetensors")] = safetensors.save(weights)
        files[path.with_suffix(".model")] = to_json(description)
    write_files(files | {path: json.dumps(predictions.to_dict("list"))})
    seal(path, *files)


def _is_done(job: Fit, path: Path) -> bool:
    return is_intact(path.with_suffix(".model") if job.keep_model else path)


@dataclass(frozen=True)
class Engine:
    """Runs fits on one cohort, whose content `key` identifies, and keeps them in the workspace's folder."""

    cohort: Cohort
    key: str
    workspace: Workspace

    def path(self, job: Fit) -> Path:
        """Return where a fit's predictions are kept; its model, if kept, lies beside them."""
        device = "cpu"
        if job.spec.kind.is_network:
            device = self.workspace.device.partition(":")[0]  # which GPU makes no difference
        key = digest(
            code_key(), self.key, asdict(job.spec), job.train, job.test, job.labels[job.train], job.seed, device
        )
        return self.workspace.folder / "fits" / f"{key}.json"

    def saved(self, job: Fit) -> SavedModel:
        """Return a fit's kept model."""
        return SavedModel(self.path(job).with_suffix(".model"))

    def run(self, jobs: Sequence[Fit], title: str, idle_work: IdleWork = ()) -> list[pd.DataFrame]:
        """Perform the fits not yet done, and return each one's held-out predictions. Idle cores take up `idle_work`."""
        paths = [self.path(job) for job in jobs]
        pending: dict[Path, Fit] = {}
        # Jobs with one path are one fit. Those that keep their model come last, and so replace those that do not.
        for path, job in sorted(zip(paths, jobs, strict=True), key=lambda pair: pair[1].keep_model):
            if not _is_done(job, path):
                pending[path] = job
        # Networks take longest, so they start first.
        order = sorted(pending, key=lambda path: not pending[path].spec.kind.is_network)
        tasks = [(pending[path], self.cohort, path, self.workspace.device) for path in order]
        costs = [1 + pending[path].spec.kind.training_cost for path in order]
        self.workspace.executor.map(_perform, tasks, title, idle_work, costs)
        return [self._predictions(job, path) for job, path in zip(jobs, paths, strict=True)]

    def table(self, jobs: Sequence[Fit], title: str, idle_work: IdleWork = ()) -> pd.DataFrame:
        """Return the predictions of all the fits as one table."""
        return pd.concat(self.run(jobs, title, idle_work), ignore_index=True)

    def _predictions(self, job: Fit, path: Path) -> pd.DataFrame:
        """Read a fit's predictions, and say whose they are and which fit made them."""
        people = self.cohort.people.iloc[job.test]
        table = pd.DataFrame(read_json(path)).assign(
            participant_id=people.index,
            family=people["family"].to_numpy(),
            label=job.labels[job.test],
            model=job.spec.model,
            control=job.spec.control,
            repeat=job.repeat,
            fold=job.fold,
            cross_validated=True,
        )
        return table if job.spec.kind.decodes_site else self.cohort.target.decided(table)


def under(control: str, jobs: Sequence[Fit]) -> list[Fit]:
    """Return the same fits under a control."""
    return [replace(job, spec=replace(job.spec, control=control), keep_model=False) for job in jobs]
