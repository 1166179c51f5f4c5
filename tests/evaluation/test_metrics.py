import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference

from bids_dpn.cohort.splits import by_column, stratified
from bids_dpn.cohort.target_groups import TwoGroups
from bids_dpn.evaluation import metrics
from bids_dpn.stats.separation import auc_interval


def predictions(rng, count=100, effect=1.0):
    label = (rng.random(count) < 0.35) * 1
    table = pd.DataFrame(
        {"label": label, "fused": (rng.normal(size=count) + effect * label).round(1), "threshold": 0.5}
    )
    table["cross_validated"] = False
    return TwoGroups().decided(table.assign(model="m", repeat=1, fold=np.arange(count) % 4, family=np.arange(count)))


@given(st.integers(0, 1000))
def test_scores_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    table, w = predictions(rng), rng.integers(0, 4, 100)
    y, called = table["label"], table["predicted"]
    expected = {
        "accuracy": reference.accuracy_score(y, called, sample_weight=w),
        "balanced_accuracy": reference.balanced_accuracy_score(y, called, sample_weight=w),
        "precision": reference.precision_score(y, called, sample_weight=w),
        "recall": reference.recall_score(y, called, sample_weight=w),
        "macro_f1": reference.f1_score(y, called, average="macro", sample_weight=w),
        "auc": reference.roc_auc_score(y, table["fused"], sample_weight=w),
        "weighted_precision": reference.precision_score(y, called, average="weighted", sample_weight=w),
        "weighted_recall": reference.recall_score(y, called, average="weighted", sample_weight=w),
        "weighted_f1": reference.f1_score(y, called, average="weighted", sample_weight=w),
        "brier": reference.brier_score_loss(y, table["probability"], sample_weight=w),
    }
    assert {name: value[0] for name, value in TwoGroups().metrics(table, w[None]).items()} == pytest.approx(expected)


def test_the_interval_covers_the_true_auc():
    rng, truth = np.random.default_rng(0), stats.norm.cdf(1 / np.sqrt(2))
    rows = pd.concat(
        [metrics.summarise(predictions(rng, 160), TwoGroups(), 0).query("metric == 'auc'") for _ in range(100)]
    )
    assert 0.88 <= ((rows["ci_low"] < truth) & (truth < rows["ci_high"])).mean() < 1


@pytest.mark.parametrize(("people", "cases"), [(100, 50), (100, 10)])
def test_with_random_labels_a_cross_validated_interval_seldom_lies_above_chance(people, cases):
    rng, fold = np.random.default_rng(0), np.arange(people) % 5
    label = (np.arange(people) < cases) * 1
    table = pd.DataFrame({"label": label, "fold": fold, "family": range(people), "repeat": 1, "threshold": 0.5})
    drawn = []
    for number in range(150):
        x = rng.normal(size=(people, 30))
        directions = [x[(fold != k) & (label == 1)].mean(0) - x[(fold != k) & (label == 0)].mean(0) for k in range(5)]
        drawn.append(table.assign(model=number, fused=(x * np.array(directions)[fold]).sum(1), cross_validated=True))
    rows = metrics.summarise(TwoGroups().decided(pd.concat(drawn)), TwoGroups(), 0).query("metric == 'auc'")
    assert (rows["ci_low"] > 0.5).mean() <= 0.04
    assert rows["value"].std() > 1.15 * np.sqrt((people / 5 + 1) / (12 * cases * (people - cases) / 5))


@pytest.mark.parametrize(("positives", "negatives"), [(5, 40), (30, 30)])
def test_the_interval_reaches_chance_exactly_where_mann_and_whitneys_test_does_not_reject(positives, negatives):
    rng = np.random.default_rng(0)
    found = stats.mannwhitneyu(
        rng.normal(1, size=positives), rng.normal(size=negatives), method="asymptotic", use_continuity=False
    )
    value, z = found.statistic / (positives * negatives), stats.norm.isf(found.pvalue / 2)
    assert auc_interval(value, np.array([positives]), np.array([negatives]), z)[0] == pytest.approx(0.5, abs=1e-6)
    assert 0.5 < auc_interval(1.0, np.array([positives]), np.array([negatives]), 1.96)[0] < 1


def test_the_corrected_t_test_widens_the_paired_one():
    differences = np.array([0.02, 0.05, 0.01, 0.04, 0.03])
    t = stats.ttest_1samp(differences, 0).statistic / np.sqrt(1 + 5 / 4)
    assert metrics.corrected_t(differences, 5)[2] == pytest.approx(2 * stats.t.sf(t, 4))


def test_holm_counts_only_the_tests_that_have_a_p_value():
    np.testing.assert_allclose(metrics.holm(pd.Series([0.04, np.nan, 0.01, 0.03])), [0.06, np.nan, 0.03, 0.06])
    assert metrics.holm(pd.Series([np.nan])).isna().all()


@given(st.integers(0, 1000), st.integers(2, 5))
def test_splits_hold_everyone_out_once_and_keep_families_whole(seed, count):
    rng = np.random.default_rng(seed)
    labels, families = rng.permutation(60) % 2, rng.integers(0, 35, 60)
    for splits in (
        stratified(labels, families, count, seed),
        by_column(pd.Series(rng.integers(0, count, 60)).astype(str), families),
    ):
        assert sorted(np.concatenate([test for _, test in splits.values()])) == list(range(60))
        assert not any(set(families[train]) & set(families[test]) for train, test in splits.values())
