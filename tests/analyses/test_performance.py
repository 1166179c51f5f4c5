import numpy as np
import pytest

from bids_dpn.analyses.performance import cross_validate, permutation_test
from bids_dpn.models.kinds import classical, networks, references
from tests.helpers import make_people, make_series, prepare, score, tsv, write


def validated(data, **options):
    prepared = prepare(data, **options)
    return cross_validate(prepared.sample, prepared.scheme)


def test_all_baselines_share_the_folds_and_are_compared(data):
    make_series(data)
    result = validated(data, baselines="all", repeats=2)
    folds = result.tables["predictions"].pivot(index=["repeat", "participant_id"], columns="model", values="fold")
    assert set(folds) == {*networks(), *classical(), *references()} - {"mean"} and (folds.nunique(axis=1) == 1).all()
    assert not folds.loc[1].equals(folds.loc[2])
    row = result.tables["comparisons"].set_index(["baseline", "metric"]).loc["tangent", "auc"]
    assert row["difference"] == pytest.approx(score(result, "dualpath") - score(result, "tangent")) and row["p"] < 0.5


def test_fits_are_reused_unless_their_input_changes(data, fits):
    make_series(data)
    validated(data)
    fits.clear()
    validated(data, baselines="svm", analysis_name="more")
    assert fits == ["svm", "svm"]
    path = next(data.rglob("*timeseries.tsv"))
    for changed, content in ((path, tsv(path)[::-1]), (data / "participants.tsv", make_people(24, seed=1))):
        fits.clear()
        write(changed, content)
        validated(data)
        assert fits.count("dualpath") == 2


def test_the_fold_column_names_the_folds(data):
    sites = make_series(data).set_index("participant_id")["site"]
    table = validated(data, fold_column="site").tables["predictions"]
    assert len(table) and (table["fold"] == table["participant_id"].map(sites)).all()


def test_pruning_needs_a_third_of_the_fits_and_leaves_given_settings_alone(data, fits):
    make_series(data)
    options = {"baselines": "none", "search_trials": 12, "dropout": 0.2}
    prepared = prepare(data, **options)
    trials = prepared.performance.tables["search"]
    assert len(fits) <= (2 * 12 * 5 + 2) / 3
    assert trials.groupby("fold")["chosen"].sum().tolist() == [1, 1] and "dropout" not in trials
    spec = prepared.scheme.engine.saved(prepared.performance.fits[0]).description()["Spec"]
    assert spec["learning_rate"] == pytest.approx(trials.query("chosen")["learning_rate"].iloc[0])
    assert spec["dropout"] == 0.2
    unpruned = validated(data, **options, search_pruning="no").tables["search"]
    assert unpruned["inner_folds"].tolist() == [5] * 24


@pytest.mark.parametrize(("by_site", "low", "high"), [(False, 0, 0.1), (True, 0.15, 1)])
def test_permutations_find_an_effect_but_not_one_that_is_all_site(by_site, low, high, data):
    people = make_series(data, 32, effect=4)
    if by_site:  # the signal follows site, and the labels only mostly do
        labels = np.where(np.arange(32) < 4, people["group"][::-1], people["group"])
        write(data / "participants.tsv", people.assign(site=people["group"], group=labels))
    training = {"max_epochs": 15, "learning_rate": 0.02, "width": 8}
    prepared = prepare(data, permutations=19, covariates="none", baselines="none", **training)
    result = permutation_test(prepared.scheme, prepared.performance.predictions)
    assert low < result.facts[0].permutation_p <= high and len(result.tables["permutations"]) == 20
