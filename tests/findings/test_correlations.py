"""Conditions, synchrony and edges."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from nilearn.glm.first_level import compute_regressor

from bids_dpn.analyses.findings import conditions, edges, synchrony
from bids_dpn.analyses.findings.columns import corrected
from tests.findings.made_up import TR, analyse, cohort_of, events, film_series, noise, regions_of, significant

TIMES = np.arange(80) * TR
EVENTS = pd.concat([events("faces", [-4, 31, 90.5, 130]), events("places", [12, 60, 110], 9)])


@pytest.mark.parametrize("duration", [0, 1, 12])
def test_regressors_match_nilearns(duration):
    onsets = np.array([-4, 31, 90.5, 155])
    expected, _ = compute_regressor([onsets, np.full(4, duration), np.ones(4)], "spm", TIMES)
    found = conditions.regressors(events("faces", onsets, duration), TIMES)
    assert np.corrcoef(found["faces"], expected[:, 0])[0, 1] > 0.999


def test_the_zero_of_a_ratings_scale_does_not_matter():
    low, high = (conditions.regressors(events("joy", TIMES, TR, np.sin(TIMES / 9) + zero), TIMES) for zero in (0, 50))
    np.testing.assert_allclose(low, high, atol=1e-9)


def test_coefficients_match_each_persons_own_regression():
    predictors = conditions.regressors(EVENTS, TIMES).to_numpy()
    cohort = cohort_of(noise(people=10) + predictors[:, :1])
    found = conditions.coefficients(film_series(cohort), predictors)
    for person, run in enumerate(cohort.runs()):
        expected = sm.OLS(run, sm.add_constant(predictors / predictors.std(axis=0))).fit().params[1:]
        np.testing.assert_allclose(found[:, person], expected, atol=0.02)


def test_a_response_to_one_condition_is_found_in_its_region():
    series = noise()
    series[:30, :, 4] += conditions.regressors(EVENTS, TIMES)["places"].to_numpy()
    tables, facts = analyse(cohort_of(series), {"": pd.concat([EVENTS, events("credits", [400])])})
    assert significant(tables["conditions"])[["condition", "index", "higher_in"]].to_numpy().tolist() == [
        ["places", 5, "positive"]
    ]
    assert list(facts.skipped_findings) == ["condition credits"]


def test_sources_that_describe_the_same_thing_do_not_dilute_each_other():
    rated = events("rating", [12, 60, 110], 9)
    both = pd.concat([EVENTS.assign(source="events"), rated.assign(source="ratings")])
    cohort = cohort_of(noise())
    together, alone = (analyse(cohort, {"": table})[0]["conditions"] for table in (both, rated))
    together = together.query("condition == 'rating'").reset_index(drop=True)
    np.testing.assert_allclose(together[["mean_positive", "effect"]], alone[["mean_positive", "effect"]])
    assert (together["p_corrected"] >= alone["p_corrected"]).all()
    assert (together["p_corrected"] > alone["p_corrected"]).any()


def test_conditions_that_fill_the_film_between_them_can_be_tested():
    onsets = np.arange(-40, 160, 10.0)
    scenes = events(np.resize(["sad", "glad"], len(onsets)), onsets, 10)
    series = noise()
    series[:30, :, 4] += conditions.regressors(scenes, TIMES)["sad"].to_numpy()
    found = significant(analyse(cohort_of(series), {"": scenes})[0]["conditions"])
    assert found[["condition", "index", "higher_in"]].to_numpy().tolist() == [
        ["glad", 5, "negative"],
        ["sad", 5, "positive"],
    ]


def test_synchrony_is_the_correlation_with_those_outside_the_family():
    labels, families = np.array([1] * 4 + [0] * 10), np.arange(14) // 2
    cohort = cohort_of(noise(people=14) + noise(1, people=1), labels, families)
    series = cohort.series.reshape(14, 80, 12)[..., 3]
    balanced, pooled = synchrony.References(film_series(cohort)).correlations()
    for person in range(14):
        others = families != families[person]
        means = [series[others & (labels == label)].mean(axis=0) for label in (0, 1)]
        for found, reference in ((balanced, sum(means)), (pooled, series[others].mean(axis=0))):
            assert np.tanh(found[person, 3]) == pytest.approx(np.corrcoef(series[person], reference)[0, 1], abs=1e-5)


def test_a_larger_group_does_not_look_more_synchronous():
    labels = (np.arange(75) < 15).astype(int)
    response = noise(1, people=1)[0]
    series = noise(people=75) + np.where(labels[:, None, None], response, response[::-1])
    series[:15, :, 0] += response[:, 0]
    cohort = cohort_of(series, labels)
    pooled = synchrony.References(film_series(cohort)).correlations()[1][:, 1:]
    assert pooled[15:].mean() > pooled[:15].mean() + 0.3
    found = corrected([synchrony.compare_synchrony(film_series(cohort), regions_of(cohort))])
    assert not found["significant"][1:].any() and found["effect"][0] > 1


def test_a_group_that_follows_the_film_less_is_less_synchronous():
    series = noise() + noise(1, people=1)
    series[:30, :, 2] -= 0.6 * noise(1, people=1)[0, :, 2]
    (row,) = significant(analyse(cohort_of(series))[0]["synchrony"]).itertuples(index=False)
    assert row.name == "R3" and row.effect < 0 and row.r_positive < row.r_negative


def test_edges_leave_out_filler_and_weigh_runs_by_their_length():
    long, short = noise(people=2, regions=3)
    short = short[:30] * [1, 1, 0]
    cohort = cohort_of([long, short], labels=[1], owners=[0, 0])
    cohort.volumes["repaired"][:20] = True
    expected = np.arctanh(np.corrcoef(long[20:].T)[np.triu_indices(3, 1)])
    expected[0] = (2 * expected[0] + np.arctanh(np.corrcoef(short[:, :2].T)[0, 1])) / 3
    np.testing.assert_allclose(edges.connectivity(cohort)[0], expected, atol=1e-5)


def test_a_networks_mean_does_not_depend_on_which_edges_someone_lacks():
    values = np.tile(np.arange(10, dtype="f4"), (3, 1))
    values[0, 1] = np.nan
    pairs, means = edges.network_means(values, np.array([0, 0, 1, 1, -1]))
    assert pairs.tolist() == [[0, 0], [0, 1], [1, 1]] and means.tolist() == [[0, 3, 7]] * 3


def test_planted_edges_are_found_with_their_network():
    series = noise()
    series[:30, :, :3] += 0.7 * noise(1, people=30, regions=1)
    tables, _ = analyse(cohort_of(series))
    stronger = significant(tables["edges"]).query("effect > 0")
    assert stronger[["index_1", "index_2"]].to_numpy().tolist() == [[1, 2], [1, 3], [2, 3]]
    assert (stronger["r_positive"] > stronger["r_negative"]).all()
    assert significant(tables["networkedges"]).query("effect > 0")[["name_1", "name_2"]].to_numpy().tolist() == [
        ["a", "a"]
    ]
