"""The verdict, given held-out scores that are made up to follow the group, a confound, or nothing."""

import numpy as np
import pandas as pd
import pytest

from bids_dpn.analyses.verdict import judge
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.propensity import alike_in_confounds
from bids_dpn.evaluation.metrics import summarise
from bids_dpn.stats.permutation import permutations
from bids_dpn.stats.separation import auc
from tests.helpers import make_people, make_series, page_in, results_in, score

COUNT = 200


def cohort_of(label, **confounds):
    people = pd.DataFrame({"label": label * 1, "family": range(COUNT)}, [f"sub-{n:03}" for n in range(COUNT)])
    runs = list(np.random.default_rng(0).normal(size=(COUNT, 16, 2)))
    return Cohort.of(runs, np.arange(COUNT), people, pd.DataFrame(confounds, people.index), 2.0)


def judged(label, brain, from_covariates=0.0, folds=5, **confounds):
    cohort = cohort_of(label, **confounds)
    sample = Sample(cohort, cohort.people, pd.DataFrame(), pd.DataFrame({"name": list("ab")}), "", "", pd.DataFrame())
    table = cohort.people.rename_axis("participant_id").reset_index()
    table = table.assign(model="m", repeat=1, fold=np.arange(COUNT) % folds, threshold=0.5, cross_validated=True)
    table = cohort.target.decided(table.assign(brain=brain, fused=brain + from_covariates))
    (facts,) = judge(sample, table, "m", summarise(table, cohort.target, 0), 0)
    return facts


def follows(cause, share, rng):
    return cause ^ (rng.permutation(COUNT) >= share * COUNT)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_noise_tells_nobody_apart(rng):
    assert judged(rng.random(COUNT) < 0.5, rng.normal(size=COUNT)).verdict == "none"


@pytest.mark.parametrize("folds", [2, 3, 10])
def test_the_brain_is_credited_beside_a_confound_however_few_the_folds(rng, folds):
    female = rng.random(COUNT) < 0.5
    label = follows(female, 0.7, rng)
    facts = judged(label, rng.normal(size=COUNT) + label + female, folds=folds, sex=np.where(female, "F", "M"))
    assert facts.verdict == "brain" and facts.beyond_confounds_p < 0.01


@pytest.mark.parametrize("share", [0.8, 0.96, 1.0])
def test_a_site_that_the_series_show_plainly_earns_the_brain_nothing(rng, share):
    at_a = rng.random(COUNT) < 0.5
    facts = judged(follows(at_a, share, rng), rng.normal(size=COUNT) + 4 * at_a, site=np.where(at_a, "A", "B"))
    assert facts.verdict == "confounded" and facts.brain_score > 0.7
    assert (facts.beyond_confounds_p is None) == (share == 1)


def test_nor_does_an_age_that_the_group_follows_in_a_curve(rng):
    age = rng.uniform(-1, 1, COUNT)
    label = follows(abs(age) > 0.5, 0.9, rng)
    assert judged(label, rng.normal(size=COUNT) + 6 * age**2, age=age).verdict == "confounded"


def test_the_brains_own_score_leaves_out_what_the_covariates_add(rng):
    female = rng.random(COUNT) < 0.5
    facts = judged(follows(female, 0.85, rng), rng.normal(size=COUNT), 9 * female, sex=np.where(female, "F", "M"))
    assert facts.verdict == "confounded" and facts.brain_score_interval[0] < 0.5 < facts.brain_score_interval[1]


def test_permuted_labels_follow_the_confounds_as_the_true_ones_do(rng):
    female, age = rng.random(COUNT) < 0.5, rng.normal(size=COUNT)
    odds = 2 * female + 1.5 * age - 1
    label = rng.logistic(size=COUNT) < odds
    cohort = cohort_of(label, sex=np.where(female, "F", "M"), age=age)
    permuted = label[permutations(alike_in_confounds(cohort), cohort.families, 50, rng)]
    assert np.mean([auc(labels, odds) for labels in permuted]) == pytest.approx(auc(label, odds), abs=0.02)
    assert (permuted != label).mean() > 0.2


@pytest.mark.usefixtures("no_figures")
def test_the_command_records_the_verdict_and_saved_models_get_one_too(app, data, out, tmp_path):
    make_series(data, 48)
    app("group --width 4 --max-epochs 1 --folds 2 --skip-attribution --analysis-name main")
    assert results_in(out).summary()["Verdict"] == "brain"
    assert "Brain activity tells the groups apart." in page_in(out)

    other, scored = tmp_path / "other", tmp_path / "scored"
    make_series(other, make_people(48, first=50, seed=1), seed=1)
    app("group --skip-attribution --trained-model", out / "group/main", source=other, output=scored)
    assert results_in(scored).summary()["Verdict"] == "brain"
    assert score(results_in(scored), "confounds") < 0.7 < score(results_in(scored), "ensemble")
