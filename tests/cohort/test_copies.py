import numpy as np
import pytest

from bids_dpn.analyses.performance import cross_validate
from tests.helpers import make_people, needs_shared, prepare, real_series, score, write, write_series


def sample_of_runs(data, runs, **options):
    people = make_people(len(runs))
    write(data / "participants.tsv", people)
    for person, run in zip(people["participant_id"], runs, strict=True):
        write_series(data, f"{person}_task-film", run)
    return prepare(data, **options)


CHANGES = {
    "the same": lambda run, rng: run,
    "rescaled and rounded": lambda run, rng: (100 + 3 * run).round(1),
    "cleaned anew": lambda run, rng: run + 0.2 * rng.normal(size=run.shape),
    "trimmed": lambda run, rng: run[4:],
    "cut at the other end": lambda run, rng: np.vstack([run[6:], rng.normal(size=(6, run.shape[1]))]),
    "a stretch censored": lambda run, rng: np.where(np.arange(len(run))[:, None] // 8 == 3, np.nan, run),
    "a region lost": lambda run, rng: np.column_stack([run[:, :-1], np.full(len(run), np.nan)]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_one_scan_under_two_ids_is_named_and_is_one_family(change, data, caplog):
    rng = np.random.default_rng(0)
    runs = list(rng.normal(size=(20, 80, 30)))
    runs[16] = CHANGES[change](runs[2], rng)
    sample = sample_of_runs(data, runs).sample
    families = sample.cohort.people["family"]
    assert sample.copies == [["sub-03_task-film", "sub-17_task-film"]] and "sub-17_task-film" in caplog.text
    assert families["sub-03"] == families["sub-17"] and families.nunique() == 19


def test_copies_of_noise_score_at_chance(data):
    runs = np.tile(np.random.default_rng(0).normal(size=(40, 60, 12)), (2, 1, 1))
    study = sample_of_runs(data, list(runs), folds=5)
    assert score(cross_validate(study.sample, study.scheme), "tangent") < 0.75


def test_people_who_respond_to_a_film_almost_alike_are_no_copies(data):
    rng = np.random.default_rng(0)
    runs = rng.normal(size=(80, 10)) + 0.1 * rng.normal(size=(16, 80, 10))
    assert sample_of_runs(data, list(runs)).sample.copies == []


@needs_shared
def test_real_twins_are_no_copies(data):
    assert sample_of_runs(data, [run[:150, :60] for run in real_series("qtab", 60)]).sample.copies == []
