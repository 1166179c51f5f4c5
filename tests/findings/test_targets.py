"""Findings for a number and for several groups, from Python."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from bids_dpn import find_differences
from bids_dpn.stats.linear import winsorised


def noise(seed, people=60, regions=6):
    return np.random.default_rng(seed).normal(size=(people, 60, regions))


def test_the_effect_of_a_number_is_the_partial_correlation():
    rng, series = np.random.default_rng(1), noise(0)
    age = rng.uniform(8, 18, 60)
    score = rng.uniform(0, 10, 60) + 0.5 * age
    series[:, :, :2] += (score / 10)[:, None, None] * rng.normal(size=(60, 60, 1))
    edge = find_differences(series, score, 2.0, pd.DataFrame({"age": age})).edges.iloc[0]
    fisher = np.arctanh([np.corrcoef(run[:, :2].T)[0, 1] for run in series])
    left = [sm.OLS(values, sm.add_constant(age)).fit().resid for values in (fisher, score)]
    assert edge["effect"] == pytest.approx(np.corrcoef(left)[0, 1], abs=1e-4)
    assert edge["significant"] and edge["ci_low"] < edge["effect"] < edge["ci_high"] < 1


def test_one_outlier_makes_no_finding_and_hides_none():
    series, score = noise(2), np.random.default_rng(3).uniform(size=60)
    series[:, 20:25, 3] += 2.5 * score[:, None]
    score[0] = 1000
    series[0, 40:45, 0] += 8
    series[0, :, 4:] += 5 * series[0, :, 4:5]
    found = find_differences(series, score, 2.0)
    assert set(found.responses.query("significant")["index"]) == {4} and not found.edges["significant"].any()


def test_winsorising_leaves_ordinary_and_mostly_equal_values_alone():
    ordinary, rare = np.arange(50.0), np.r_[np.zeros(47), 1, 2, 3]
    assert (winsorised(ordinary, 3) == ordinary).all() and (winsorised(rare, 3) == rare).all()
    assert winsorised(np.r_[ordinary, 1e6], 3).max() < 80


def test_each_pair_has_its_own_effect_and_a_p_that_is_corrected_over_all_pairs():
    series, groups = noise(4), np.resize(["a", "b", "c"], 60)
    series[groups == "c", :, :2] += 0.5 * np.random.default_rng(5).normal(size=(20, 60, 1))
    together = find_differences(series, groups, 2.0).edges
    alone = find_differences(series[groups != "b"], groups[groups != "b"], 2.0).edges
    pair = together.query("contrast == 'c vs a'").reset_index()
    np.testing.assert_allclose(pair["effect"], alone["effect"], atol=1e-6)
    assert pair["p_corrected"].mean() > alone["p_corrected"].mean() + 0.05
    assert together.query("significant")["contrast"].tolist() == ["c vs b", "c vs a"]


def test_a_few_numbers_are_not_guessed_at():
    codes = np.arange(60) % 3
    with pytest.raises(ValueError, match="target_type"):
        find_differences(noise(0), codes, 2.0)
    assert "contrast" in find_differences(noise(0), codes, 2.0, target_type="groups").edges
    assert "contrast" not in find_differences(noise(0), codes, 2.0, target_type="continuous").edges
