"""Missing regions and repaired volumes are no data."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bids_dpn.analyses.behavior import relate_to_behavior
from bids_dpn.analyses.contrast import contrast_attribution
from bids_dpn.analyses.description import describe_sample
from bids_dpn.analyses.severity import scored_groups
from bids_dpn.cohort.missingness import UNEVEN, is_uneven
from tests.helpers import make_people, prepare, score, write, write_series

LEARNING = {"model": "dualpath-conn", "width": 8, "max_epochs": 2, "folds": 3, "skip_qc": True}


def study_with(data, spoil, people=None, **options):
    """Prepare 90 people of pure noise. `spoil` blanks a part of a run, given its number and group."""
    people, rng = make_people(90) if people is None else people, np.random.default_rng(0)
    write(data / "participants.tsv", people)
    for row in people.itertuples():
        values = rng.normal(size=(60, 12)) + rng.normal(size=(60, 1))
        spoil(values, row.Index // 2, row.group == "patient")
        write_series(data, f"{row.participant_id}_task-film", values)
    return prepare(data, **LEARNING | options)


def lose_regions(values, number, is_patient):
    """Everyone who lacks any lacks two, so only which regions they are tells the groups apart."""
    if number % 5:
        values[:, :2] = np.nan if is_patient else values[:, :2]
        values[:, 2:4] = values[:, 2:4] if is_patient else np.nan


def test_regions_that_one_group_lacks_are_seen_by_the_baseline_and_are_no_finding(data):
    study = study_with(data, lose_regions)
    assert score(study.performance, "confounds") >= score(study.performance, "dualpath-conn") - 0.05 > 0.8
    demographics = describe_sample(study.sample, None).tables["demographics"].set_index("variable")["p"]
    assert demographics.filter(like="missing R").lt(1e-6).to_dict() == {f"missing R{n}": True for n in (1, 2, 3, 4)}
    tables = contrast_attribution(study.sample, study.explanation.attributions, 0).tables
    assert not tables["contrast"]["significant"].any() and tables["distances"]["p"].item() > 0.05
    assert tables["fingerprints"]["R1"].isna().sum() == 36


def test_gaps_at_each_groups_own_moment_are_seen_by_the_baseline_and_are_no_event(data):
    def blank_a_stretch(values, number, is_patient):
        if number % 5:
            values[slice(10, 15) if is_patient else slice(40, 45)] = np.nan

    study = study_with(data, blank_a_stretch)
    assert score(study.performance, "confounds") > 0.9
    assert not study.timeline.tables["events"]["significant"].any()
    attention_near_gaps = study.timeline.tables["timecourse"]["t"].iloc[[12, 42]]
    assert attention_near_gaps.abs().max() < 3


def test_a_score_is_related_to_a_region_only_among_those_who_have_it(data):
    def lose_when_severe(values, number, is_patient):
        if number >= 25:
            values[:, 0] = np.nan

    study = study_with(data, lose_when_severe, make_people(90).assign(severity=np.arange(90)), behavior=["severity"])
    scores = study.plan.question.scores
    table = relate_to_behavior(
        study.sample, study.explanation, pd.DataFrame(), scores, scored_groups(study.sample, "cases"), 0
    ).tables["behavior"]
    by_region = table.query("method == 'spearman'").set_index("feature")
    assert by_region["n"][["R1", "R2"]].tolist() == [25, 45] and not table["significant"].any()


@pytest.mark.parametrize("lacking", [(9, 1), (5, 1), (0, 7), (3, 3), (0, 0)])
def test_unevenness_is_fishers_exact_test(lacking):
    flags = np.concatenate([np.arange(20) < count for count in lacking])
    expected = stats.fisher_exact([[count, 20 - count] for count in lacking]).pvalue < UNEVEN
    assert is_uneven(flags[:, None], np.repeat([1, 0], 20)).tolist() == [expected]
