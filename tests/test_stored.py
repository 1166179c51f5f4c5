"""What earlier releases stored must keep opening. Never regenerate these files; add a folder for each new version."""

import shutil

import pytest

from bids_dpn import load_results
from tests.helpers import ROOT, page_in, results_in, tsv

STORED = sorted(ROOT.glob("tests/stored/v*"))


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_stored_series_model_and_configuration_give_the_stored_predictions(folder, app, out):
    said = app("group --config-file", folder / "config.toml", "--trained-model", folder, source=folder / "series")
    results = results_in(out)
    found = results.read("predictions").query("model == 'ensemble'")["probability"]
    assert found.tolist() == pytest.approx(tsv(folder / "expected.tsv")["probability"].tolist(), abs=1e-4)
    runs = results.read("runs")
    assert runs["included"].all() and (runs["repaired"] == 1 / 80).all() and runs["mean_fd"].between(0.1, 0.12).all()
    assert results.summary()["Cleaning"]["smoothing"] == 6 and "cleaned differently" not in said


@pytest.mark.parametrize("folder", sorted(ROOT.glob("tests/stored/v*/results")), ids=lambda folder: folder.parent.name)
def test_stored_results_open_and_give_their_report(folder, app, out):
    shutil.copytree(folder, out / "group/main")
    assert load_results(out).responses.query("significant")["name"].tolist() == ["BackLeft"]
    app("group --reports-only --analysis-name main", source=folder.with_name("series"))
    assert "The response was higher in the patient group" in page_in(out)
