"""The one way in which anything is fitted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from bids_dpn.cohort.data import Cohort
from bids_dpn.errors import DataError
from bids_dpn.models.adjustment import for_series
from bids_dpn.models.devices import own_device, torch_threads
from bids_dpn.models.neural import NeuralModel
from bids_dpn.models.several import OneAgainstOthers
from bids_dpn.models.spec import Spec
from bids_dpn.stats.encoding import Encoding


class Predictor(Protocol):
    """A fitted model."""

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return a row per person, with each output's score `fused` and, for groups, the `threshold` of a call."""


@dataclass(frozen=True)
class _Adjusted:
    """A model that was fitted on series adjusted by a control, and adjusts new ones alike."""

    adjust: Callable[[Cohort], Cohort]
    model: Predictor

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        return self.model.predict(self.adjust(cohort))


@contextmanager
def reproducible() -> Iterator[None]:
    """Compute on one thread, and on CUDA in full precision with deterministic convolutions."""
    exact_cudnn = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    with torch_threads(1), threadpool_limits(1), exact_cudnn:
        yield


def _network_covariates(spec: Spec, train: Cohort) -> pd.DataFrame:
    """Return the covariates that a network is given."""
    covariates = train.covariates
    if spec.screen:
        if spec.kind.default_covariates is not None:
            covariates = covariates.filter(spec.kind.default_covariates)
        harmless = [name for name in covariates if not train.target.is_given_away_by(covariates[name], train.labels)]
        covariates = covariates[harmless]
    if spec.control == "combat-nosite":
        covariates = covariates.drop(columns="site", errors="ignore")
    return covariates


def _fit_networks(spec: Spec, train: Cohort, encoding: Encoding, seed: int, device: str) -> Predictor:
    models = tuple(NeuralModel.fit(spec, part, encoding, seed, device) for part in train.by_output())
    return OneAgainstOthers(models) if train.target.is_several else models[0]


def fit(spec: Spec, train: Cohort, seed: int, device: str = "cpu") -> Predictor:
    """Fit a model, and everything around it, on `train` alone. The result depends on nothing else."""
    if len(set(train.classes)) < len(train.target.levels):
        fault = "lacks a group" if train.target.is_several else "holds only one class"
        if train.target.is_number:
            fault = f"holds only one value of {train.target.name}"
        raise DataError(f"A training set of {len(train)} participants {fault}. Use fewer folds, or more participants.")
    if not spec.kind.is_network:
        from bids_dpn.models.classical import ClassicalModel  # a network has no need of scikit-learn's classifiers

        return ClassicalModel(spec, train, seed)
    encoding = Encoding.fit(_network_covariates(spec, train))
    device = own_device(device)
    if not spec.control:
        return _fit_networks(spec, train, encoding, seed, device)
    adjust = for_series(spec.control, train)
    return _Adjusted(adjust, _fit_networks(spec, adjust(train), encoding, seed, device))
