import pickle

import numpy as np

from tests.helpers import make_people, make_series, prepare, signal, write, write_series


def test_films_group_time_locked_runs_by_label_and_leave_out_a_short_one(data):
    people, rng = make_people(8), np.random.default_rng(0)
    write(data / "participants.tsv", people)
    lengths = {1: [40] * 6 + [38, 20], 2: [30] * 8}
    for run, volumes in lengths.items():
        for name, count in zip(people["participant_id"], volumes, strict=True):
            write_series(data, f"{name}_task-film_run-{run}", signal(rng, 0, count))
    cohort = prepare(data).sample.cohort
    first, second = cohort.films()
    assert (first.label, second.label) == ("1", "2")
    assert first.times.tolist() == list(range(0, 80, 2)) and second.times.tolist() == list(range(0, 60, 2))
    traces = first.by_person(lambda run: cohort.run(run)[:, 0])
    assert traces.notna().sum(axis=1).to_dict() == dict(zip(people["participant_id"][:7], lengths[1], strict=False))

    few = cohort.subset(np.array([7, 2]))
    first, second = few.films()
    assert list(first.owners) == ["sub-03"] and set(second.owners) == {"sub-03", "sub-08"}
    np.testing.assert_array_equal(few.run(first.runs[0])[:, 0], traces.loc["sub-03"])


def test_there_are_no_films_at_rest(data):
    make_series(data, 8, task="rest")
    assert prepare(data).sample.cohort.films() == []


def test_missing_regions_and_repaired_volumes_stay_with_their_run(data):
    make_series(data, 8)
    values = signal(np.random.default_rng(1), 0)
    values[:, 4] = np.nan
    values[[10, 25]] = np.nan
    write_series(data, "sub-03_task-film", values)
    cohort = prepare(data, skip_qc=True).sample.cohort
    for whole, run in ((cohort, 2), (pickle.loads(pickle.dumps(cohort.subset(np.array([2, 5])))), 0)):
        assert np.flatnonzero(whole.missing_regions(run)).tolist() == [4]
        assert np.flatnonzero(whole.repaired_volumes(run)).tolist() == [10, 25]
        assert whole.missing_regions(1).tolist() == [False] * 6 and whole.repaired_volumes(1).tolist() == [False] * 40

    segment = prepare(data, skip_qc=True, segments="20-40").sample.cohort
    assert np.flatnonzero(segment.repaired_volumes(2)).tolist() == [5] and segment.films()[0].times[5] == 50
