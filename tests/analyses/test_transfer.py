import numpy as np
import pytest

from bids_dpn.analyses.provenance import model_files
from bids_dpn.analyses.transfer import transfer
from bids_dpn.options import groups
from bids_dpn.workflows.writing import write_results
from tests.helpers import make_people, make_series, prepare, score, write


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    data = tmp_path_factory.mktemp("trained") / "data"
    make_series(data, make_people(30).assign(family_id=np.arange(30)), volumes=60)
    study = prepare(data, model="dualpath-conn", folds=3)
    options = study.config.only(groups.Cohort)
    saved = model_files(study.sample, study.loaded, study.scheme.engine, study.performance.fits, options)
    study.plan.folder.parent.mkdir(parents=True)
    write_results(study.plan.folder, "", [saved])
    return study


def applied(trained, data):
    """Return the new cohort, and how the saved models score it."""
    study = prepare(data, trained_model=trained.plan.folder)
    return study, transfer(study.sample, study.loaded, study.plan.trained, study.scheme)


def by_fold_models(result):
    return result.tables["predictions"].query("model == 'dualpath-conn'").sort_values("participant_id")


def test_a_new_site_and_repetition_time_are_scored_explained_and_flagged(trained, data):
    make_series(data, make_people(20, first=100).assign(site="C"), seed=1, tr=2.5, volumes=60)
    study, result = applied(trained, data)
    notes = " ".join(result.facts[1].notes)
    assert "resampled to the models' 2.0 s" in notes and "not seen site C" in notes
    assert score(result, "ensemble") > 0.9 and len(by_fold_models(result)) == 60
    regions = study.explained_by(result.explainers).tables["regions"]
    assert set(regions.query("path == 'fused' and rank <= 2")["name"]) == {"R1", "R2"}


@pytest.mark.parametrize("has_table", [True, False])
def test_an_unlabelled_cohort_gets_probabilities(has_table, trained, data):
    people = make_series(data, make_people(10, first=100), seed=1, volumes=60)
    if has_table:
        write(data / "participants.tsv", people.drop(columns="group"))
    else:
        (data / "participants.tsv").unlink()
    study, result = applied(trained, data)
    found = result.tables["predictions"].query("model == 'ensemble'")
    assert found["label"].isna().all() and found["probability"][::2].min() > found["probability"][1::2].max()
    assert set(study.explained_by(result.explainers).tables["regions"]["group"]) == {"unlabelled"}


@pytest.mark.parametrize(("same", "first_id", "seed"), [("id", 1, 1), ("series", 101, 0), ("family", 101, 1)])
def test_nobody_is_scored_by_a_model_that_trained_on_them(same, first_id, seed, trained, data):
    people = make_people(30, first=first_id)
    if same == "family":
        people["family_id"] = np.arange(30)
    make_series(data, people, seed=seed, volumes=60)
    _, result = applied(trained, data)
    before, after = by_fold_models(trained.performance), by_fold_models(result)
    assert after["fold"].tolist() == before["fold"].tolist()
    if same == "series":
        assert np.allclose(after["probability"], before["probability"], atol=1e-6)
