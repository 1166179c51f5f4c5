from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from sklearn.linear_model import Ridge

from bids_dpn.errors import DataError
from bids_dpn.models import ridge, training
from bids_dpn.models.adjustment import combat, for_series, projection
from bids_dpn.models.crops import evidence
from bids_dpn.models.fit import fit
from bids_dpn.models.kinds import classical, networks
from bids_dpn.models.neural import NeuralModel
from bids_dpn.models.spec import Spec
from bids_dpn.stats.separation import auc
from tests.helpers import make_cohort


def small(name, **settings):
    return Spec.of(name, {"width": 8, "max_epochs": 2} | settings)


@pytest.mark.parametrize("name", [*networks(), *classical(), "tangent"])
def test_every_model_learns_a_planted_effect(name):
    settings = {} if name == "dualpath-conn" else {"max_epochs": 25, "learning_rate": 1e-2, "batch_size": 8}
    model = fit(small(name, **settings), make_cohort(48, effect=4, regions=4), 0)
    test = make_cohort(40, seed=1, effect=4, regions=4)
    assert auc(test.labels, model.predict(test)["fused"].to_numpy()) > (0.7 if name == "lstm" else 0.85)


@pytest.mark.parametrize("name", networks())
def test_a_seed_fixes_the_fit_and_a_stored_model_predicts_the_same(name):
    cohort, spec = make_cohort(), small(name, max_epochs=1)
    model = fit(spec, cohort, 1)
    expected = model.predict(cohort)
    pd.testing.assert_frame_equal(fit(spec, cohort, 1).predict(cohort), expected, check_exact=True)
    pd.testing.assert_frame_equal(NeuralModel.load(*model.dump(), "cpu").predict(cohort), expected, check_exact=True)
    assert not fit(spec, cohort, 2).predict(cohort).equals(expected)


def test_the_default_model_is_calibrated_and_finds_a_rare_class():
    def cohort(count, seed):
        return make_cohort(count, seed, labels=(np.random.default_rng(seed).random(count) < 0.15) * 1, effect=0.7)

    test = cohort(800, 1)
    predicted = fit(small("dualpath-conn"), cohort(300, 0), 0).predict(test)
    probability = expit(predicted["fused"])
    bins = pd.DataFrame({"p": probability, "y": test.labels}).groupby(pd.qcut(probability, 4)).mean()
    assert (bins["p"] - bins["y"]).abs().max() < 0.08
    called = probability > predicted["threshold"]
    assert min(called[test.labels == 1].mean(), 1 - called[test.labels == 0].mean()) > 0.65


def with_event(seed):
    runs = np.random.default_rng(seed).normal(size=(80, 200, 12))
    runs[::2, 120:130, :3] += 1.5
    return make_cohort(80, runs=list(runs))


def test_the_default_models_attention_finds_a_brief_event():
    model, test = fit(small("dualpath-conn", max_epochs=5), with_event(0), 0), with_event(1)
    assert auc(test.labels, model.predict(test)["attention"].to_numpy()) > 0.9
    with torch.no_grad():
        attention = torch.stack([model.network.attention(torch.from_numpy(run)) for run in test.runs()])
    assert 120 <= (attention[::2].mean(0) - attention[1::2].mean(0)).argmax() < 130


def test_attention_differs_at_an_event_even_where_everyone_responds_to_the_film_alike():
    def watching(seed):
        cohort, film = with_event(seed), np.random.default_rng(9).normal(size=(200, 12))
        film[120:130, 6:] += 3
        return make_cohort(80, runs=[run + film for run in cohort.runs()])

    model, test = fit(small("dualpath-conn", max_epochs=5), watching(0), 0), watching(1)
    with torch.no_grad():
        share = torch.stack([model.network.attention(torch.from_numpy(run))[120:130].sum() for run in test.runs()])
    assert share[::2].mean() > 2 * share[1::2].mean()


def test_evidence_lies_at_an_event_and_is_scant_without_one():
    by_volume, responding = evidence(with_event(0))
    assert by_volume[120:130].sum() > 0.95 * by_volume.sum() > 300 and responding == 1
    assert evidence(with_event(0).relabelled(np.arange(80) % 2))[1] == 0
    assert evidence(make_cohort(80, volumes=200, regions=12, effect=0))[0].sum() < 10


@pytest.mark.parametrize("count", [30, 400])  # the larger has more people than the solver takes steps
def test_dual_ridge_equals_scikit_learn(monkeypatch, count):
    monkeypatch.setattr(ridge, "PENALTIES", (0.5,))
    x, labels = np.random.default_rng(0).normal(size=(count, 300)), (np.arange(count) < 8) * 1
    weights, intercept, _ = ridge.ridge_on_features(x.copy(), make_cohort(count, labels=labels), [])
    balanced = count / 2 / np.bincount(labels)[labels]
    centred = x - np.average(x, 0, balanced)
    products = centred @ centred.T * np.sqrt(balanced)
    theirs = Ridge((0.5 * x.var(axis=0).sum()) ** 2).fit(products, 2 * labels - 1, balanced)
    np.testing.assert_allclose(x @ weights + intercept, theirs.predict(products), atol=1e-7)


def test_small_training_sets_run_every_epoch_and_large_ones_stop_early():
    spec = small("dualpath", max_epochs=12, patience=1, width=2)
    few, many = fit(spec, make_cohort(40, effect=0), 0), fit(spec, make_cohort(120, effect=0), 0)
    assert few.trained.epochs == 12 and few.dump()[0]["EarlyStopping"] is False
    assert many.trained.epochs < 12 and many.dump()[0]["EarlyStopping"] is True
    assert NeuralModel.load(*many.dump(), "cpu").trained.early_stopping


def test_stopping_early_does_not_skip_stdnns_reweighted_stage(monkeypatch):
    seen = []
    monkeypatch.setattr(
        training, "person_logits", lambda _, data, together=1: (-1.0) ** np.arange(len(data.cohort))[:, None]
    )
    monkeypatch.setattr(training, "_epoch", lambda *arguments: seen.append(arguments[-1].tolist()))
    fit(small("stdnn", max_epochs=50, patience=1), make_cohort(200, labels=(np.arange(200) % 3 == 0) * 1), 0)
    assert len(seen) < 10 and seen[0] == [1, 1] and seen[-1][1] > 1.2


def test_stdnn_keeps_training_until_it_finds_a_rare_class():
    train, test = (make_cohort(300, seed, labels=(np.arange(300) % 5 == 0) * 1, effect=4, regions=4) for seed in (0, 1))
    called = fit(small("stdnn", max_epochs=25, patience=1, learning_rate=1e-3), train, 0).predict(test)["fused"] > 0
    assert min(called[test.labels == 1].mean(), 1 - called[test.labels == 0].mean()) > 0.6


def test_a_network_that_stops_early_calibrates_the_probability_of_a_rare_class():
    train, test = (make_cohort(500, seed, labels=(np.arange(500) % 6 == 0) * 1, effect=2, regions=4) for seed in (0, 1))
    predictions = fit(small("stdnn", max_epochs=6, learning_rate=1e-3), train, 0).predict(test)
    probability = 1 / (1 + np.exp(-predictions["fused"]))
    called = probability > predictions["threshold"]
    assert probability.mean() == pytest.approx(1 / 6, abs=0.05)
    balanced = (called[test.labels == 1].mean() + 1 - called[test.labels == 0].mean()) / 2
    assert balanced > 0.6


def test_a_covariate_that_gives_the_class_away_is_withheld_unless_named():
    cohort = make_cohort()
    cohort = replace(cohort, covariates=cohort.covariates.assign(age=10 + 20.0 * cohort.labels))
    assert list(fit(small("dualpath"), cohort, 0).encoding.columns) == ["sex", "site"]
    assert "age" in fit(small("dualpath", screen=False), cohort, 0).encoding.columns
    assert list(fit(small("stdnn"), cohort, 0).encoding.columns) == ["site"]


def test_one_class_is_refused():
    with pytest.raises(DataError, match="only one class"):
        fit(small("dualpath"), make_cohort(labels=np.ones(24, int)), 0)


def test_projection_leaves_nothing_of_the_covariates():
    covariates, values = make_cohort().covariates, np.random.default_rng(0).normal(size=(24, 5))
    u = np.linalg.svd(pd.get_dummies(covariates).to_numpy("f8"))[0][:, :4]
    np.testing.assert_allclose(
        projection(values, covariates)(values, covariates), values - u @ u.T @ values, atol=1e-10
    )


def test_combat_removes_site_and_survives_what_breaks_neuroharmonize():
    covariates = make_cohort(80).covariates.copy()
    covariates.iloc[0] = [np.nan, np.nan, "alone"]
    b = (covariates["site"] == "B").to_numpy()
    values = np.random.default_rng(0).normal(size=(80, 30)) + 3 * b[:, None]
    values[:, 0] = 0
    state = np.random.get_state()[1].copy()
    adjust = combat(values, covariates)
    adjusted = adjust(values, covariates)
    assert np.isfinite(adjusted).all() and abs(adjusted[b].mean() - adjusted[~b].mean()) < 0.1
    np.testing.assert_allclose(adjust(values[b], covariates[b]), adjusted[b])  # a training site is absent
    np.testing.assert_array_equal(adjust(values, covariates.assign(site="new")), values)
    np.testing.assert_array_equal(np.random.get_state()[1], state)


@pytest.mark.parametrize("control", ["projection", "combat"])
def test_a_control_leaves_a_missing_region_at_zero(control):
    cohort = make_cohort()
    runs = list(cohort.runs())
    runs[3][:, 2] = 0
    cohort = cohort.with_runs(runs)
    adjusted = for_series(control, cohort)(cohort).run(3)
    assert (adjusted != runs[3]).any(axis=0).tolist() == [True, True, False, True, True, True]


@pytest.mark.parametrize("model", ["tangent", "ridge", "svm"])
def test_a_baseline_that_ranks_a_rare_class_rightly_calls_it_too(model):
    labels = (np.arange(160) % 5 == 0) * 1
    cohort = make_cohort(160, labels=labels, regions=30, effect=1.2)
    predicted = fit(Spec.of(model, {}), cohort.subset(np.arange(80)), 0).predict(cohort.subset(np.arange(80, 160)))
    called = 1 / (1 + np.exp(-predicted["fused"])) > predicted["threshold"]
    balanced_accuracy = (called[labels[80:] == 1].mean() + 1 - called[labels[80:] == 0].mean()) / 2
    assert set(predicted["threshold"]) == {0.2}
    assert balanced_accuracy > auc(labels[80:], predicted["fused"]) - 0.15 > 0.55


@pytest.mark.parametrize("model", ["dualpath", "dualpath-conn", "stdnn"])
def test_every_network_has_that_threshold_and_a_score_that_no_covariate_moves(model):
    cohort = make_cohort(30, labels=(np.arange(30) % 5 == 0) * 1)
    fitted = fit(Spec.of(model, {"width": 4, "max_epochs": 1, "screen": False}), cohort, 0)
    predicted = fitted.predict(cohort)
    swapped = fitted.predict(replace(cohort, covariates=cohort.covariates[::-1].set_axis(cohort.covariates.index)))
    assert set(predicted["threshold"]) == {0.2}
    assert predicted["brain"].equals(swapped["brain"]) and not predicted["fused"].equals(swapped["fused"])
