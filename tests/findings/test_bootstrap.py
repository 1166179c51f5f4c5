"""The adjusted slope and its wild bootstrap."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from bids_dpn import find_differences
from bids_dpn.stats import wild
from bids_dpn.stats.adjusted import Model, effect_sizes, fit
from bids_dpn.stats.linear import basis, unit, with_intercept


def model_of(labels, covariates=None, families=None):
    covariates = np.empty((len(labels), 0)) if covariates is None else covariates
    families = np.arange(len(labels)) if families is None else families
    return Model(labels - labels.mean(), basis(with_intercept(covariates)), families)


def test_slopes_and_effects_match_least_squares_on_whoever_has_a_value():
    rng = np.random.default_rng(0)
    labels, site, local = np.arange(50) % 2, np.arange(50) < 8, rng.normal(size=(50, 1))
    covariates = np.column_stack([rng.normal(size=50) + labels, site])
    values = rng.normal(size=(50, 4)) + covariates[:, :1] + local
    values[rng.random(50) < 0.3, 1] = np.nan
    values[site, 2] = np.nan
    fitted = fit(model_of(labels, covariates), values, unit(local))
    effects = effect_sizes(fitted)
    for column, y in enumerate(values.T):
        columns = np.column_stack([labels, np.ones(50), local, covariates[:, : 1 if column == 2 else 2]])
        expected = sm.OLS(y, columns, missing="drop").fit()
        assert fitted.total[column] / fitted.information[column] == pytest.approx(expected.params[0], rel=1e-4)
        assert fitted.degrees_of_freedom[column] == expected.df_resid
        assert effects["effect"][column] == pytest.approx(expected.params[0] / np.sqrt(expected.scale), rel=1e-4)


def test_scores_are_the_residuals_of_the_confounds_corrected_for_leverage():
    rng = np.random.default_rng(1)
    labels, covariates, y = np.arange(30) % 2, rng.normal(size=(30, 3)), rng.normal(size=30)
    restricted, tested = (sm.OLS(values, sm.add_constant(covariates)).fit() for values in (y, labels))
    expected = tested.resid * restricted.resid / np.sqrt(1 - restricted.get_influence().hat_matrix_diag)
    np.testing.assert_allclose(fit(model_of(labels, covariates), y[:, None]).scores[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize(("positives", "relatives"), [(30, 1), (12, 1), (30, 2)])
def test_intervals_cover_the_true_effect(positives, relatives):
    rng = np.random.default_rng(2)
    labels, families = (np.arange(60) < positives).astype(int), np.arange(60) // relatives
    values = 0.8 * rng.normal(size=(60, 4000))[families] + 0.6 * rng.normal(size=(60, 4000)) + 0.7 * labels[:, None]
    effects = effect_sizes(fit(model_of(labels, rng.normal(size=(60, 2)), families), values))
    assert 0.93 < ((effects["ci_low"] < 0.7) & (effects["ci_high"] > 0.7)).mean() < 0.97


def test_a_column_that_one_group_lacks_or_that_is_constant_is_not_tested():
    labels, values = np.arange(20) % 2, np.random.default_rng(3).normal(size=(20, 5))
    values[labels == 1, 0] = values[:, 1] = values[3::2, 2] = np.nan
    values[:, 3] = 2
    assert effect_sizes(fit(model_of(labels), values))["effect"].notna().tolist() == [False] * 4 + [True]


def test_every_draw_varies_as_much_as_the_observed_total():
    rng = np.random.default_rng(4)
    model = model_of(np.arange(16) // 8, rng.normal(size=(16, 4)))
    fitted = fit(model, rng.normal(size=(16, 20000)))
    flips = wild.multipliers(model, wild.random_signs(16, 30, rng))
    np.testing.assert_allclose((fitted.scores.T @ flips).std(axis=0), fitted.total.std(), rtol=0.03)


def test_one_columns_p_is_that_of_an_exact_sign_flip_test():
    scores = np.random.default_rng(5).normal(0.5, size=(12, 1)).astype("f4")
    exact = stats.permutation_test([scores[:, 0]], np.sum, permutation_type="samples").pvalue
    largest = wild.largest_z(scores, wild.random_signs(12, 40000, np.random.default_rng(0)).astype("f4"))
    assert wild.corrected_p(np.abs(scores.sum()), largest) == pytest.approx(exact, abs=0.008)


def test_the_largest_z_is_the_same_in_blocks(monkeypatch):
    rng = np.random.default_rng(6)
    scores, flips = rng.normal(size=(10, 37)).astype("f4"), wild.random_signs(10, 20, rng).astype("f4")
    monkeypatch.setattr(wild, "VALUES_AT_ONCE", 100)
    np.testing.assert_allclose(wild.largest_z(scores, flips), np.abs(scores.T @ flips).max(axis=0), rtol=1e-5)


def test_stepping_down_over_independent_columns_gives_holm_and_sidaks_p():
    z = np.array([2.1, 0.3, 2.9, 1.8, 2.2])
    null = np.abs(np.random.default_rng(7).normal(size=(5, 100000)))
    expected = sm.stats.multipletests(2 * stats.norm.sf(z), method="holm-sidak")[1]
    np.testing.assert_allclose(wild.step_down_p(z, null), expected, atol=0.005)


@pytest.mark.parametrize(("spread", "low", "high"), [(0, 0, 0.5), (1, 0.9, 1)])
def test_variances_are_shrunk_only_as_far_as_they_are_truly_alike(spread, low, high):
    rng = np.random.default_rng(8)
    own, fourth_powers = wild.power_sums(rng.normal(size=(60, 2000)) * rng.lognormal(0, spread / 2, 2000))
    shrunk = wild.moderated(own, np.full(2000, own.mean()), fourth_powers, 60)
    assert low <= shrunk.std() / own.std() <= high


def test_a_huge_response_is_found_in_two_dozen_people_with_confounds():
    rng = np.random.default_rng(0)
    series, is_case = rng.normal(size=(24, 90, 200)), np.arange(24) % 2 == 0
    series[is_case, 40:48, 5] += 4
    found = find_differences(series, is_case, repetition_time=2.0, covariates=pd.DataFrame(rng.normal(size=(24, 6))))
    assert found.responses.query("significant")["index"].unique().tolist() == [6]
