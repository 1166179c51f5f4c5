import numpy as np
import pandas as pd
import pytest

from tests.helpers import QUICK, make_people, make_series, page_in, results_in, write, write_series

pytestmark = pytest.mark.usefixtures("no_figures")


def test_scores_that_are_absent_or_too_few(app, data, out):
    make_series(data, make_people(24).assign(iq=pd.Series([90, 100, 110])))
    assert "Did you mean iq" in app(f"group {QUICK} --behavior iqq", code=64)
    assert "Too few scores for a test" in app(f"group {QUICK} --behavior iq --behavior-groups each")
    assert results_in(out).read("behavior").groupby("group")["n"].max().to_dict() == {"control": 1, "patient": 2}
    assert "PLSC was skipped" in page_in(out)


@pytest.mark.parametrize(("task", "reason"), [("rest", "the task is rest"), ("nback", "the events tables differ")])
def test_analyses_over_time_are_skipped_with_the_reason(task, reason, app, data, out):
    for onset, name in enumerate(make_series(data, task=task)["participant_id"]):
        write(data / f"{name}/func/{name}_task-{task}_events.tsv", f"onset\tduration\n{5 * onset}\t1\n")
    assert reason in app(f"group {QUICK}") and reason in page_in(out)
    assert results_in(out).read("timecourse").empty and len(results_in(out).read("contrast"))
    assert reason in app(f"group {QUICK} --segments 0-20", code=64)


def test_runs_can_be_declared_time_locked_and_the_papers_events_are_called_uncorrected(app, data, out):
    people, rng = make_people(40), np.random.default_rng(0)
    write(data / "participants.tsv", people)
    for row in people.itertuples():
        values = rng.normal(size=(60, 6))
        values[30:40, :3] += 4 * (row.group == "patient")
        write_series(data, f"{row.participant_id}_task-rest", values)
    flags = f"group {QUICK} --model dualpath-conn --time-locked yes"
    app(flags, "--event-correction none")
    events = results_in(out).read("events")
    assert len(events) and events["significant"].all() and events["p_corrected"].isna().all()
    assert f"These {len(events)} events are uncorrected" in page_in(out)
    app(flags)
    assert results_in(out).read("events")["p_corrected"].notna().any() and "uncorrected" not in page_in(out)


def test_a_segment_past_every_run_is_told_that_it_counts_volumes(app, data):
    make_series(data, volumes=80)
    assert "counts volumes, and the longest run has 80" in app(f"group {QUICK} --segments 60-120", code=64)


def test_each_segment_gets_its_own_folder_and_they_are_compared(app, data, out):
    make_series(data, volumes=80)
    app(f"group {QUICK} --skip-attribution --segments 0-40 40-80 --analysis-name a")
    for segment in ("0-40", "40-80"):
        assert results_in(out, f"a_segment-{segment}").summary()["Options"]["segments"] == [segment]
    assert set(results_in(out, "a_comparison").read("metrics")["analysis"]) == {"film 0-40", "film 40-80"}
