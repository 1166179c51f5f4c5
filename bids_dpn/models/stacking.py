"""Fitting the default model. Every choice and weight comes from predictions for inner folds of the training set."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import linalg, optimize, special

from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.splits import fewest_families, seed_for, stratified
from bids_dpn.models.crops import train_on_crops
from bids_dpn.models.fusion import MEMBERS, Connectivity, DualPathConn
from bids_dpn.models.spec import Spec
from bids_dpn.models.tangent import flatten, tangent, unflatten, whitener
from bids_dpn.models.training import Data, Trained, person_logits
from bids_dpn.types import Array

Inner = list[tuple[Array, Array]]

SMOOTHING_SECONDS = 1.5
PENALTIES = (0.03, 0.1, 0.3, 1, 3, 10)  # of ridge, in units of a participant's mean squared distance from the mean
FUSION_PENALTY = 0.5
SMALLEST_WEIGHT = 1e-3  # keeps the fused ranking and maps defined where no path predicts anything
BALANCED_WITHIN = 0.1  # classes count as balanced where the prevalence is this near a half


def _ridge(gram: Array, labels: Array, penalty: float) -> tuple[Array, float]:
    """Solve ridge regression with an intercept in its dual form, both classes weighing the same.

    The score is k . a + b.
    """
    weights = len(labels) / (2 * np.bincount(labels)[labels])
    factor = linalg.cho_factor(gram + np.diag(penalty / weights), check_finite=False)
    fitted, ones = linalg.cho_solve(factor, np.column_stack([2.0 * labels - 1, np.ones(len(labels))])).T
    intercept = fitted.sum() / ones.sum()
    return fitted - intercept * ones, intercept


def _linear(features: Array, labels: Array, inner: Inner) -> tuple[Array, float, Array]:
    """Choose a ridge penalty on the inner folds.

    Return the weights and intercept fitted on everyone, and the inner-fold scores.
    """
    mean = features.mean(0)
    features -= mean
    gram = (features @ features.T).astype("f8")
    unit = gram.diagonal().mean() or 1.0
    scores = np.zeros((len(PENALTIES), len(labels)))
    for train, test in inner:
        for row, penalty in zip(scores, PENALTIES, strict=True):
            dual, intercept = _ridge(gram[np.ix_(train, train)], labels[train], penalty * unit)
            row[test] = gram[np.ix_(test, train)] @ dual + intercept
    centred = scores - scores.mean(1, keepdims=True)
    correlations = centred @ labels / np.linalg.norm(centred, axis=1).clip(1e-12)  # steadier than AUC
    best = int(np.argmax(correlations))
    dual, intercept = _ridge(gram, labels, PENALTIES[best] * unit)
    weights = dual.astype(features.dtype) @ features
    return weights, intercept - float(weights @ mean), scores[best]


def _logistic(scores: Array, labels: Array, penalty: float) -> tuple[Array, float]:
    """Fit positive weights and an intercept, with a ridge penalty on the standardised weights."""
    mean, sd = scores.mean(0), np.where(scores.std(0) > 1e-6, scores.std(0), np.inf)
    design = np.column_stack([np.ones(len(labels)), (scores - mean) / sd])

    def loss(beta: Array) -> tuple[float, Array]:
        logits, shrunk = design @ beta, np.r_[0, beta[1:]]
        value = np.logaddexp(0, logits).sum() - labels @ logits + penalty * shrunk @ shrunk / 2
        return value, design.T @ (special.expit(logits) - labels) + penalty * shrunk

    bounds = [(None, None)] + [(SMALLEST_WEIGHT, None)] * scores.shape[1]
    beta = optimize.minimize(loss, np.zeros(design.shape[1]), jac=True, bounds=bounds).x
    return beta[1:] / sd, beta[0] - beta[1:] / sd @ mean


@torch.no_grad()
def _fit_connectivity(path: Connectivity, cohort: Cohort, inner: Inner) -> Array:
    """Fit the path in place, and return its inner-fold logits."""

    def runs() -> Iterator[torch.Tensor]:
        return (path.smooth(torch.from_numpy(run).to(path.kernel)) for run in cohort.runs())

    path.kernel[1] = np.exp(-0.5 * (cohort.tr / SMOOTHING_SECONDS) ** 2)
    path.kernel /= np.average([float(run.square().mean()) for run in runs()], weights=cohort.run_weights) ** 0.5
    path.whitening.copy_(whitener(runs(), cohort.run_weights.tolist()))
    features = cohort.per_person((flatten(tangent(run, path.whitening)).cpu().numpy() for run in runs()), "f4")
    weights, intercept, scores = _linear(features, cohort.labels, inner)
    slope = max(_logistic(scores[:, None], cohort.labels, 1.0)[0][0], 1.0)  # from ridge scores to logits
    path.weight.copy_(unflatten(torch.from_numpy(slope * weights)))
    path.bias.fill_(slope * intercept)
    return slope * scores


def _inner_folds(cohort: Cohort, seed: int) -> Inner:
    folds = min(MEMBERS, fewest_families(cohort.labels, cohort.families))
    splits = stratified(cohort.labels, cohort.families, folds, seed).values() if folds > 1 else []
    return [(train, test) for train, test in splits if len(set(cohort.labels[train])) == 2 and len(test)]


def _threshold(labels: Array) -> float:
    """Return the probability above which a person is called positive.

    A rare class's calibrated probability seldom passes a half. Its prevalence is the cut that serves both classes best.
    """
    prevalence = float(labels.mean())
    if abs(prevalence - 0.5) <= BALANCED_WITHIN:
        return 0.5
    return prevalence


def fit_stack(network: DualPathConn, data: Data, spec: Spec, seed: int) -> Trained:
    """Train each member without one inner fold, so that everyone has a prediction to fit the fusion on."""
    cohort = data.cohort
    inner = _inner_folds(cohort, seed)
    scores = np.zeros((len(cohort), 4))
    for index, member in enumerate(network.members):
        train, test = inner[index] if index < len(inner) else (np.arange(len(cohort)), None)
        train_on_crops(member, cohort.subset(train), spec, seed_for(seed, index))
        if test is not None:
            held_out = Data(cohort, data.covariates[:, :0]).subset(test)
            scores[test, :2] = person_logits(member, held_out, together=16)[:, :2]
    scores[:, 2] = _fit_connectivity(network.connectivity, cohort, inner)
    slopes, intercept, scores[:, 3] = _linear(data.covariates.copy(), cohort.labels, inner)
    weights, bias = _logistic(scores, cohort.labels, FUSION_PENALTY)
    network.weights.copy_(torch.from_numpy(weights[:3]))
    network.offset.copy_(torch.from_numpy(np.r_[bias + weights[3] * intercept, weights[3] * slopes]))
    network.eval()
    return Trained(spec.max_epochs, threshold=_threshold(cohort.labels))
