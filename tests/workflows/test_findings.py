"""The findings in the signal, from the command line to the tables and the page."""

import numpy as np
import pandas as pd
import pytest

import bids_dpn
from bids_dpn.io.results import Results
from bids_dpn.series.confounds import FD
from tests.helpers import QUICK, make_people, make_series, page_in, results_in, tsv, write, write_series

pytestmark = pytest.mark.usefixtures("no_figures")

FINDINGS = "group --model none"
TESTS = ("moments", "responses", "synchrony", "edges")
HOSTILE = "<img src=x onerror=alert(1)>"


def plant(root, people=None, raised=None, task="film"):
    """Write noise in which region 3 is raised from 60 to 70 s: in the patients, or in whoever `raised` marks."""
    people = make_people(40) if people is None else people
    raised = people["group"] == "patient" if raised is None else raised
    rng = np.random.default_rng(0)
    write(root / "participants.tsv", people)
    for name, is_raised in zip(people["participant_id"], raised, strict=True):
        values = rng.normal(size=(80, 6))
        values[30:35, 2] += 2.0 * is_raised
        write_series(root, f"{name}_task-{task}", values)
    return people


def significant(results, name):
    return results.read(name).query("significant")


def test_findings_alone_say_when_where_and_which_way_and_train_nothing(app, data, out, fits):
    plant(data)
    app(FINDINGS)
    results = results_in(out)
    (moment,) = significant(results, "moments").itertuples()
    assert (moment.name, moment.higher_in) == ("R3", "patient")
    assert abs(moment.onset - 60) <= 2 and abs(moment.onset + moment.duration - 70) <= 2
    assert 0 < moment.ci_low < moment.effect < moment.ci_high
    assert significant(results, "responses")["index"].tolist() == [3]
    assert not fits and results.read("metrics").empty and not (results.folder / "models").exists()
    assert "The response was higher in the patient group than in the control group in R3 from" in page_in(out)
    assert "wild bootstrap" in (results.folder / "CITATION.md").read_text()
    assert "classifier" not in (results.folder / "CITATION.md").read_text()


def test_swapping_the_groups_turns_each_effect_and_keeps_who_is_higher(app, data, out):
    plant(data)
    app(FINDINGS, "--positive patient --analysis-name one")
    app(FINDINGS, "--positive control --analysis-name other")
    for name in TESTS:
        one, other = (results_in(out, folder).read(name) for folder in ("one", "other"))
        assert np.allclose(one["effect"], -other["effect"], atol=1e-4)
        assert np.allclose(one["p_corrected"], other["p_corrected"], atol=2e-3)
        assert one["higher_in"].equals(other["higher_in"])


def test_the_signal_table_holds_each_groups_mean_of_the_standardised_series(app, data, out):
    people = plant(data)
    app(FINDINGS)
    series = np.array([tsv(path)["R3"] for path in sorted(data.rglob("*_timeseries.tsv"))])
    series = (series - series.mean(axis=1, keepdims=True)) / series.std(axis=1, keepdims=True)
    drawn = results_in(out).read("signal").query("name == 'R3' and moment == 1")
    for side, group in (("positive", "patient"), ("negative", "control")):
        assert np.allclose(drawn[f"mean_{side}"], series[people["group"] == group].mean(axis=0), atol=0.02)


def test_a_model_changes_no_finding_and_the_function_finds_the_same(app, data, out):
    people = plant(data)
    app(FINDINGS, "--adjust none --analysis-name alone")
    app("group", QUICK, "--adjust none --skip-attribution --analysis-name trained")
    series = [tsv(path).to_numpy() for path in sorted(data.rglob("*_timeseries.tsv"))]
    found = bids_dpn.find_differences(series, (people["group"] == "patient").to_numpy(), 2.0)
    for name in TESTS:
        alone = results_in(out, "alone").read(name)
        assert alone.equals(results_in(out, "trained").read(name))
        assert np.allclose(alone["effect"].iloc[0], getattr(found, name)["effect"].iloc[0], atol=1e-3)


def test_at_rest_only_the_edges_are_tested(app, data, out):
    make_series(data, 40, task="rest")
    app(FINDINGS)
    results = results_in(out)
    edges = significant(results, "edges")
    assert edges[["name_1", "name_2", "higher_in"]].to_numpy().tolist() == [["R1", "R2", "patient"]]
    assert results.read("moments").empty and results.read("synchrony").empty
    assert "not time-locked" in page_in(out) and "No moment was found" not in page_in(out)


def test_a_difference_of_site_is_no_finding_unless_the_user_adjusts_for_nothing(app, data, out):
    people = make_people(80)
    people["site"] = np.where((people["group"] == "patient") == (people.index % 10 < 8), "A", "B")
    plant(data, people, people["site"] == "A")
    app(FINDINGS, "--analysis-name usual")
    app(FINDINGS, "--covariates age --analysis-name named")
    app(FINDINGS, "--adjust none --analysis-name none")
    assert significant(results_in(out, "usual"), "moments").empty
    assert significant(results_in(out, "named"), "moments").empty
    assert significant(results_in(out, "none"), "moments")["name"].tolist() == ["R3"]
    assert results_in(out, "none").summary()["FindingsAdjustedFor"] == []


def test_bursts_of_motion_make_no_edge_and_give_the_brain_no_credit(app, data, out):
    people, rng = make_people(160), np.random.default_rng(0)
    write(data / "participants.tsv", people)
    for row in people.itertuples():
        burst = rng.uniform(0, 0.2) + 0.15 * (row.group == "patient")
        displacement = rng.uniform(0.1, 0.15) + burst * ((np.arange(80) % 4 == 0) - 0.25)
        values = rng.normal(size=(80, 6))
        values[:, :2] += 8 * displacement[:, None]
        path = write_series(data, f"{row.participant_id}_task-rest", values)
        write(path.with_name(f"{row.participant_id}_task-rest_motion.tsv"), pd.DataFrame({FD: displacement}))
    flags = "group --width 4 --max-epochs 1 --folds 2 --skip-attribution --baselines none"
    app(flags, "--analysis-name usual")
    usual = results_in(out, "usual")
    assert significant(usual, "edges").empty and usual.summary()["Verdict"] == "confounded"
    assert "differ in head motion" in page_in(out)
    app(flags, "--adjust age --analysis-name unadjusted")
    unadjusted = results_in(out, "unadjusted")
    assert len(significant(unadjusted, "edges")) == 1 and unadjusted.summary()["Verdict"] == "brain"


def test_a_confound_that_leaves_nothing_to_compare_is_named_beside_each_finding(app, data, out):
    people = make_people(40)
    people["age"] += np.where(people["group"] == "patient", 0, 30)
    plant(data, people)
    app(FINDINGS)
    assert significant(results_in(out), "moments")["name"].tolist() == ["R3"]
    assert "Every finding in the signal is therefore one of group or age" in page_in(out)


def test_moments_get_what_was_on_screen_and_conditions_are_tested(app, data, out, tmp_path):
    plant(data)
    events = pd.DataFrame({"onset": [20, 56, 110], "duration": 8, "trial_type": ["calm", "chase", "calm"]})
    write(data / "task-film_events.tsv", events)
    scenes = {"onset": [0, 54, 68], "duration": [54, 14, 92], "caption": ["before", HOSTILE, "after"]}
    scenes |= {"emotion": ["neutral", "fear", "neutral"]}
    app(FINDINGS, "--annotation-file", write(tmp_path / "scenes.tsv", pd.DataFrame(scenes)))
    results = results_in(out)
    (moment,) = significant(results, "moments").itertuples()
    assert moment.stimulus == "chase"
    conditions = significant(results, "conditions").query("higher_in == 'patient'")
    assert set(zip(conditions["condition"], conditions["name"], strict=True)) == {
        ("chase", "R3"),
        ("emotion: fear", "R3"),
    }
    card = page_in(out).split('<section class="moment">')[1].split("</section>")[0]
    assert "&lt;img src=x" in card and HOSTILE not in card


def test_tasks_are_compared_without_models(app, data, out):
    plant(data)
    plant(data, raised=[False] * 40, task="cartoon")
    app(FINDINGS, "--task-id film cartoon --analysis-name both")
    assert len(list(out.glob("group_both_*.html"))) == 3
    counts = {
        folder.name: len(significant(Results.open(folder), "moments"))
        for folder in (out / "group").glob("both_*")
        if "comparison" not in folder.name
    }
    assert sorted(counts.values()) == [0, 1]
    page = (out / "group_both_comparison.html").read_text()
    assert "higher in the patient group than in the control group in R3" in page and "No moment was found" in page


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--adjust group", "includes the target"),
        ("--adjust height", "height"),
        ("--permutations 20", "only tests the signal"),
        ("--controls motion", "only tests the signal"),
    ],
)
def test_what_cannot_be_done_is_refused(app, data, words, said):
    make_series(data, 8)
    assert said in app(FINDINGS, words, code=64)
