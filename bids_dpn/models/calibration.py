"""Turning scores into probabilities on inner folds, and probabilities into classes."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.splits import fewest_families, stratified
from bids_dpn.types import Array

InnerFolds = list[tuple[Array, Array]]  # positions of the training and the held-out people

SMALLEST_WEIGHT = 1e-3  # keeps a ranking and its maps defined where nothing predicts anything
BALANCED_WITHIN = 0.1  # classes count as balanced where the prevalence is this near a half
EVEN = 0.5


class Fusion(NamedTuple):
    """fused = `weights` . the paths' logits + `slopes` . covariates + `bias`."""

    weights: Array
    slopes: Array
    bias: float

    def fuse(self, logits: Array, covariates: Array) -> float:
        """Combine one run's logits, (paths,), with its owner's covariates."""
        return float(logits @ self.weights + covariates @ self.slopes + self.bias)


def inner_folds(cohort: Cohort, count: int, seed: int) -> InnerFolds:
    """Return `count` folds of a training set; fewer, or none, where a class has too few families."""
    strata = cohort.strata
    count = min(count, fewest_families(strata, cohort.families))
    if count < 2:
        return []
    splits = stratified(strata, cohort.families, count, seed)
    return [(train, test) for train, test in splits.values() if set(strata[train]) == set(strata) and len(test) > 0]


def threshold_for(cohort: Cohort) -> float | None:
    """Return the probability above which any model that was trained on these people calls a person positive.

    A rare class's calibrated probability seldom passes a half. Its prevalence is the cut that serves both classes best.
    A number has no threshold.
    """
    if cohort.target.is_number:
        return None
    prevalence = float(cohort.labels.mean())
    if abs(prevalence - EVEN) <= BALANCED_WITHIN:
        return EVEN
    return prevalence


def score_weights(scores: Array, cohort: Cohort, penalty: float) -> tuple[Array, float]:
    """Regress the labels on (people, scores), and return the weights, none negative, and the intercept.

    The regression is logistic for groups and linear for a number. The ridge penalty is on the standardised weights. A
    score that never varies gets no weight.
    """
    labels = cohort.labels
    mean, sd = scores.mean(axis=0), scores.std(axis=0)
    sd = np.where(sd > 1e-6, sd, np.inf)
    design = np.column_stack([np.ones(len(labels)), (scores - mean) / sd])

    def loss_and_gradient(beta: Array) -> tuple[float, Array]:
        deviance, slopes = cohort.target.deviance(design @ beta, labels)
        penalised = np.r_[0, beta[1:]]  # all but the intercept
        return deviance + penalty * penalised @ penalised / 2, design.T @ slopes + penalty * penalised

    bounds = [(None, None)] + [(SMALLEST_WEIGHT, None)] * scores.shape[1]
    beta = optimize.minimize(loss_and_gradient, np.zeros(design.shape[1]), jac=True, bounds=bounds).x
    weights = beta[1:] / sd
    return weights, beta[0] - weights @ mean


def logit_scale(inner_scores: Array, cohort: Cohort) -> float:
    """Return the factor that puts a ridge's scores on the scale of logits, or of the labels. It is at least one."""
    slopes, _ = score_weights(inner_scores[:, None], cohort, penalty=1.0)
    return max(float(slopes[0]), 1.0)
