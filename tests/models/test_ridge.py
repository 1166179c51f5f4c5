import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.utils.class_weight import compute_sample_weight

from bids_dpn.models import ridge
from bids_dpn.models.calibration import inner_folds
from tests.helpers import make_cohort

PEOPLE = 600


def fitted_by_scikit_learn(features, labels, penalty):
    weights = compute_sample_weight("balanced", labels)
    mean = np.average(features, axis=0, weights=weights)
    known = np.sqrt(weights)[:, None] * (features - mean)
    oracle = Ridge(penalty**2, solver="svd").fit((features - mean) @ known.T, 2 * labels - 1, weights)
    return lambda new: oracle.predict((new - mean) @ known.T)


@pytest.mark.parametrize(("columns", "decay"), [(1, 0), (4, 1), (500, 0), (2000, 0.2), (2000, 0.5)])
def test_it_equals_scikit_learn_at_its_smallest_penalty_for_any_spectrum(monkeypatch, columns, decay):
    monkeypatch.setattr(ridge, "PENALTIES", (smallest := min(ridge.PENALTIES),))
    labels = (np.arange(PEOPLE) % 4 == 0) * 1
    cohort = make_cohort(PEOPLE, labels=labels)
    features = np.random.default_rng(0).normal(size=(PEOPLE, columns)) / np.arange(1, columns + 1) ** decay
    penalty = smallest * features.var(axis=0).sum()
    inner = inner_folds(cohort, 2, 0)

    weights, intercept, inner_scores = ridge.ridge_on_features(features.copy(), cohort, inner)

    expected = fitted_by_scikit_learn(features, labels, penalty)(features)
    np.testing.assert_allclose(features @ weights + intercept, expected, atol=1e-6)
    for train, test in inner:
        expected = fitted_by_scikit_learn(features[train], labels[train], penalty)(features[test])
        np.testing.assert_allclose(inner_scores[test], expected, atol=1e-6)
