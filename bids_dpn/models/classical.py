"""Baselines from scikit-learn.

Each sees one row per person, the mean over their runs, and keeps only its predictions.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import logit
from sklearn import dummy, ensemble, linear_model, neighbors, svm, tree
from sklearn.exceptions import ConvergenceWarning

from bids_dpn.cohort.data import Cohort
from bids_dpn.models.adjustment import for_features
from bids_dpn.models.spec import Spec
from bids_dpn.models.tangent import flatten, tangent, whitener
from bids_dpn.stats.encoding import Encoding
from bids_dpn.types import Array

SITE_DECODER = "site-decoder"
Features = Callable[[Cohort], Array]


def _classifier(model: str, seed: int, people: int) -> Any:
    return {
        "majority": dummy.DummyClassifier(),
        "knn": neighbors.KNeighborsClassifier(min(5, people)),
        "tree": tree.DecisionTreeClassifier(random_state=seed),
        "svm": svm.LinearSVC(random_state=seed),
        "ridge": linear_model.RidgeClassifier(),
        "lasso": linear_model.LogisticRegression(l1_ratio=1, solver="liblinear", random_state=seed),
        "forest": ensemble.RandomForestClassifier(random_state=seed),
        SITE_DECODER: linear_model.RidgeClassifier(class_weight="balanced"),
    }.get(model, linear_model.LogisticRegression(max_iter=1000))


def _correlations(cohort: Cohort) -> Array:
    upper = np.triu_indices(cohort.series.shape[1], 1)
    return cohort.per_person(((run.T @ run)[upper] / len(run) for run in cohort.runs()), "f4")


def _confounds(train: Cohort) -> Features:
    def table(cohort: Cohort) -> pd.DataFrame:
        return cohort.covariates.assign(mean_fd=cohort.people["mean_fd"], duration=cohort.people["duration"].round(3))

    encoding = Encoding.fit(table(train))
    return lambda cohort: encoding.apply(table(cohort))


def _tangents(train: Cohort) -> Features:
    whitening = whitener(map(torch.from_numpy, train.runs()), train.run_weights.tolist())
    return lambda cohort: cohort.per_person(
        (flatten(tangent(torch.from_numpy(run), whitening)).numpy() for run in cohort.runs()), "f4"
    )


def _features(model: str, train: Cohort) -> Features:
    if model == "majority":
        return lambda cohort: np.zeros((len(cohort), 1))
    if model == "confounds":
        return _confounds(train)
    return _tangents(train) if model in ("tangent", SITE_DECODER) else _correlations


class ClassicalModel:
    """A classifier on connectivity, on confounds, or on nothing.

    The site decoder predicts site instead of the label.
    """

    def __init__(self, spec: Spec, train: Cohort, seed: int) -> None:
        self.decodes_site = spec.model == SITE_DECODER
        self.features = _features(spec.model, train)
        features = self.features(train)
        self.adjust = for_features(spec.control, features, train)
        targets = train.people["site"].fillna("n/a").to_numpy(str) if self.decodes_site else train.labels
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.classifier = _classifier(spec.model, seed, len(train)).fit(self.adjust(features, train), targets)

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return each person's logit as `fused`; for the site decoder, whether it was `correct`."""
        features = self.adjust(self.features(cohort), cohort)
        if self.decodes_site:
            return pd.DataFrame(
                {"correct": self.classifier.predict(features) == cohort.people["site"].fillna("n/a").to_numpy(str)}
            )
        if hasattr(self.classifier, "decision_function"):
            scores = self.classifier.decision_function(features)
        else:
            scores = logit(self.classifier.predict_proba(features)[:, 1].clip(1e-6, 1 - 1e-6))
        return pd.DataFrame({"fused": scores.astype("f8"), "threshold": 0.5})
