"""Fitting the default model by stacking.

Each path is fitted without one inner fold of the training set at a time, so that everyone has a score from a fit that
never saw them. Every penalty and weight is then chosen on those scores.
"""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import linalg

from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.splits import seed_for
from bids_dpn.models.calibration import InnerFolds, inner_folds, logistic_weights
from bids_dpn.models.crops import train_on_crops
from bids_dpn.models.fusion import MEMBERS, Connectivity, DualPathConn
from bids_dpn.models.spec import Spec
from bids_dpn.models.tangent import flatten, tangent, unflatten, whitener
from bids_dpn.models.training import Data, Trained, person_logits
from bids_dpn.types import Array

SMOOTHING_SECONDS = 1.5  # the SD of the Gaussian that weighs a volume's neighbours, for connectivity
PENALTIES = (0.03, 0.1, 0.3, 1, 3, 10)  # of ridge, in units of a participant's mean squared distance from the mean
FUSION_PENALTY = 0.5


def _ridge(gram: Array, labels: Array, penalty: float) -> tuple[Array, float]:
    """Solve ridge regression in its dual form, with an intercept and both classes weighing the same.

    `gram` holds the dot products of the features, (people, people). Returns the coefficients a and the intercept b. A
    new person's score is k . a + b, with k their dot products with these people.
    """
    weights = len(labels) / (2 * np.bincount(labels)[labels])
    signs = 2.0 * labels - 1
    factor = linalg.cho_factor(gram + np.diag(penalty / weights), check_finite=False)
    for_signs, for_ones = linalg.cho_solve(factor, np.column_stack([signs, np.ones(len(labels))])).T
    intercept = for_signs.sum() / for_ones.sum()
    return for_signs - intercept * for_ones, intercept


def _tuned_ridge(features: Array, labels: Array, inner: InnerFolds) -> tuple[Array, float, Array]:
    """Fit ridge with the penalty that does best on the inner folds. `features`, (people, n), are centred in place.

    Returns the weights and the intercept fitted on everyone, and each person's score from their inner fold.
    """
    mean = features.mean(axis=0)
    features -= mean
    gram = (features @ features.T).astype("f8")
    penalty_unit = gram.diagonal().mean() or 1.0
    scores = np.zeros((len(PENALTIES), len(labels)))
    for train, test in inner:
        for row, penalty in enumerate(PENALTIES):
            dual, intercept = _ridge(gram[np.ix_(train, train)], labels[train], penalty * penalty_unit)
            scores[row, test] = gram[np.ix_(test, train)] @ dual + intercept

    # The scores' correlation with the labels is steadier than their AUC.
    centred = scores - scores.mean(axis=1, keepdims=True)
    correlations = centred @ labels / np.linalg.norm(centred, axis=1).clip(min=1e-12)
    best = int(np.argmax(correlations))
    dual, intercept = _ridge(gram, labels, PENALTIES[best] * penalty_unit)
    weights = dual.astype(features.dtype) @ features
    return weights, intercept - float(weights @ mean), scores[best]


@torch.no_grad()
def _fit_connectivity(path: Connectivity, cohort: Cohort, inner: InnerFolds) -> Array:
    """Fit the connectivity path in place, and return each person's logit from their inner fold."""

    def smoothed_runs() -> Iterator[torch.Tensor]:
        return (path.smooth(torch.from_numpy(run).to(path.kernel)) for run in cohort.runs())

    path.kernel[1] = np.exp(-0.5 * (cohort.tr / SMOOTHING_SECONDS) ** 2)
    variances = [float(run.square().mean()) for run in smoothed_runs()]
    path.kernel /= np.average(variances, weights=cohort.run_weights) ** 0.5  # back to unit variance
    path.whitening.copy_(whitener(smoothed_runs(), cohort.run_weights.tolist()))

    tangents = (flatten(tangent(run, path.whitening)).cpu().numpy() for run in smoothed_runs())
    weights, intercept, scores = _tuned_ridge(cohort.per_person(tangents, "f4"), cohort.labels, inner)
    slopes, _ = logistic_weights(scores[:, None], cohort.labels, penalty=1.0)
    to_logits = max(slopes[0], 1.0)
    path.weight.copy_(unflatten(torch.from_numpy(to_logits * weights)))
    path.bias.fill_(to_logits * intercept)
    return to_logits * scores


def _fit_members(network: DualPathConn, cohort: Cohort, inner: InnerFolds, spec: Spec, seed: int) -> Array:
    """Train each member without one inner fold, and return (people, 2): their global and attention logits from it.

    Where there are fewer inner folds than members, the remaining members train on everyone.
    """
    logits = np.zeros((len(cohort), 2))
    without_covariates = Data(cohort, np.empty((len(cohort), 0)))
    for index, member in enumerate(network.members):
        if index < len(inner):
            train, test = inner[index]
            train_on_crops(member, cohort.subset(train), spec, seed_for(seed, index))
            logits[test] = person_logits(member, without_covariates.subset(test), together=16)[:, :2]
        else:
            train_on_crops(member, cohort, spec, seed_for(seed, index))
    return logits


def fit_stack(network: DualPathConn, data: Data, spec: Spec, seed: int) -> Trained:
    """Fit the three paths and the covariates apart, then fuse their inner-fold scores by logistic regression."""
    cohort = data.cohort
    inner = inner_folds(cohort, MEMBERS, seed)
    member_logits = _fit_members(network, cohort, inner, spec, seed)
    connectivity_logits = _fit_connectivity(network.connectivity, cohort, inner)
    slopes, intercept, covariate_scores = _tuned_ridge(data.covariates.copy(), cohort.labels, inner)

    scores = np.column_stack([member_logits, connectivity_logits, covariate_scores])
    weights, bias = logistic_weights(scores, cohort.labels, FUSION_PENALTY)
    path_weights, covariate_weight = weights[:-1], weights[-1]
    offset = np.r_[bias + covariate_weight * intercept, covariate_weight * slopes]
    network.weights.copy_(torch.from_numpy(path_weights))
    network.offset.copy_(torch.from_numpy(offset))
    network.eval()
    return Trained(spec.max_epochs)
