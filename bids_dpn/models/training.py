"""The papers' training loop: Adam on whole runs, stopped on the accuracy of an inner tenth."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.splits import fewest_families, stratified
from bids_dpn.models.devices import gather
from bids_dpn.models.network import Network
from bids_dpn.models.spec import Spec
from bids_dpn.models.stdnn import StDNN, effective_weights, ldam_margins
from bids_dpn.types import Array

INNER_FOLDS = 10
FEWEST_TO_STOP_ON = 5  # of each class
REWEIGHTED_SHARE = 0.2


@dataclass(frozen=True)
class Data:
    """People with their encoded covariates."""

    cohort: Cohort
    covariates: Array

    def subset(self, people: Array) -> "Data":
        """Keep the people at these positions."""
        return Data(self.cohort.subset(people), self.covariates[people])

    def batch(self, runs: Array, like: Tensor) -> tuple[Tensor, tuple[int, ...], Tensor]:
        """Return packed runs, their lengths and their covariates, on the device of `like`."""
        cohort, lengths = self.cohort, self.cohort.lengths[runs]
        covariates = torch.from_numpy(self.covariates[cohort.owners[runs]]).to(like)
        return gather(cohort.series, cohort.starts[runs], lengths, like), tuple(lengths.tolist()), covariates


@torch.no_grad()
def person_logits(network: Network, data: Data, together: int = 1) -> Array:
    """Return (people, paths + 1): each path's logit and the fused one, averaged over a person's runs.

    With one run at a time, not even rounding ties a person's result to anyone else's data.
    """
    network.eval()
    rows = []
    for runs in np.array_split(np.arange(len(data.cohort.owners)), -(-len(data.cohort.owners) // together)):
        x, lengths, covariates = data.batch(runs, next(network.parameters()))
        logits = network.path_logits(x, lengths, covariates)
        rows.append(torch.column_stack([logits, network.fuse(logits, covariates)]))
    return data.cohort.per_person(torch.cat(rows).cpu().numpy())


def stopping_split(cohort: Cohort, seed: int) -> tuple[Array, Array] | None:
    """Return who is trained on and who decides when to stop, unless there are too few of a class for that."""
    labels, families = cohort.labels, cohort.families
    if fewest_families(labels, families) < INNER_FOLDS:
        return None
    inner, stopping = stratified(labels, families, INNER_FOLDS, seed)["1"]
    return (inner, stopping) if np.bincount(labels[stopping], minlength=2).min() >= FEWEST_TO_STOP_ON else None


def _epoch(
    network: Network,
    optimizer: torch.optim.Optimizer,
    data: Data,
    batch_size: int,
    margins: Tensor,
    class_weights: Tensor,
) -> None:
    network.train()
    labels = torch.from_numpy(data.cohort.labels[data.cohort.owners]).to(margins.device)
    weights = class_weights[labels] * margins.new_tensor(data.cohort.run_weights)
    weights /= weights.mean()
    for runs in torch.randperm(len(labels)).tensor_split(-(-len(labels) // batch_size)):
        x, lengths, covariates = data.batch(runs.numpy(), margins)
        y = labels[runs]
        logits = network.fuse(network.path_logits(x, lengths, covariates), covariates) - (2 * y - 1) * margins[y]
        optimizer.zero_grad()
        functional.binary_cross_entropy_with_logits(logits, y.to(logits), weights[runs]).backward()
        optimizer.step()


def train(network: Network, data: Data, spec: Spec, seed: int) -> int:
    """Train in place, keep the best epoch's weights, and return the number of epochs run.

    Where the inner tenth would hold under five of a class, everyone is trained on for `max_epochs`. stDNN has a second
    stage with class weights: stopping early ends a stage, so it never skips that one. Nor does it stop while it still
    gives everyone one class: with a rare class, that accuracy is flat for many epochs.
    """
    split = stopping_split(data.cohort, seed)
    data, stopping = map(data.subset, split) if split else (data, None)
    counts = next(network.parameters()).new_tensor(np.bincount(data.cohort.labels, minlength=2)).clamp(min=1)
    margins, stages = torch.zeros_like(counts), [(spec.max_epochs, torch.ones_like(counts))]
    if isinstance(network, StDNN):
        late = max(1, round(REWEIGHTED_SHARE * spec.max_epochs))
        margins = ldam_margins(counts)
        stages = [(spec.max_epochs - late, torch.ones_like(counts)), (late, effective_weights(counts))]
    optimizer = torch.optim.Adam(network.parameters(), spec.learning_rate, weight_decay=spec.weight_decay, fused=True)
    done, best_state = 0, None
    for epochs, class_weights in stages:
        best, best_epoch = -1.0, 0
        for epoch in range(epochs):
            _epoch(network, optimizer, data, spec.batch_size, margins, class_weights)
            done += 1
            if stopping is None:
                continue
            labels = stopping.cohort.labels
            called = person_logits(network, stopping, together=spec.batch_size)[:, -1] > 0
            accuracy = float(np.average(called == labels, weights=class_weights.cpu().numpy()[labels]))
            unstarted = isinstance(network, StDNN) and called.all() == called.any() and accuracy == best
            if accuracy > best or unstarted:
                best, best_epoch, best_state = accuracy, epoch, copy.deepcopy(network.state_dict())
            elif epoch - best_epoch >= spec.patience:
                break
    if best_state:
        network.load_state_dict(best_state)
    network.eval()
    return done
