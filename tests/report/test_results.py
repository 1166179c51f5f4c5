"""What lies beside the report: maps, load_results, the findings before training, and the quality pages."""

import re

import numpy as np
import pytest

from bids_dpn import load_results
from bids_dpn.errors import AppError
from bids_dpn.evaluation import engine
from tests.helpers import LABELS, QUICK, make_people, make_run, make_series, make_study, page_in, write

pytestmark = pytest.mark.usefixtures("no_figures")


def test_every_tested_map_holds_its_table_and_says_what_it_is(app, data, out):
    write(data / "task-film_events.tsv", "onset\tduration\ttrial_type\n10\t8\t../a b\n50\t8\tface\n")
    app(f"group {QUICK} --atlas", make_study(data, 16))
    results = load_results(out)
    assert set(results.sidecars) == set(results.maps) and results.summary["Target"] == "group"
    np.testing.assert_array_equal(results.maps["dseg"].get_fdata(), LABELS)
    tables = set()
    for name, image in results.maps.items():
        sidecar = results.sidecars[name]
        if name.endswith("statmap"):
            tables.add(sidecar["Table"])
            rows = results.tables[sidecar["Table"]]
            for key in sidecar.keys() & {"Moment", "Condition", "Path"}:
                rows = rows[rows[key.lower()].astype(str) == sidecar[key]]
            statistic = re.search("stat-([a-z]+)", name)[1]
            expected = -np.log10(rows["p_corrected"]) if statistic == "logp" else rows[statistic]
            painted = [image.get_fdata()[index == LABELS].mean() for index in rows["index"]]
            np.testing.assert_allclose(painted, expected.fillna(0), atol=1e-5)
            assert len(rows) and rows[["anatomy", "hemisphere", "x"]].notna().all(axis=None)
    assert tables == {"responses", "conditions", "synchrony", "contrast"}
    assert "patient minus control" in results.sidecars["desc-synchrony_stat-effect_statmap"]["Statistic"]
    app("group --model none --analysis-name", results.folder.name)
    assert not [name for name in load_results(out).maps if "path-" in name]


def test_load_results_says_what_is_not_there(app, data, out, tmp_path):
    make_series(data, task="rest")
    app("group --model none")
    results = load_results(str(out))
    assert len(results.edges) == 15 and "edges" in repr(results) and not results.maps
    with pytest.raises(AttributeError, match="no table moments"):
        _ = results.moments
    with pytest.raises(AppError, match="holds no results"):
        load_results(tmp_path)


def test_the_findings_can_be_read_before_training_and_earlier_results_stay(app, data, out, monkeypatch, capsys):
    make_series(data)
    app("group --model none --analysis-name a")
    before, seen, fit = page_in(out), [], engine.fit

    def watched(*arguments):
        if not seen:
            where = re.search(r"can be read now.*: (\S+html)", capsys.readouterr().err)[1]
            seen.extend([(out / where).read_text(), page_in(out)])
        return fit(*arguments)

    monkeypatch.setattr(engine, "fit", watched)
    app(f"group {QUICK} --analysis-name a")
    assert "not yet trained" in seen[0] and "Connectivity was higher in the patient group" in seen[0]
    assert seen[1] == before and "not yet trained" not in page_in(out) + before
    assert not list(out.glob("work/**/*.html"))


def test_the_report_counts_those_who_were_not_selected_and_names_only_failures(app, data, out):
    people = make_people(48).assign(mean_fd=0.1)
    people.loc[people.index[people["site"] == "A"][0], "mean_fd"] = 0.9
    make_series(data, people)
    app("group --model none --include site=A")
    page = page_in(out)
    assert set(re.findall(r"sub-\d+", page)) == set(people.query("mean_fd > 0.5")["participant_id"])
    assert "we selected 24 whose site was A. To reach that sample, we excluded 1 participant for head motion." in page
    assert "scanned at the site A" in page and "--include" not in page


def test_quality_pages_say_whether_a_run_passed_and_link_to_and_from_the_report(app, data, out):
    atlas = make_study(data, 10)
    make_run(data, "sub-02_task-film", fd=np.where(np.arange(80) % 3 == 1, 0.9, 0.1))
    app("participant --atlas", atlas)
    passed, failed = (out / "sub-01.html").read_text(), (out / "sub-02.html").read_text()
    assert "passes the quality checks" in passed and 'class="failure"' not in passed
    assert (
        "fails the quality checks" in failed and 'class="failure"' in failed and not re.search(r"-\d+ degrees", failed)
    )

    app("group --model none --analysis-name a")
    assert '<a href="./sub-02.html">sub-02</a> (left out)' in page_in(out)
    app("group --model none --analysis-name b --skip-qc")
    app("participant --reports-only")
    lines = re.findall(r'<li><a href="./group_(\w).html">.*</a>: (\w+)', (out / "sub-02.html").read_text())
    assert lines == [("a", "left"), ("b", "included")]
