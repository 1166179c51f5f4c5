"""The weights that take out the noise that regions share."""

import numpy as np

from bids_dpn.analyses.findings.steps import Steps
from bids_dpn.stats import wild
from bids_dpn.stats.adjusted import Model
from bids_dpn.types import Array

SHRINKAGE = 0.1  # of the regions' correlations toward zero


def noise_weights(steps: Steps, model: Model) -> Array:
    """Return the shrunk inverse of the regions' covariance, (regions, regions)."""
    return _shrunk_inverse(_restored_covariance(steps, model))


def _restored_covariance(steps: Steps, model: Model) -> Array:
    """Return the covariance of the scores with their `wild.lost_shares` put back.

    Weights shrink whatever they were estimated from. If the observed totals were less a part of the covariance than
    the draws are, they would come out larger.
    """
    weights = _shrunk_inverse(steps.covariance)
    squares = sum(np.vecdot(scores @ weights, scores) for scores in steps.scores)
    lost = wild.lost_shares(model, np.asarray(squares)[:, None])[:, 0]
    lost_each = (lost / np.bincount(model.families)).astype("f4")
    cross = (lost_each @ steps.scores).T @ steps.totals
    return steps.covariance + cross + cross.T + (lost @ lost_each) * steps.totals.T @ steps.totals


def _shrunk_inverse(covariance: Array) -> Array:
    """Invert a covariance, with its correlations shrunk toward zero. A region with no data gets no weight."""
    variances = np.diag(covariance)
    if not variances.any():
        return np.zeros(covariance.shape, "f4")
    scale = wild.reciprocal(np.sqrt(variances / variances.mean()))
    outer = np.outer(scale, scale)
    correlation = covariance * outer / variances.mean()
    inverse = np.linalg.inv((1 - SHRINKAGE) * correlation + SHRINKAGE * np.eye(len(scale)))
    return (inverse * outer).astype("f4")
