"""The response path: what it computes, when it applies, and the model without it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import linalg
from scipy.special import expit
from sklearn.linear_model import Ridge

from bids_dpn import DualPathClassifier
from bids_dpn.attribution.held_out import explain_run
from bids_dpn.models import response, ridge
from bids_dpn.models.calibration import inner_folds
from bids_dpn.models.fit import fit
from bids_dpn.models.neural import NeuralModel
from bids_dpn.models.spec import Spec
from bids_dpn.stats.separation import auc
from tests.helpers import make_cohort, make_people, page_in, results_in, write, write_series

SPEC = Spec.of("dualpath-conn", {"width": 2, "max_epochs": 1})
VOLUMES, REGIONS = 60, 10


def viewings(count, seed, film=0):
    """Everyone follows a film under strong shared noise. Cases depart from it a little in every cell."""
    shared, departure = np.random.default_rng(film).normal(size=(2, VOLUMES, REGIONS))
    rng = np.random.default_rng([seed, 1])
    signs = np.resize([1, -1], count)[:, None, None]
    noise = rng.normal(size=(count, VOLUMES, REGIONS)) + 2 * rng.normal(size=(count, VOLUMES, 1))
    return list(shared + 0.15 * signs * departure + noise)


@pytest.fixture(scope="module")
def model():
    return fit(SPEC, make_cohort(60, runs=viewings(60, 0)), 0)


@pytest.mark.parametrize("values_at_once", [2**25, 2000])
def test_it_is_scikit_learns_ridge_on_the_whitened_series(monkeypatch, values_at_once):
    monkeypatch.setattr(ridge, "PENALTIES", (0.3,))
    monkeypatch.setattr(response, "logit_scale", lambda *_: 1.0)
    monkeypatch.setattr(response, "VALUES_AT_ONCE", values_at_once)
    train, test = make_cohort(30, runs=viewings(30, 0)), make_cohort(8, runs=viewings(8, 1))
    path, _ = response.fit_response(train, inner_folds(train, 3, 0))

    mean = np.mean(list(train.runs()), axis=0)
    covariance = np.cov(np.vstack([run - mean for run in train.runs()]).T)
    whitening = linalg.inv(linalg.sqrtm(0.7 * covariance / covariance.diagonal().mean() + 0.3 * np.eye(REGIONS)))
    known, new = (np.array([((run - mean) @ whitening).ravel() for run in part.runs()]) for part in (train, test))
    oracle = Ridge((0.3 * (known**2).sum(axis=1).mean()) ** 2).fit(known @ known.T, 2 * train.labels - 1)
    expected = oracle.predict(new @ known.T)
    np.testing.assert_allclose([path.attribution(test, run)[1] for run in range(8)], expected, atol=1e-4)


def test_it_finds_what_the_other_paths_cannot(model):
    cohort = make_cohort(60, runs=viewings(60, 1))
    predictions = model.predict(cohort)
    assert auc(cohort.labels, predictions["connectivity"]) < 0.8
    assert min(auc(cohort.labels, predictions[path]) for path in ("response", "fused")) > 0.95


def test_attributions_sum_to_the_change_of_the_predicted_logit(model):
    cohort = make_cohort(2, runs=viewings(2, 1))
    dimmed = cohort.with_runs([0.75 * run for run in cohort.runs()])
    explanation = explain_run(model, cohort, 0, 50)
    change = (model.predict(cohort) - model.predict(dimmed))["response"][0]
    assert explanation["response"].sum() == pytest.approx(4 * change, abs=1e-3)
    sums = [explanation[path].sum() for path in (*model.paths(cohort), "fused")]
    np.testing.assert_allclose(sums, explanation["logit_change"], atol=0.02)
    weights = model.predict(cohort).filter(like="weight_").iloc[0]
    assert sums[-1] == pytest.approx(weights @ sums[:-1], abs=1e-3)


def test_filler_has_no_say(model):
    cohort = make_cohort(2, runs=viewings(2, 1))
    cohort.volumes["repaired"][10:20] = True
    before = model.predict(cohort)["response"][0]
    cohort.series[10:20] = 5
    assert model.predict(cohort)["response"][0] == before
    assert not explain_run(model, cohort, 0, 2)["response"][10:20].any()


@pytest.mark.parametrize("change", [{"stimulus": ""}, {"stimulus": "cartoon"}, {"start": 20.0}])
def test_another_task_or_stretch_is_scored_without_it(model, change):
    cohort = replace(make_cohort(4, runs=viewings(4, 1)), **change)
    assert "response" not in model.predict(cohort) and "response" not in explain_run(model, cohort, 0, 2)


def test_another_film_under_the_same_name_is_scored_without_it_and_stays_calibrated(model):
    cohort = make_cohort(200, runs=viewings(200, 1, film=5))
    predictions = model.predict(cohort)
    assert not predictions["weight_response"].any()
    np.testing.assert_allclose(predictions["fused"], model.predict(replace(cohort, stimulus=""))["fused"])
    assert np.mean((expit(predictions["fused"]) - cohort.labels) ** 2) < 0.29  # guessing gives 0.25


def test_it_is_saved_whole(model):
    cohort = make_cohort(4, runs=viewings(4, 1))
    pd.testing.assert_frame_equal(NeuralModel.load(*model.dump(), "cpu").predict(cohort), model.predict(cohort))


def test_the_classifier_uses_it_where_runs_share_a_response():
    labels, noise = np.resize([1, 0], 40), list(np.random.default_rng(0).normal(size=(40, VOLUMES, REGIONS)))
    for runs, time_locked, expected in [(viewings(40, 0), None, True), (noise, None, False), (noise, True, True)]:
        fitted = DualPathClassifier(width=2, max_epochs=1, time_locked=time_locked).fit(runs, labels)
        assert bool(fitted.model_.trained.response) == expected


@pytest.mark.usefixtures("no_figures")
def test_the_command_weighs_each_film_apart_and_says_when_the_path_is_left_out(app, data, out, tmp_path):
    people, others = make_people(40), make_people(12, first=50)
    write(data / "participants.tsv", people)
    for part in (1, 2):
        for name, run in zip(people["participant_id"], viewings(40, part, film=part), strict=True):
            write_series(data, f"{name}_task-film_run-{part}", run)
    app("group --width 2 --max-epochs 1 --folds 2 --ig-steps 2 --baselines none")
    assert results_in(out).read("paths").set_index("path")["auc"]["response"] > 0.9
    assert "whitened across regions" in page_in(out)

    write(tmp_path / "rest" / "participants.tsv", others)
    for name, run in zip(others["participant_id"], viewings(12, 3), strict=True):
        write_series(tmp_path / "rest", f"{name}_task-rest", run)
    said = app("group --ig-steps 2 --trained-model", out, source=tmp_path / "rest", output=tmp_path / "moved")
    assert "without the response path" in " ".join(said.split())
    assert "response" not in set(results_in(tmp_path / "moved").read("regions")["path"])
