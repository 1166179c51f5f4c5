"""Turning scores into probabilities on inner folds, and probabilities into classes."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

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
    return [(train, test) for train, test in splits.values() if len(set(strata[train])) == 2 and len(test) > 0]


def threshold_for(labels: Array) -> float:
    """Return the probability above which any model that was trained on these labels calls a person positive.

    A rare class's calibrated probability seldom passes a half. Its prevalence is the cut that serves both classes best.
    """
    prevalence = float(labels.mean())
    if abs(prevalence - EVEN) <= BALANCED_WITHIN:
        return EVEN
    return prevalence


def logistic_weights(scores: Array, labels: Array, penalty: float) -> tuple[Array, float]:
    """Fit logistic regression on (people, scores), and return its weights, none negative, and its intercept.

    The ridge penalty is on the standardised weights. A score that never varies gets no weight.
    """
    mean, sd = scores.mean(axis=0), scores.std(axis=0)
    sd = np.where(sd > 1e-6, sd, np.inf)
    design = np.column_stack([np.ones(len(labels)), (scores - mean) / sd])

    def loss_and_gradient(beta: Array) -> tuple[float, Array]:
        logits = design @ beta
        penalised = np.r_[0, beta[1:]]  # all but the intercept
        loss = np.logaddexp(0, logits).sum() - labels @ logits + penalty * penalised @ penalised / 2
        gradient = design.T @ (special.expit(logits) - labels) + penalty * penalised
        return loss, gradient

    bounds = [(None, None)] + [(SMALLEST_WEIGHT, None)] * scores.shape[1]
    beta = optimize.minimize(loss_and_gradient, np.zeros(design.shape[1]), jac=True, bounds=bounds).x
    weights = beta[1:] / sd
    return weights, beta[0] - weights @ mean


def logit_scale(inner_scores: Array, labels: Array) -> float:
    """Return the factor that puts a ridge's scores on the scale of logits. It is at least one."""
    slopes, _ = logistic_weights(inner_scores[:, None], labels, penalty=1.0)
    return max(float(slopes[0]), 1.0)
