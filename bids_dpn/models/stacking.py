"""Fitting the default model by stacking.

Each path is fitted without one inner fold of the training set at a time, so that everyone has a score from a fit that
never saw them. Every penalty and weight is then chosen on those scores.
"""

from collections.abc import Iterator

import numpy as np
import torch

from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.splits import seed_for
from bids_dpn.models.calibration import Fusion, InnerFolds, inner_folds, logit_scale, score_weights
from bids_dpn.models.crops import train_on_crops
from bids_dpn.models.fusion import MEMBERS, Connectivity, DualPathConn
from bids_dpn.models.response import fit_response
from bids_dpn.models.ridge import ridge_on_features
from bids_dpn.models.spec import Spec
from bids_dpn.models.tangent import flatten, tangent, unflatten, whitener
from bids_dpn.models.training import Data, Trained, person_logits
from bids_dpn.types import Array

SMOOTHING_SECONDS = 1.5  # the SD of the Gaussian that weighs a volume's neighbours, for connectivity
FUSION_PENALTY = 0.5


@torch.no_grad()
def fit_connectivity(path: Connectivity, cohort: Cohort, inner: InnerFolds) -> Array:
    """Fit the connectivity path in place, and return each person's logit from their inner fold."""

    def smoothed_runs() -> Iterator[torch.Tensor]:
        return (path.smooth(torch.from_numpy(run).to(path.kernel)) for run in cohort.runs())

    path.kernel[1] = np.exp(-0.5 * (cohort.tr / SMOOTHING_SECONDS) ** 2)
    variances = [float(run.square().mean()) for run in smoothed_runs()]
    path.kernel /= np.average(variances, weights=cohort.run_weights) ** 0.5  # back to unit variance
    path.whitening.copy_(whitener(smoothed_runs(), cohort.run_weights.tolist()))

    tangents = (flatten(tangent(run, path.whitening)).cpu().numpy() for run in smoothed_runs())
    weights, intercept, scores = ridge_on_features(cohort.per_person(tangents, "f4"), cohort, inner)
    to_logits = logit_scale(scores, cohort)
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
    """Fit the paths and the covariates apart, then fuse their inner-fold scores by regression.

    They are fused twice, with the response path and without, so that the model is calibrated on other films too.
    """
    cohort = data.cohort
    inner = inner_folds(cohort, MEMBERS, seed)
    member_logits = _fit_members(network, cohort, inner, spec, seed)
    connectivity_logits = fit_connectivity(network.connectivity, cohort, inner)
    slopes, intercept, covariate_scores = ridge_on_features(data.covariates.copy(), cohort, inner)

    def fusion_of(*logits: Array) -> Fusion:
        weights, bias = score_weights(np.column_stack([*logits, covariate_scores]), cohort, FUSION_PENALTY)
        path_weights, covariate_weight = weights[:-1], weights[-1]
        return Fusion(path_weights, covariate_weight * slopes, bias + covariate_weight * intercept)

    fusion = fusion_of(member_logits, connectivity_logits)
    network.weights.copy_(torch.from_numpy(fusion.weights))
    network.offset.copy_(torch.from_numpy(np.r_[fusion.bias, fusion.slopes]))
    network.eval()
    if not cohort.stimulus:
        return Trained(spec.max_epochs)
    path, response_logits = fit_response(cohort, inner)
    return Trained(spec.max_epochs, response=(path, fusion_of(member_logits, connectivity_logits, response_logits)))
