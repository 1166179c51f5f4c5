"""Baselines: a scikit-learn classifier on one row of features for each person, the mean over their runs.

A kind of features is a function that learns what it must from the training cohort, and returns the function that
computes them for any cohort. Baselines are never saved; only their predictions are.
"""

import warnings
from collections.abc import Callable
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import torch
from scipy.special import logit
from sklearn.exceptions import ConvergenceWarning

from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.missingness import filled_volumes, missing_regions
from bids_dpn.models.adjustment import for_features
from bids_dpn.models.spec import Spec
from bids_dpn.models.tangent import flatten, tangent, whitener
from bids_dpn.stats.encoding import Encoding
from bids_dpn.types import Array

Features = Callable[[Cohort], Array]  # returns (people, features)

FILLER_SCALE = 2.0  # gives a region that half of the people lack an SD of one
SMALLEST_PROBABILITY = 1e-6  # keeps the logit of a unanimous vote finite


def no_features(train: Cohort) -> Features:  # noqa: ARG001
    """Describe everyone by a single zero."""
    return lambda cohort: np.zeros((len(cohort), 1))


def correlations(train: Cohort) -> Features:
    """Describe a person by the correlation of each pair of regions."""
    pairs = np.triu_indices(train.n_regions, 1)

    def features(cohort: Cohort) -> Array:
        by_run = ((run.T @ run)[pairs] / len(run) for run in cohort.runs())
        return cohort.per_person(by_run, "f4")

    return features


def confounds(train: Cohort) -> Features:
    """Describe a person by their confounds, and by all else that a model sees but the brain: covariates and filler."""

    def unscaled(cohort: Cohort) -> tuple[pd.DataFrame, Array]:
        """Return what is standardised, and the shares that say where filler lies. Rare ones would be blown up."""
        missing, filled = missing_regions(cohort), filled_volumes(cohort)
        table = cohort.confounds.assign(**cohort.covariates).assign(
            missing_regions=missing.mean(axis=1),
            filled_volumes=filled.pop("filled_volumes"),
            longest_gap=filled.pop("longest_gap"),
        )
        return table, np.hstack([missing, filled])

    table, places = unscaled(train)
    encoding = Encoding.fit(table)
    varying = np.ptp(places, axis=0) > 0

    def features(cohort: Cohort) -> Array:
        table, places = unscaled(cohort)
        return np.hstack([encoding.apply(table), FILLER_SCALE * places[:, varying]])

    return features


def tangents(train: Cohort) -> Features:
    """Describe a person by their covariance, in the tangent space at the training set's mean covariance."""
    whitening = whitener(map(torch.from_numpy, train.runs()), train.run_weights.tolist())

    def features(cohort: Cohort) -> Array:
        by_run = (flatten(tangent(torch.from_numpy(run), whitening)).numpy() for run in cohort.runs())
        return cohort.per_person(by_run, "f4")

    return features


def _sites(cohort: Cohort) -> Array:
    return cohort.people["site"].fillna("n/a").to_numpy(str)


class ClassicalModel:
    """A baseline, fitted on `train` with the features and the classifier of its `ModelKind`."""

    def __init__(self, spec: Spec, train: Cohort, seed: int) -> None:
        self.decodes_site = spec.kind.decodes_site
        self.features: Features = resolve_name(spec.kind.features)(train)
        features = self.features(train)
        self.adjust = for_features(spec.control, features, train)
        targets = _sites(train) if self.decodes_site else train.labels
        self.classifier = resolve_name(spec.kind.builder)(seed, len(train))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.classifier.fit(self.adjust(features, train), targets)

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return each person's logit as `fused`; or, where site is decoded, whether it was `correct`."""
        features = self.adjust(self.features(cohort), cohort)
        if self.decodes_site:
            return pd.DataFrame({"correct": self.classifier.predict(features) == _sites(cohort)})
        if hasattr(self.classifier, "decision_function"):
            logits = self.classifier.decision_function(features)
        else:
            probabilities = self.classifier.predict_proba(features)[:, 1]
            logits = logit(probabilities.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY))
        return pd.DataFrame({"fused": logits.astype("f8"), "threshold": 0.5})
