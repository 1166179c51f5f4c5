"""The papers' training loop: Adam on whole runs, stopped early on an inner fold's accuracy or error."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.splits import fewest_families, stratified
from bids_dpn.models.calibration import EVEN, Fusion, score_weights, threshold_for
from bids_dpn.models.devices import gather
from bids_dpn.models.network import Network
from bids_dpn.models.response import ResponsePath
from bids_dpn.models.spec import Spec
from bids_dpn.types import Array

STOPPING_FOLDS = 10  # one fold in this many is set aside to choose the epoch
FEWEST_TO_STOP_ON = 5  # people of each class in that fold
UNCHANGED = (1.0, 0.0)  # a slope and an intercept


@dataclass(frozen=True)
class Data:
    """A cohort with its covariates encoded as numbers, (people, n_covariates)."""

    cohort: Cohort
    covariates: Array

    def subset(self, people: Array) -> Data:
        """Keep the people at these positions."""
        return Data(self.cohort.subset(people), self.covariates[people])

    def batch(self, runs: Array, like: Tensor) -> tuple[Tensor, tuple[int, ...], Tensor]:
        """Return the runs at these positions, packed, with their lengths and covariates, on the device of `like`."""
        cohort = self.cohort
        lengths = cohort.lengths[runs]
        series = gather(cohort.series, cohort.starts[runs], lengths, like)
        covariates = torch.from_numpy(self.covariates[cohort.owners[runs]]).to(like)
        return series, tuple(lengths.tolist()), covariates


class Trained(NamedTuple):
    """What a trainer reports: the `epochs` that were run, and whether an inner fold chose which one to keep.

    `calibration` is the slope and the intercept to put on the network's fused logit. `response` is a response path,
    with the fusion of all paths for the runs that it applies to.
    """

    epochs: int
    early_stopping: bool = False
    calibration: tuple[float, float] = UNCHANGED
    response: tuple[ResponsePath, Fusion] | None = None


class Stage(NamedTuple):
    """Up to `epochs` epochs, in which the loss and the accuracy weigh the classes by `class_weights`, (classes,)."""

    epochs: int
    class_weights: Tensor


class Schedule(NamedTuple):
    """How `train` proceeds. Stopping early ends one stage, so it never skips the next.

    The loss takes `margins`, (classes,), off the logit of each run's true class. With `waits_for_both_classes`, epochs
    do not count against the patience while the network still gives everyone one class.
    """

    stages: list[Stage]
    margins: Tensor
    waits_for_both_classes: bool = False


def plain_schedule(spec: Spec, class_counts: Tensor) -> Schedule:
    """Return one stage, with equal weights and no margins."""
    return Schedule([Stage(spec.max_epochs, torch.ones_like(class_counts))], torch.zeros_like(class_counts))


@torch.no_grad()
def run_logits(network: Network, data: Data, together: int = 1) -> Array:
    """Return (runs, paths + 1): each path's logit and the fused one.

    Runs are scored `together` at a time. With one at a time, not even rounding ties a person's result to anyone
    else's data.
    """
    network.eval()
    like = next(network.parameters())
    n_runs = len(data.cohort.owners)
    batches = []
    for runs in np.array_split(np.arange(n_runs), math.ceil(n_runs / together)):
        x, lengths, covariates = data.batch(runs, like)
        logits = network.path_logits(x, lengths, covariates)
        batches.append(torch.column_stack([logits, network.fuse(logits, covariates)]))
    return torch.cat(batches).cpu().numpy()


def person_logits(network: Network, data: Data, together: int = 1) -> Array:
    """Return `run_logits`, averaged over each person's runs."""
    return data.cohort.per_person(run_logits(network, data, together))


def stopping_split(cohort: Cohort, seed: int) -> tuple[Array, Array] | None:
    """Return who is trained on and who decides when to stop; None if a class is too small to spare anyone."""
    strata, families = cohort.classes, cohort.families
    if fewest_families(strata, families) < STOPPING_FOLDS:
        return None
    training, validation = stratified(strata, families, STOPPING_FOLDS, seed)["1"]
    if np.bincount(strata[validation], minlength=2).min() < FEWEST_TO_STOP_ON:
        return None
    return training, validation


def _epoch(
    network: Network,
    optimizer: torch.optim.Optimizer,
    data: Data,
    batch_size: int,
    margins: Tensor,
    class_weights: Tensor,
) -> None:
    """Pass once over the runs, in random batches of nearly equal size."""
    network.train()
    cohort = data.cohort
    labels = margins.new_tensor(cohort.labels[cohort.owners])
    classes = torch.from_numpy(cohort.classes[cohort.owners]).to(margins.device)
    weights = class_weights[classes] * margins.new_tensor(cohort.run_weights)
    weights /= weights.mean()
    n_batches = math.ceil(len(labels) / batch_size)
    for runs in torch.randperm(len(labels)).tensor_split(n_batches):
        x, lengths, covariates = data.batch(runs.numpy(), margins)
        y = classes[runs]
        signs = 2 * y - 1
        logits = network.fuse(network.path_logits(x, lengths, covariates), covariates) - signs * margins[y]
        optimizer.zero_grad()
        cohort.target.loss(logits, labels[runs], weights[runs]).backward()
        optimizer.step()


def _validate(network: Network, data: Data, batch_size: int, class_weights: Tensor) -> tuple[float, bool]:
    """Return the accuracy, weighted by class, and whether everyone was given the same class.

    For a number, the accuracy is the squared error, negated.
    """
    labels, scores = data.cohort.labels, person_logits(network, data, together=batch_size)[:, -1]
    if data.cohort.target.is_number:
        return -float(np.mean((scores - labels) ** 2)), False
    predicted = scores > 0
    accuracy = np.average(predicted == labels, weights=class_weights.cpu().numpy()[labels])
    return float(accuracy), len(set(predicted)) == 1


def _calibration(network: Network, validation: Data) -> tuple[float, float]:
    """Return the slope and the intercept that make probabilities of the logits of people who were not trained on."""
    logits = person_logits(network, validation)[:, -1:]
    slopes, intercept = score_weights(logits, validation.cohort, penalty=1.0)
    return float(slopes[0]), float(intercept)


def train(
    network: Network,
    data: Data,
    spec: Spec,
    seed: int,
    make_schedule: Callable[[Spec, Tensor], Schedule] = plain_schedule,
) -> Trained:
    """Train in place, and keep the weights of the last stage's most accurate epoch.

    Where nobody can be spared to choose that epoch (see `stopping_split`), everyone is trained on for `max_epochs`.
    A rare class is called above its prevalence, which needs true probabilities, so those people also calibrate them.
    """
    balanced = threshold_for(data.cohort) in (EVEN, None)
    validation = None
    if split := stopping_split(data.cohort, seed):
        data, validation = data.subset(split[0]), data.subset(split[1])
    like = next(network.parameters())
    class_counts = like.new_tensor(np.bincount(data.cohort.classes, minlength=2)).clamp(min=1)
    schedule = make_schedule(spec, class_counts)
    optimizer = torch.optim.Adam(network.parameters(), spec.learning_rate, weight_decay=spec.weight_decay, fused=True)

    epochs_run, best_state = 0, None
    for stage in schedule.stages:
        best_accuracy, best_epoch = -np.inf, 0
        for epoch in range(stage.epochs):
            _epoch(network, optimizer, data, spec.batch_size, schedule.margins, stage.class_weights)
            epochs_run += 1
            if validation is None:
                continue
            accuracy, one_class = _validate(network, validation, spec.batch_size, stage.class_weights)
            waiting = schedule.waits_for_both_classes and one_class and accuracy == best_accuracy
            if accuracy > best_accuracy or waiting:
                best_accuracy, best_epoch = accuracy, epoch
                best_state = copy.deepcopy(network.state_dict())
            elif epoch - best_epoch >= spec.patience:
                break

    if best_state:
        network.load_state_dict(best_state)
    network.eval()
    if validation is None or balanced:
        return Trained(epochs_run, early_stopping=validation is not None)
    return Trained(epochs_run, early_stopping=True, calibration=_calibration(network, validation))
