import json
import re
import shutil

import pytest

from bids_dpn import load_results
from bids_dpn.io.results import table_names
from bids_dpn.report.sharing import TABLES
from tests.helpers import QUICK, make_people, make_series, page_in, results_in, tsv, write

OF_PEOPLE = "cohort runs predictions folds expression completeness concordance fingerprints behaviorpoints plscscores"


def everything_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return "\n".join(f"{path.relative_to(folder)} {path.read_bytes().decode('latin-1')}" for path in files)


def test_every_table_is_either_shared_or_known_to_be_of_people():
    assert sorted([*TABLES, *OF_PEOPLE.split()]) == sorted(table_names())


def test_the_shared_copy_names_nobody_and_holds_the_groups_results(app, data, out, tmp_path):
    people = make_people(28).assign(family_id=[f"Smith{n // 2}" for n in range(28)], iq=range(28), mean_fd=0.1)
    people.loc[3, "mean_fd"] = 2.0
    people["batch"] = [f"Smith{n % 4 // 2}" for n in range(28)]
    make_series(data, people)
    (copy,) = (data / "sub-02").rglob("*.tsv")
    shutil.copy(next((data / "sub-01").rglob("*.tsv")), copy)
    table = write(tmp_path / "private/more.tsv", people[["participant_id", "iq"]].rename(columns={"iq": "srs"}))
    selection = "--include family_id!=Smith13 age>0 --fold-column batch --behavior srs --phenotype-file"
    app(f"group {QUICK} {selection}", table, "--share-dir", tmp_path / "shared")

    private, shared = everything_in(out / "group") + page_in(out), everything_in(tmp_path / "shared")
    for secret in (r"sub-\d", "Smith", re.escape(str(tmp_path)), "more.tsv"):
        assert re.search(secret, private) and not re.search(secret, shared)
    ours, theirs = load_results(out), load_results(tmp_path / "shared")
    assert set(theirs.tables) == set(ours.tables) - set(OF_PEOPLE.split())
    assert theirs.edges.equals(ours.edges) and theirs.metrics.equals(ours.metrics)
    page = page_in(tmp_path / "shared")
    assert "1 participant for head motion" in page and "whose age was over 0" in page and "several ids." in page
    assert "desc-roc" in page and not re.search("desc-(fingerprints|partial|plsc|motion|concordance)", shared)
    assert "shared copy" in app(
        "group --reports-only --analysis-name", theirs.folder.name, output=tmp_path / "shared", code=64
    )


@pytest.mark.usefixtures("no_figures")
def test_a_shared_model_refuses_its_training_series_under_any_id(app, data, out, tmp_path):
    people = make_series(data)
    app(f"group {QUICK} --skip-attribution --share-dir", tmp_path / "shared")
    renamed = tmp_path / "renamed"
    write(renamed / "participants.tsv", people.replace("sub-", "sub-x", regex=True))
    for path in data.glob("sub-*/func/*"):
        write(renamed / str(path.relative_to(data)).replace("sub-", "sub-x"), path.read_text())
    moved = {"source": renamed, "output": tmp_path / "moved"}
    said = app("group --skip-attribution --trained-model", tmp_path / "shared", **moved)
    assert "cannot recognise a relative" in said and "cannot recognise a relative" in page_in(tmp_path / "moved")
    scored = results_in(tmp_path / "moved").read("predictions").query("model == 'dualpath-conn'")
    held_out = results_in(out).read("predictions").query("model == 'dualpath-conn'")
    assert sorted(zip(scored["participant_id"].str.replace("x", ""), scored["fold"], strict=True)) == sorted(
        zip(held_out["participant_id"], held_out["fold"], strict=True)
    )

    for path in (tmp_path / "shared").glob("group/*/models/*.json"):
        write(path, json.loads(path.read_text()) | {"TrainedOn": {"Participants": [], "Families": [], "Series": []}})
    assert "no record of the series" in app("group --trained-model", tmp_path / "shared", code=65, **moved)


@pytest.mark.usefixtures("no_figures")
def test_a_comparison_and_finished_results_can_be_shared(app, data, out, tmp_path):
    make_series(data)
    app("group --model none --segments 0-20 20-40")
    app("group --model none --segments 0-20 20-40 --reports-only --share-dir", tmp_path / "shared")
    pages = sorted(path.name for path in (tmp_path / "shared").glob("*.html"))
    assert pages == sorted(path.name for path in out.glob("*.html")) and len(pages) == 3
    assert not re.search(r"sub-\d", everything_in(tmp_path / "shared"))


def test_what_cannot_be_shared_is_refused_before_any_work(app, data, out, tmp_path):
    make_series(data, make_people(24).assign(family_id=range(24)))
    for folder in (out, tmp_path, data, out / "group/x"):
        assert "Give a new folder" in app("group --share-dir", folder, code=64)
    assert "name people" in app("group --adjust family_id --share-dir", tmp_path / "shared", code=64)
    assert not out.exists()


@pytest.mark.usefixtures("no_figures")
def test_an_id_that_slips_in_stops_the_copy_and_leaves_the_results(app, data, out, tmp_path):
    make_series(data, make_people(24).replace({"site": {"A": "with sub-03"}}))
    assert "would name sub-03" in app("group --model none --share-dir", tmp_path / "shared", code=65)
    assert "sub-03" not in everything_in(tmp_path / "shared") and len(tsv(results_in(out).path("cohort.tsv"))) == 24
