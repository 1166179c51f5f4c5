"""Each kind of stored file has its own version, and old versions open through their migrations."""

import json
import shutil

import numpy as np
import pytest
import tomli_w

from bids_dpn.errors import AppError, DataError
from bids_dpn.formats import CONFIGURATION, MODEL, RESULTS, SERIES, Format
from bids_dpn.io.names import Name
from bids_dpn.io.results import SUMMARY, Results
from bids_dpn.models.saved import SavedModel
from bids_dpn.options.config import resolve
from bids_dpn.series.reading import read_series
from tests.helpers import QUICK, ROOT, make_people, make_series, page_in, results_in, signal, write, write_series

FORMATS = {"series": SERIES, "model": MODEL, "configuration": CONFIGURATION, "results": RESULTS}
ADDED_IN_RESULTS_2 = (
    "Repair Copies Lag Bootstraps ModelConstants TopRegions TopCells "
    "ContrastPermutations Widening PLSCDraws EmotionPrompts TargetType Levels Pooled CutFrom"
).split()


def store_one_of_each(folder):
    """Write a file of each kind in its current version, and return the function that reads each."""
    series = write_series(folder, "sub-01_task-film", signal(np.random.default_rng(0), 0))
    write(series.with_suffix(".json"), SERIES.stamped({"RepetitionTime": 2.0}))
    model = write(folder / "fold-1.json", MODEL.stamped({}))
    configuration = write(folder / "config.toml", tomli_w.dumps(CONFIGURATION.stamped({"folds": 3})))
    write(folder / SUMMARY, RESULTS.stamped({"Prefix": "task-film"}))
    return {
        "series": lambda: read_series(Name.of(series), folder),
        "model": SavedModel(model).description,
        "configuration": lambda: resolve({"config_file": configuration}),
        "results": lambda: Results.open(folder),
    }


def add_a_version(patch, kind):
    patch.setitem(vars(kind), "migrations", (*kind.migrations, dict))


@pytest.mark.parametrize("raised", FORMATS)
def test_of_a_later_releases_files_only_the_kind_that_changed_is_refused(raised, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        add_a_version(patch, FORMATS[raised])
        readers = store_one_of_each(tmp_path)
    with pytest.raises(AppError, match="from a newer bids_dpn"):
        readers.pop(raised)()
    assert all(read() for read in readers.values())


@pytest.mark.parametrize("raised", FORMATS)
def test_a_later_release_reads_all_of_todays_files(raised, tmp_path, monkeypatch):
    readers = store_one_of_each(tmp_path)
    add_a_version(monkeypatch, FORMATS[raised])
    assert all(read() for read in readers.values())


@pytest.mark.parametrize(("version", "applied"), [(1, "ab"), (2, "b"), (3, "")])
def test_migrations_run_in_order_from_the_files_version(version, applied, tmp_path):
    kind = Format((lambda old: {"Applied": old["Applied"] + "a"}, lambda old: {"Applied": old["Applied"] + "b"}))
    upgraded = kind.upgraded({"FormatVersion": version, "Applied": ""}, tmp_path)
    assert upgraded == {"FormatVersion": 3, "Applied": applied}


@pytest.mark.parametrize("version", [0, "1", None, 1.5])
def test_a_version_that_no_release_wrote_is_refused(version, tmp_path):
    with pytest.raises(DataError, match="Restore the file"):
        RESULTS.upgraded({"FormatVersion": version}, tmp_path)


@pytest.mark.parametrize(("max_epochs", "stopped_early"), [(1, False), (5, True)])
def test_a_model_of_version_1_learns_whether_it_stopped_early(max_epochs, stopped_early, tmp_path):
    stored = json.loads((ROOT / "tests/stored/v1/fold-1.json").read_text())
    assert (stored["FormatVersion"], stored["Epochs"]) == (1, 1) and "EarlyStopping" not in stored
    stored["Spec"]["max_epochs"] = max_epochs
    shutil.copy(ROOT / "tests/stored/v1/fold-1.safetensors", tmp_path)
    model = SavedModel(write(tmp_path / "fold-1.json", stored))
    assert model.description() == stored | {
        "FormatVersion": MODEL.version,
        "EarlyStopping": stopped_early,
        "Repair": "cubic spline",
        "Calibration": [1.0, 0.0],
        "Scale": [1.0, 0.0],
        "Response": None,
        "LabelMeans": [stored["Prevalence"]],
        "TargetType": "groups",
        "Levels": [stored["Positive"], stored["Negative"]],
        "Pooled": {},
        "CutFrom": [],
    }
    assert model.load().trained.epochs == 1


@pytest.mark.usefixtures("no_figures")
def test_reports_only_rebuilds_a_results_folder_of_version_1(app, data, out, tmp_path):
    make_series(data, make_people(32).assign(iq=np.random.default_rng(0).normal(size=32)))
    scenes = write(tmp_path / "scenes.csv", "onset,duration\n0,30\n30,9")
    flags = f"group {QUICK} --model dualpath-conn --behavior iq --annotation-file", scenes
    app(*flags)
    page, results = page_in(out), results_in(out)
    old = results.summary()
    for key in ADDED_IN_RESULTS_2:
        del old[key]
    write(results.folder / SUMMARY, old | {"FormatVersion": 1})
    next(out.glob("group_*.html")).unlink()
    app(*flags, "--reports-only")
    assert page_in(out) == page.replace(", shared among the ensemble&#39;s members", "")  # as they were not in 0.1.0
    assert json.loads((results.folder / SUMMARY).read_text())["FormatVersion"] == 1
