import numpy as np
import pandas as pd
from scipy import ndimage, special, stats

from bids_dpn.attribution import events
from bids_dpn.attribution.contrast import contrast_tables
from bids_dpn.cohort.timing import overlapping
from bids_dpn.stats.groups import Design

LABELS = np.arange(160) % 2
PEOPLE = pd.DataFrame({"label": LABELS, "fold": np.arange(160) // 32, "family": np.arange(160)})
DESIGN = Design.of(PEOPLE, PEOPLE[[]], 0, 299)


def scores(seed):
    return ndimage.gaussian_filter1d(np.random.default_rng(seed).normal(size=(160, 200)), 2, axis=1)


def significant(table):
    return table[table["significant"]][["start", "stop", "sign"]].to_numpy().tolist()


def test_one_event_is_one_event_where_the_papers_rule_finds_many():
    planted = scores(0)
    planted[LABELS == 1, 60:76] += 1.5
    attention = special.softmax(planted, axis=1)
    assert significant(events.by_cluster_mass(attention, DESIGN)[2]) == [[60, 76, 1]]
    t, _, paper = events.by_paper(attention, LABELS)
    np.testing.assert_allclose(t, stats.ttest_ind(attention[1::2], attention[::2], equal_var=False).statistic)
    assert len(significant(paper)) > 3


def test_two_events_of_opposite_sign_are_both_found_despite_short_runs():
    planted = scores(1)
    planted[LABELS == 1, :12] += 0.6
    planted[LABELS == 0, 150:160] += 0.6
    planted[:20, 185:] = np.nan
    assert significant(events.by_cluster_mass(np.exp(planted), DESIGN)[2]) == [[0, 12, 1], [150, 160, -1]]


def test_noise_gives_no_event():
    assert sum(bool(significant(events.by_cluster_mass(np.exp(scores(seed)), DESIGN)[2])) for seed in range(25)) <= 2


def test_an_event_that_is_only_motion_is_adjusted_away():
    jolt, motion = np.random.default_rng(0).exponential(1 + 2 * LABELS), np.zeros((160, 200))
    motion[:, 100] = jolt
    attention = scores(2)
    attention[:, 100:110] += 0.3 * jolt[:, None]
    assert significant(events.by_cluster_mass(np.exp(attention), DESIGN)[2])
    assert not significant(
        events.by_cluster_mass(np.exp(attention), DESIGN, events.motion_around(pd.DataFrame(motion), 1.0))[2]
    )


def test_the_lag_is_applied_once():
    stimuli = pd.DataFrame({"onset": [10, 16, 20, 26], "duration": [5, 2, 0, 1], "trial_type": list("abcd")})
    assert overlapping(stimuli, 20, 10)["trial_type"].tolist() == ["b", "c"]


def test_presence_ranks_regions_by_recurrence():
    table = events.presence({1: np.array([0, 2]), 4: np.array([2])}, pd.DataFrame({"name": list("abc")}))
    assert table[["name", "events", "event_1", "event_4"]].to_numpy().tolist() == [["c", 2, 1, 1], ["a", 1, 1, 0]]


def test_enrichment_needs_a_network_to_stand_out_from_the_brain():
    regions = pd.DataFrame({"network": np.repeat(list("abcd"), 6), "system": "s"})
    values = np.random.default_rng(0).normal(size=(160, 24)) + LABELS[:, None]
    assert not contrast_tables({"fused": values}, DESIGN, regions)["enrichment"]["significant"].any()
    values[:, 6:12] += LABELS[:, None]
    table = contrast_tables({"fused": values}, DESIGN, regions)["enrichment"]
    assert table["significant"].tolist() == [0, 1, 0, 0]
    assert table.loc[1, ["top_regions", "expected"]].tolist() == [6, 3]


def test_a_long_event_makes_no_second_one_and_hides_none():
    rng, cases = np.random.default_rng(0), PEOPLE["label"].to_numpy() == 1
    logits = ndimage.gaussian_filter1d(rng.normal(size=(len(PEOPLE), 100)), 2, axis=1) * 3
    logits[cases, 60:95] += 5
    assert len(events.by_cluster_mass(special.softmax(logits, axis=1), DESIGN)[2].query("significant")) == 1
    logits[cases, 10:25] += 3
    found = events.by_cluster_mass(special.softmax(logits, axis=1), DESIGN)[2].query("significant")
    assert found["sign"].tolist() == [1, 1]
