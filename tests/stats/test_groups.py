from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from bids_dpn.stats.groups import Design, corrected, distance_test, t_statistics


def make_design(rng, count=90, permutations=199):
    people = pd.DataFrame(
        {"label": rng.permutation(count) % 2, "fold": np.arange(count) % 5, "family": np.arange(count)}
    )
    covariates = pd.DataFrame(
        {"age": rng.normal(size=count) + 0.5 * people["label"], "site": rng.choice(list("AB"), count)}
    )
    return Design.of(people, covariates, 0, permutations), covariates


@pytest.mark.parametrize("with_local", [False, True])
def test_t_and_its_freedman_lane_null_equal_statsmodels(with_local):
    rng = np.random.default_rng(0)
    design, covariates = make_design(rng)
    values, local = rng.normal(size=(2, 90, 3))
    t, null = t_statistics(values, design, local if with_local else None)
    for column, y in enumerate(design.standardised(values).T):
        nuisance = np.column_stack(
            [pd.get_dummies(design.blocks), covariates["age"], local[:, column : column + with_local]]
        ).astype("f8")
        full, left = np.column_stack([design.labels, nuisance]), sm.OLS(y, nuisance).fit().resid
        assert t[column] == pytest.approx(sm.OLS(y, full).fit().tvalues[0], abs=1e-4)
        assert null[7, column] / 2**0.5 == pytest.approx(
            sm.OLS(left[np.argsort(design.orders[7])], full).fit().tvalues[0], abs=1e-4
        )


def linear_attribution(x, design):
    """Attribute with the difference of the other folds' group means as each fold's model."""
    found = np.empty_like(x)
    for fold in range(5):
        train, labels = x[design.folds != fold], design.labels[design.folds != fold]
        found[design.folds == fold] = x[design.folds == fold] * (
            train[labels == 1].mean(0) - train[labels == 0].mean(0)
        )
    return found


def test_widening_holds_the_error_rate_of_retrained_models_and_is_needed():
    rng, rejected = np.random.default_rng(0), []
    for _ in range(200):
        design = make_design(rng)[0]
        values = linear_attribution(rng.normal(size=(90, 10, 6)), design).sum(2)
        rejected.append(
            [
                corrected(*map(np.abs, t_statistics(values, form))).min() <= 0.05
                for form in (design, replace(design, widening=1.0))
            ]
        )
    ours, pooled = np.mean(rejected, 0)
    assert ours <= 0.08 and pooled > 0.2


def test_a_planted_difference_is_found_and_a_confounded_one_is_not():
    rng = np.random.default_rng(1)
    design, covariates = make_design(rng, 200)
    values = rng.normal(size=(200, 5))
    values[:, 0] += design.labels
    values[:, 1] += 9 * covariates["age"]
    assert (corrected(*map(np.abs, t_statistics(values, design))) <= 0.05).tolist() == [1, 0, 0, 0, 0]
    found = distance_test(values, design)
    assert found["p"] < 0.05 and found["between"] > found["within"]
    assert np.mean([distance_test(rng.normal(size=(200, 5)), design)["p"] <= 0.05 for _ in range(60)]) <= 0.08


def test_a_strong_confound_is_adjusted_for_like_a_weak_one():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"label": [0, 1] * 50, "fold": "1", "family": range(100)})
    at_a = (people["label"] == 1) ^ (people.index < 4)
    design = Design.of(people, pd.DataFrame({"site": np.where(at_a, "A", "B")}), 0, 199)
    values = rng.normal(size=(100, 3)) + 3 * at_a.to_numpy()[:, None]
    assert design.adjusted_for == ["site"] and corrected(*t_statistics(values, design)).min() > 0.05
    assert not Design.of(people.assign(fold=people["label"]), people[[]], 0, 9).testable


def test_a_group_that_is_only_noisier_has_no_other_fingerprint():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"label": (np.arange(90) < 30) * 1, "fold": np.arange(90) % 5, "family": range(90)})
    design, sd = Design.of(people, people[[]], 0, 199), np.where(people["label"], 2**0.5, 1)[:, None]
    assert np.mean([distance_test(sd * rng.normal(size=(90, 50)), design)["p"] <= 0.05 for _ in range(40)]) <= 0.075
