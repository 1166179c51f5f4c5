import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import calibration_curve
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_validate

from bids_dpn import DualPathClassifier, DualPathRegressor
from tests.helpers import signal

Y = np.resize(["case", "control"], 36)
X = [100 + signal(np.random.default_rng(i), label == "case", volumes=40 + i) for i, label in enumerate(Y)]
SMALL = {"width": 4, "max_epochs": 1, "device": "cpu"}


def test_cross_validate_takes_runs_of_unequal_length():
    scores = cross_validate(
        DualPathClassifier(**SMALL), X, Y, cv=3, scoring=["roc_auc", "accuracy", "neg_log_loss"], error_score="raise"
    )
    assert scores["test_roc_auc"].mean() > 0.95 and scores["test_accuracy"].mean() > 0.85


def test_grid_search_picks_the_better_model():
    search = GridSearchCV(
        DualPathClassifier(**SMALL), {"model": ["lstm", "dualpath-conn"]}, cv=2, error_score="raise"
    ).fit(X, Y)
    assert search.best_params_ == {"model": "dualpath-conn"}
    assert (search.classes_[search.predict_proba(X).argmax(1)] == search.predict(X)).all()


@pytest.mark.parametrize(
    ("settings", "x", "y", "message"),
    [
        ({"model": "cnn"}, X, Y, "choose one of"),
        ({"dropout": 2}, X, Y, "dropout"),
        ({}, X, np.zeros(36), "2 to 10 groups"),
        ({}, [run.T for run in X], Y, "time"),
    ],
)
def test_bad_input_is_named(settings, x, y, message):
    with pytest.raises(ValueError, match=message):
        DualPathClassifier(**settings).fit(x, y)


def test_predicting_needs_a_fit():
    with pytest.raises(NotFittedError):
        DualPathClassifier().predict(X)


def coupled_by(strengths, seed):
    rng = np.random.default_rng(seed)
    return [signal(rng, strength, volumes=60) for strength in strengths]


@pytest.mark.parametrize("model", ["dualpath-conn", "dualpath", "stdnn"])
def test_the_regressor_predicts_in_the_units_of_its_target(model):
    strengths = np.random.default_rng(0).uniform(size=160)
    runs, iq = coupled_by(strengths, 1), 70 + 60 * strengths
    settings = (
        {"max_epochs": 1}
        if model == "dualpath-conn"
        else {"max_epochs": 20, "learning_rate": 1e-3 if model == "stdnn" else 3e-3, "dropout": 0}
    )
    fitted = clone(DualPathRegressor(model, width=64 if model == "stdnn" else 8, **settings)).fit(runs[:90], iq[:90])
    assert fitted.score(runs[90:], iq[90:]) > (0.1 if model == "stdnn" else 0.3)


def test_probabilities_of_several_unequal_classes_are_calibrated():
    names, labels = np.array(["none", "weak", "strong"]), np.resize([0, 0, 0, 1, 1, 2], 600)
    runs = [np.roll(run, 2 * label, axis=1) for run, label in zip(coupled_by([0.25] * 600, 0), labels, strict=True)]
    fitted = DualPathClassifier(width=2, max_epochs=1).fit(runs[:240], names[labels[:240]])
    probabilities, members = fitted.predict_proba(runs[240:]), names[labels[240:], None] == fitted.classes_
    np.testing.assert_allclose(probabilities.mean(axis=0), members.mean(axis=0), atol=0.04)
    observed, stated = calibration_curve(members.ravel(), probabilities.ravel(), n_bins=5, strategy="quantile")
    np.testing.assert_allclose(observed, stated, atol=0.08)
    assert np.ptp(stated) > 0.5
    assert (fitted.predict(runs[:30]) == fitted.classes_[fitted.decision_function(runs[:30]).argmax(axis=1)]).all()
