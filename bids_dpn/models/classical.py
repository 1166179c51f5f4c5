"""Baselines: a scikit-learn estimator on one row of features for each person, the mean over their runs.

A kind of features is a function that learns what it must from the training cohort, and returns the function that
computes them for any cohort. Baselines are never saved; only their predictions are.
"""

import warnings
from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import logit
from sklearn.exceptions import ConvergenceWarning

from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.missingness import filled_volumes, missing_regions
from bids_dpn.models.adjustment import for_features
from bids_dpn.models.calibration import EVEN, InnerFolds, inner_folds, score_weights, threshold_for
from bids_dpn.models.kinds import ModelKind
from bids_dpn.models.several import side_by_side
from bids_dpn.models.spec import Spec
from bids_dpn.models.tangent import flatten, tangent, whitener
from bids_dpn.stats.encoding import Encoding
from bids_dpn.types import Array

Features = Callable[[Cohort], Array]  # returns (people, features)

CALIBRATION_FOLDS = 3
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


def _logits(classifier: Any, features: Array) -> Array:
    if hasattr(classifier, "decision_function"):
        return classifier.decision_function(features).astype("f8")
    probabilities = classifier.predict_proba(features)[:, 1]
    return logit(probabilities.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)).astype("f8")


def _fitted(estimator: Any, features: Array, targets: Array) -> Any:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return estimator.fit(features, targets)


class _Output:
    """An estimator of one output, with the slope and the intercept that turn its scores into logits, or a number.

    A threshold other than a half needs true probabilities, so the scores are then calibrated on inner folds.
    """

    def __init__(self, kind: ModelKind, features: Array, train: Cohort, seed: int) -> None:
        self.is_number = train.target.is_number
        self.build = partial(resolve_name(kind.regressor if self.is_number else kind.builder), seed)
        labels, self.slope, self.intercept = train.target.standardised(train.labels)
        self.estimator = _fitted(self.build(len(labels)), features, labels)
        self.threshold = threshold_for(train)
        if self.threshold is not None and not kind.follows_threshold_rule:
            self.threshold = EVEN
        if self.threshold not in (EVEN, None):
            self._calibrate(features, train, inner_folds(train, CALIBRATION_FOLDS, seed))

    def _calibrate(self, features: Array, cohort: Cohort, inner: InnerFolds) -> None:
        if not inner:
            return
        scores = []
        for train, test in inner:
            classifier = _fitted(self.build(len(train)), features[train], cohort.labels[train])
            scores.append(_logits(classifier, features[test]))
        held_out = cohort.subset(np.concatenate([test for _, test in inner]))
        slopes, self.intercept = score_weights(np.concatenate(scores)[:, None], held_out, penalty=1.0)
        self.slope = slopes[0]

    def predict(self, features: Array) -> pd.DataFrame:
        scores = self.estimator.predict(features).astype("f8") if self.is_number else _logits(self.estimator, features)
        table = pd.DataFrame({"fused": self.slope * scores + self.intercept})
        return table if self.threshold is None else table.assign(threshold=self.threshold)


class ClassicalModel:
    """A baseline, fitted on `train` with the features and the estimator of its `ModelKind`."""

    def __init__(self, spec: Spec, train: Cohort, seed: int) -> None:
        self.features: Features = resolve_name(spec.kind.features)(train)
        features = self.features(train)
        self.adjust = for_features(spec.control, features, train)
        features = self.adjust(features, train)
        self.site_decoder = None
        if spec.kind.decodes_site:
            self.site_decoder = _fitted(resolve_name(spec.kind.builder)(seed, len(train)), features, _sites(train))
        else:
            self.outputs = [_Output(spec.kind, features, part, seed) for part in train.by_output()]

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return each person's score as `fused`; or, where site is decoded, whether it was `correct`."""
        features = self.adjust(self.features(cohort), cohort)
        if self.site_decoder is not None:
            return pd.DataFrame({"correct": self.site_decoder.predict(features) == _sites(cohort)})
        return side_by_side((output.predict(features) for output in self.outputs), cohort.target.suffixes)
