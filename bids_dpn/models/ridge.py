"""Ridge regression on the dot products between people.

With K the centred matrix of those products, the coefficients a minimise

    |y - K a|^2 + penalty^2 |a|^2

A direction with the eigenvalue e is shrunk by e^2 / (e^2 + penalty^2), where ridge on the features themselves gives
e / (e + penalty). The cut is sharper, so less of the many weak directions that hold only noise gets in.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from bids_dpn.cohort.data import Cohort
from bids_dpn.models.calibration import InnerFolds
from bids_dpn.stats.linear import unit
from bids_dpn.types import Array

PENALTIES = (0.1, 0.3, 0.6, 1, 2, 4, 10)  # in units of a participant's mean squared distance from the mean
TOLERANCE = 1e-9  # of the residual, as a share of the values that are fitted


class DualRidge(NamedTuple):
    """A new person's score is k . `dual` + `intercept`, with k their dot products with the training people.

    `inner_scores` are the training people's own, each from the fit that left out their inner fold.
    """

    dual: Array
    intercept: float
    inner_scores: Array


def _krylov_basis(matrix: Array, start: Array, penalty: float) -> tuple[Array, Array]:
    """Return orthonormal rows Q that span start, M start, M^2 start and so on, and Q M Q' (Lanczos's method).

    The coefficients are the real part of (M - i penalty)^-1 start, and rows are added until they solve that system.
    So the cost grows as the square of the people, where the eigenvectors of M itself would take their cube.
    """
    basis, products = np.zeros(matrix.shape), []  # rows that stay zero take no memory
    vector, pivot, residual = start, np.inf, 1.0
    for step in range(len(start)):
        for _ in range(2):  # once more for the rounding errors of the first time
            vector = vector - (basis[:step] @ vector) @ basis[:step]
        length = np.linalg.norm(vector)
        if step:
            residual *= length / abs(pivot)
        if residual <= TOLERANCE or length == 0:
            break
        basis[step] = vector / length
        vector = matrix @ basis[step]
        products.append(vector)
        pivot = vector @ basis[step] - 1j * penalty - length**2 / pivot  # of Q M Q' - i penalty, which is tridiagonal
    basis = basis[: len(products)]
    return basis, basis @ np.reshape(products, basis.shape).T


def _solve(gram: Array, values: Array, weights: Array, penalties: Array) -> tuple[Array, Array]:
    """Fit weighted people's values, and return the coefficients, (people, penalties), and the intercepts."""
    shares, roots = weights / weights.sum(), np.sqrt(weights)
    with_mean = gram @ shares
    centred = gram - with_mean
    centred -= (with_mean - shares @ with_mean)[:, None]
    centred *= roots
    centred *= roots[:, None]
    wanted = roots * (values - shares @ values)
    basis, reduced = _krylov_basis(centred, wanted, penalties.min())
    eigenvalues, rotation = linalg.eigh(reduced, check_finite=False, driver="evd")
    axes = basis.T @ rotation
    gains = eigenvalues[:, None] / (eigenvalues[:, None] ** 2 + penalties**2)
    dual = roots[:, None] * (axes @ (gains * (wanted @ axes)[:, None]))
    return dual, shares @ values - with_mean @ dual


def tuned_ridge(gram: Array, cohort: Cohort, inner: InnerFolds) -> DualRidge:
    """Fit with the penalty that does best on the inner folds. `gram` holds the centred features' dot products."""
    labels, target = cohort.labels, cohort.target
    penalties = np.array(PENALTIES) * (gram.diagonal().mean() or 1.0)
    scores = np.zeros((len(labels), len(penalties)))
    for train, test in inner:
        dual, intercepts = _solve(gram[np.ix_(train, train)], *target.least_squares(labels[train]), penalties)
        scores[test] = gram[np.ix_(test, train)] @ dual + intercepts

    # The scores' correlation with the labels is steadier than their AUC.
    best = int(np.argmax(labels @ unit(scores - scores.mean(axis=0))))
    dual, intercepts = _solve(gram, *target.least_squares(labels), penalties)
    return DualRidge(dual[:, best], float(intercepts[best]), scores[:, best])


def ridge_on_features(features: Array, cohort: Cohort, inner: InnerFolds) -> tuple[Array, float, Array]:
    """Return the weights, the intercept and the inner scores. `features`, (people, n), are centred in place."""
    mean = features.mean(axis=0)
    features -= mean
    ridge = tuned_ridge((features @ features.T).astype("f8"), cohort, inner)
    weights = ridge.dual.astype(features.dtype) @ features
    return weights, ridge.intercept - float(weights @ mean), ridge.inner_scores
