"""A row is the same moment for everyone, at its true time."""

import numpy as np
import pandas as pd
import pytest

from bids_dpn.cohort.alignment import align, is_rest
from bids_dpn.cohort.run_order import run_parts
from bids_dpn.io.names import Name
from tests.helpers import make_atlas, make_people, make_run, make_series, prepare, signal, write, write_series

PEOPLE = [f"sub-{number:02d}" for number in range(1, 13)]


def name_of(root, source):
    folders = [part for part in source.split("_") if part.startswith(("sub-", "ses-"))]
    return Name.of(root.joinpath(*folders, "func", f"{source}_bold.nii.gz"))


def events_for(root, source, onsets, **columns):
    path = name_of(root, source).path.with_name(f"{source}_events.tsv")
    write(path, pd.DataFrame({"onset": onsets, "duration": 1, **columns}))


def aligned(root, sources, time_locked=None, **options):
    root.mkdir(exist_ok=True)
    return align([name_of(root, source) for source in sources], (root,), time_locked, **options)


@pytest.mark.parametrize(
    "task", "rest Rest REST resting restingstate rest2 restEO preRest postrest rsfmri restawake".split()
)
def test_these_tasks_are_rest(task):
    assert is_rest(task)


@pytest.mark.parametrize("task", "forrestgump ForrestGump theprestige rainforest restaurant arrest wrestle".split())
def test_these_tasks_are_not(task):
    assert not is_rest(task)


@pytest.mark.parametrize(
    ("numbers", "parts"),
    [
        ("12 12 12 2 1", "12 12 12 2 1"),  # a lost run does not move the next one up
        ("45 56 67 45 6", "12 12 12 12 ?"),  # numbered by the order of scans in the visit
        ("12 23 34 45", "12 12 12 12"),
        ("12 12 12 23", "12 12 12 ??"),
        ("- - - 12", "1 1 1 12"),
        ("123 12 23 13", "123 12 23 13"),
        ("34 34 34 4", "34 34 34 4"),
        ("45 45 45 56 56 56 456", "12 12 12 12 12 12 ???"),  # one repeated scan does not make the numbers shared
        ("6 7 9", "1 1 1"),
    ],
)
def test_runs_are_paired_by_number_or_by_order_and_never_by_guess(numbers, parts, data):
    sources = [
        [f"{person}_task-story" + f"_run-{run}".removesuffix("_run--") for run in runs]
        for person, runs in zip(PEOPLE, numbers.split(), strict=False)
    ]
    labels = run_parts([name_of(data, source) for runs in sources for source in runs])
    assert " ".join("".join(labels[source] or "?" for source in runs) for runs in sources) == parts


def test_choosing_a_run_by_a_personal_number_does_not_pair_different_parts(data):
    people, rng = make_people(12), np.random.default_rng(0)
    write(data / "participants.tsv", people)
    for row in people.itertuples():
        for part in (0, 1):
            write_series(data, f"{row.participant_id}_task-story_run-{4 + row.Index // 6 + part}", signal(rng, 0))
    films = prepare(data, run_id=[5]).sample.cohort.films()
    assert {film.label: list(film.owners) for film in films} == {"1": PEOPLE[6:], "2": PEOPLE[:6]}


@pytest.mark.parametrize(
    ("onsets", "options", "films"),
    [
        ((10, 50), {}, 2),
        ((10, 50), {"time_locked": "yes"}, 2),
        ((10, 10), {}, 1),
        (None, {}, 2),
        (None, {"time_locked": "yes"}, 1),
        (None, {"one_film": True}, 1),
    ],
)
def test_sessions_are_pooled_only_on_evidence(onsets, options, films, data):
    sources = [f"{person}_ses-{half}_task-film" for person in PEOPLE for half in "ab"]
    for source, onset in zip(sources, (onsets or ()) * 12, strict=False):
        events_for(data, source, [onset])
    alignment = aligned(data, sources, **options)
    labels = [alignment.labels[source] for source in sources]
    assert labels == labels[:2] * 12 and len(set(labels)) == films


def test_sessions_named_after_sites_are_one_film_even_if_someone_was_scanned_twice(data):
    sources = [f"{person}_ses-site{'AB'[number % 2]}_task-film" for number, person in enumerate(PEOPLE)]
    assert set(aligned(data, [*sources, "sub-01_ses-siteB_task-film"]).labels.values()) == {""}


def test_films_shown_in_either_order_are_paired_by_their_events(data):
    sources, shown = [], []
    for number, person in enumerate(PEOPLE):
        for run, film in enumerate(("cat", "dog") if number < 7 else ("dog", "cat"), 1):
            sources.append(f"{person}_task-film_run-{run}")
            shown.append(film)
            events_for(data, sources[-1], [0], stim_file=f"{film}.mp4")
    labels = aligned(data, sources).labels
    assert {(film, labels[source]) for source, film in zip(sources, shown, strict=True)} == {("cat", "1"), ("dog", "2")}


def test_one_odd_log_costs_only_its_run_and_a_lost_row_not_even_that(data, caplog):
    sources, frames = [f"{person}_task-film" for person in PEOPLE], np.arange(3000) / 25
    for source in sources:
        events_for(data, source, frames)
    events_for(data, sources[0], np.delete(frames, 700))
    events_for(data, sources[1], np.delete(frames, 700) + 5)
    write(name_of(data, sources[2]).path.with_name(f"{sources[2]}_events.tsv"), "onset\tduration\nsoon\t1\n")
    alignment = aligned(data, sources)
    assert set(alignment.unplaced) == set(sources[1:3]) and "'soon'" in alignment.unplaced[sources[2]]
    assert (
        len(alignment.labels) == 10 and len(alignment.events[""]) == 3000 and "sub-01_task-film_events" in caplog.text
    )


def test_runs_that_cannot_be_placed_are_named_and_stay_in_the_cohort(data, caplog):
    for person in make_series(data, 12)["participant_id"]:
        events_for(data, f"{person}_task-film", [30 if person == "sub-05" else 10])
    cohort = prepare(data).sample.cohort
    (film,) = cohort.films()
    assert len(cohort) == 12 and set(cohort.people.index) - set(film.owners) == {"sub-05"}
    assert "differs from the others: sub-05_task-film" in caplog.text
    people = prepare(data, segments=["0-20"]).sample.people
    assert people["reason"]["sub-05"].startswith("timing lost") and people["included"].sum() == 11


def test_volume_zero_is_at_the_images_start_time(data):
    write(data / "participants.tsv", make_people(4))
    for seed, person in enumerate(PEOPLE[:4]):
        bold, *_ = make_run(data, f"{person}_task-film", seed=seed)
        write(bold.with_name(bold.name.replace(".nii.gz", ".json")), {"RepetitionTime": 2, "StartTime": 1.0})
    (film,) = prepare(data, atlas=str(make_atlas(data.parent / "atlas")), segments=["10-40"]).sample.cohort.films()
    assert film.times[:2].tolist() == [21, 23] and film.volumes[:2].tolist() == [10, 11]


def test_runs_that_start_at_other_times_are_moved_onto_one_axis(data):
    write(data / "participants.tsv", make_people(6))
    rng = np.random.default_rng(0)
    for person, (tr, start) in zip(PEOPLE, [(2, 1.0)] * 4 + [(2, 0.0), (0.8, 0.4)], strict=False):
        times = start + np.arange(0, 240, tr)
        values = np.column_stack([np.sin(times * 2 * np.pi / 24), rng.normal(size=(len(times), 3))])
        path = write_series(data, f"{person}_task-film", values)
        write(path.with_suffix(".json"), {"RepetitionTime": tr, "StartTime": start})
    cohort = prepare(data).sample.cohort
    expected = np.sqrt(2) * np.sin(cohort.films()[0].times * 2 * np.pi / 24)
    for run in cohort.runs():
        np.testing.assert_allclose(run[5:-5, 0], expected[5:-5], atol=0.04)


def test_a_run_that_began_late_keeps_its_end_and_gets_no_plateau(data):
    write(data / "participants.tsv", make_people(6))
    rng = np.random.default_rng(0)
    film = rng.normal(size=(60, 4))
    for person, cut in zip(PEOPLE, [10, 0, 0, 0, 0, 0], strict=False):
        path = write_series(data, f"{person}_task-film", (film + rng.normal(size=film.shape) / 9)[cut:])
        write(path.with_suffix(".json"), {"RepetitionTime": 2, "StartTime": 2 * cut})
    cohort = prepare(data).sample.cohort
    late = next(iter(cohort.runs()))
    assert len(cohort.films()[0].owners) == 6 and cohort.repaired_volumes(0).tolist() == [True] * 10 + [False] * 50
    assert np.corrcoef(late[10:].ravel(), film[10:].ravel())[0, 1] > 0.97 and np.abs(late[:5]).max() < 0.05


def test_rows_of_zeros_are_censored_volumes(data):
    make_series(data, 6)
    values = 1000 + signal(np.random.default_rng(1), 0)
    values[20:23] = 0
    write_series(data, "sub-01_task-film", values)
    cohort = prepare(data).sample.cohort
    assert np.flatnonzero(cohort.repaired_volumes(0)).tolist() == [20, 21, 22]
    assert np.abs(next(iter(cohort.runs()))[20:23]).max() < 2


def test_two_sessions_stay_apart_where_many_came_to_only_one(data):
    sources = [f"{person}_ses-a_task-film" for person in PEOPLE[:8]]
    sources += [f"{person}_ses-b_task-film" for person in PEOPLE[4:]]
    labels = aligned(data, sources).labels
    assert [labels[source] for source in sources] == ["ses-a"] * 8 + ["ses-b"] * 8
