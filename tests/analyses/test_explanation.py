"""Attribution, and the tests that build on it: events, the contrast, behaviour and the checks of the maps."""

import numpy as np
import pytest
from statsmodels.formula.api import ols

from bids_dpn.analyses.behavior import relate_to_behavior
from bids_dpn.analyses.contrast import contrast_attribution
from bids_dpn.analyses.controls.run import run_controls
from bids_dpn.analyses.facts import NoEventsFacts
from bids_dpn.analyses.severity import scored_groups
from tests.helpers import make_people, prepare, score, signal, tsv, write, write_series


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """Prepare a film in which patients' first two regions respond at volumes 50-60, in proportion to their score."""
    data, rng, people = tmp_path_factory.mktemp("film") / "data", np.random.default_rng(1), make_people(120)
    severity = rng.uniform(1, 5, 120)
    for row, strength in zip(people.itertuples(), severity, strict=True):
        values = rng.normal(size=(100, 40))
        values[50:60, :2] += (row.group == "patient") * strength
        write_series(data, f"{row.participant_id}_task-film", values[: 70 if row.Index == 5 else None])
    severity[:10] = np.nan
    table = write(data / "participants.tsv", people.assign(severity=severity, iq=rng.normal(size=120)))
    write(data / "task-film_events.tsv", "onset\tduration\ttrial_type\n20\t10\tcalm\n96\t20\t<b>fight\n")
    model = {"model": "dualpath-conn", "width": 8, "max_epochs": 4, "folds": 3, "ig_steps": 6}
    return prepare(data, **model, participants_file=table, behavior=["severity", "iq"], controls="maps")


@pytest.fixture(scope="module")
def behavior(film):
    scores = film.plan.question.scores
    return relate_to_behavior(
        film.sample, film.explanation, film.timeline.in_events, scores, scored_groups(film.sample, "cases"), 0
    ).tables


def test_the_planted_event_is_found_named_and_explained(film):
    tables = film.timeline.tables
    (event,) = tables["events"].query("significant").itertuples()
    assert abs(event.onset - 100) <= 6 and abs(event.onset + event.duration - 120) <= 6
    assert (event.higher_in, event.stimulus, set(event.drivers.split("; "))) == ("patient", "<b>fight", {"R1", "R2"})
    assert set(tables["presence"].query("group == 'patient'")["name"]) == {"R1", "R2"}
    assert len(tables["timecourse"]) == 100 and film.explanation.facts[0].short_runs == ["sub-06_task-film"]
    assert tables["concordance"].query("group == 'patient'")["r"].median() > 0.3


def test_the_planted_regions_differ_and_are_stable(film):
    tables = contrast_attribution(film.sample, film.explanation.attributions, 0).tables
    assert set(tables["contrast"].query("significant and path == 'fused'")["name"]) == {"R1", "R2"}
    assert tables["fingerprints"].shape == (120, 41)
    planted = film.explanation.tables["regions"].query("path == 'fused' and name in ['R1', 'R2']")
    assert planted["stability"].min() == 1


def test_the_planted_regions_matter(film):
    result = run_controls(film.sample, film.scheme, film.performance, [film.explanation.attributions], 6)
    checks = result.tables["controls"].set_index("metric")["value"]
    assert checks["auc_without_top_regions"] < 0.7 < checks["auc_without_random_regions"]
    assert checks["cell_correlation_shuffled_labels"] < 0.4 < checks["cell_correlation_another_seed"]


def test_the_planted_score_is_found_in_the_event(behavior):
    first, weights = behavior["plsc"].iloc[0], behavior["plscweights"].set_index("name")["weight"]
    assert first[["n", "significant"]].tolist() == [55, True]
    assert first["r_held_out"] > 0.3 and weights["severity"] > 0.9


def test_a_partial_correlation_can_be_recomputed_from_the_files(film, behavior):
    people = tsv(film.config.participants_file).query("group == 'patient'").dropna()
    people = people.merge(film.performance.tables["predictions"].query("model == 'dualpath-conn'"))
    regions = film.explanation.tables["regions"]
    top = regions.query("path == 'global' and group == 'patient' and rank <= 12")["index"] - 1
    names = [f"attribution/{person}_task-film_atlas-Toy_attribution.npz" for person in people["participant_id"]]
    maps = (np.load(film.explanation.files[name])["global"] for name in names)
    people["brain"] = [np.abs(values).sum(0)[top].mean() for values in maps]
    expected = ols("severity ~ brain + age + sex + site + fold", people).fit().pvalues["brain"]
    found = behavior["behavior"].query("method == 'partial' and path == 'global'")
    assert found["n"].tolist() == [55, 60] and found["p"].iloc[0] == pytest.approx(expected, rel=1e-4)


def test_each_run_label_has_its_own_time_course_and_a_model_without_attention_no_events(data):
    people, rng = make_people(24), np.random.default_rng(0)
    write(data / "participants.tsv", people)
    for name in people["participant_id"]:
        for run, volumes in ((1, 30), (2, 45)):
            write_series(data, f"{name}_task-film_run-{run}", signal(rng, 0, volumes))
    timeline = prepare(data, model="stdnn", repeats=2).timeline
    assert timeline.tables["timecourse"]["run"].value_counts().to_dict() == {"1": 30, "2": 45}
    assert timeline.facts == (NoEventsFacts(reason="the model has no attention"),)


def test_each_segment_gets_its_own_model(data):
    people, rng = make_people(40), np.random.default_rng(0)
    write(data / "participants.tsv", people)
    for row in people.itertuples():
        values = np.vstack([signal(rng, 0), signal(rng, row.group == "patient")])
        write_series(data, f"{row.participant_id}_task-film", values[: 50 if row.Index == 0 else None])
    first, second = prepare(data, segments="0-40"), prepare(data, segments="40-80")
    assert score(first.performance, "tangent") < 0.75 and score(second.performance, "tangent") > 0.95
    assert second.timeline.tables["timecourse"]["time"].iloc[[0, -1]].tolist() == [80, 158]
    assert second.sample.people.query("not included")["reason"].tolist() == ["too short: it ends before volume 80"]
