"""Nothing is lost, and a rerun gives what a fresh run would."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from bids_dpn.io.files import read_json
from tests.helpers import (
    LABELS,
    NAMES,
    QUICK,
    SPACE,
    make_atlas,
    make_people,
    make_run,
    make_series,
    make_study,
    prepare,
    results_in,
    save,
    snapshot,
    tsv,
    write,
)

FAST = f"group {QUICK} --skip-attribution"
pytestmark = pytest.mark.usefixtures("no_figures")


def series_of(out, person="sub-01"):
    return tsv(next(out.glob(f"{person}/func/*_timeseries.tsv")))


def tables_in(out):
    return {path.name: path.read_text() for path in results_in(out).folder.glob("*.tsv")}


def test_saved_models_are_never_replaced_by_their_own_results(app, data, out):
    make_series(data)
    app(FAST, "--analysis-name main")
    before = snapshot(out / "group/main")
    said = app("group --config-file", out / "group/main/config.toml", "--trained-model", out / "group/main", code=64)
    assert "another --analysis-name" in said and snapshot(out / "group/main") == before


def test_asking_for_less_under_one_name_keeps_the_earlier_results_and_says_so(app, data, out):
    make_series(data, make_people(24).assign(iq=range(24)))
    folder = out / "group/main"
    app(f"group {QUICK} --analysis-name main --controls motion")
    controls = results_in(out).path("controls.tsv").read_text()
    assert "earlier results" not in app("group --behavior iq --config-file", folder / "config.toml")
    assert len(results_in(out).read("behavior")) and results_in(out).path("controls.tsv").read_text() == controls
    assert "--controls motion, --behavior iq" in app(f"group {QUICK} --analysis-name main")
    assert next(folder.glob("kept/earlier/*_controls.tsv")).read_text() == controls
    assert (folder / "kept/earlier/group_main.html").exists() and results_in(out).read("controls").empty
    assert "had attribution" in app(FAST, "--analysis-name main")


BREAKAGES = {
    "an invalid sidecar": lambda func: write(next(func.glob("*_bold.json")), '{"RepetitionTime": 2,}'),
    "no sidecar": lambda func: next(func.glob("*_bold.json")).unlink(),
    "no mask": lambda func: next(func.glob("*_mask.nii.gz")).unlink(),
    "no confounds": lambda func: next(func.glob("*confounds*.tsv")).unlink(),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_an_input_that_has_broken_is_an_error_and_its_series_is_not_used(breakage, app, data, out):
    atlas = make_study(data, 6)
    app("participant --atlas", atlas)
    BREAKAGES[breakage](data / "sub-01/func")
    assert prepare(data).sample.people["reason"]["sub-01"].startswith("unreadable")
    assert "sub-01_task-film" in app("participant --atlas", atlas, code=65)
    for folder in data.glob("sub-*"):
        shutil.rmtree(folder)
    assert prepare(data).sample.people["included"].tolist() == [False] + [True] * 5


def test_an_image_replaced_in_place_is_extracted_again_even_with_its_old_time(app, data, out):
    atlas, (bold, *_) = make_atlas(data.parent / "atlas"), make_run(data)
    bold.unlink()
    extracted = []
    for seed in (0, 1):
        path = save(bold.with_suffix(""), 100 + np.random.default_rng(seed).normal(size=(*LABELS.shape, 80)))
        os.utime(path, (0, 0))
        app("participant --atlas", atlas)
        extracted.append(series_of(out))
    assert not extracted[0].equals(extracted[1])


def test_a_cut_series_is_extracted_again(app, data, out):
    app("participant --atlas", atlas := make_study(data, 1))
    whole = series_of(out)
    write(next(out.glob("sub-01/func/*_timeseries.tsv")), whole[:40])
    app("participant --atlas", atlas)
    assert series_of(out).equals(whole)


def test_a_run_that_becomes_excluded_does_not_come_back(app, data, out):
    app("participant --atlas", atlas := make_study(data, 6))
    make_run(data, fd=3.0)
    app("participant --atlas", atlas)
    for folder in data.glob("sub-*"):
        shutil.rmtree(folder)
    assert not list(out.glob("sub-01/func/*_timeseries.tsv"))
    assert prepare(data).sample.people["reason"]["sub-01"].startswith("too much motion")


def test_an_atlas_of_ones_own_called_brainnetome_is_not_overwritten(app, data, out):
    make_study(data, 4)
    app("participant --atlas", make_atlas(data.parent / "own", f"tpl-{SPACE}_atlas-Brainnetome_dseg"))
    assert prepare(data).sample.regions["name"].tolist() == NAMES
    assert "also called Brainnetome" in app("participant", code=64)
    shutil.rmtree(out / f"tpl-{SPACE}")  # 0.1.0 did not keep such an atlas
    assert "also called Brainnetome" in app("participant", code=64) and list(series_of(out)) == NAMES


def test_another_apps_files_are_not_taken_for_an_output_folder(app, data, out):
    make_series(out, 2)
    assert "another dataset" in app("participant --atlas", make_study(data, 2), code=64)


def test_the_configuration_holds_what_only_the_participant_level_was_told(app, data, out, tmp_path, monkeypatch):
    atlas = make_study(data)
    for sidecar in data.rglob("*_bold.json"):
        sidecar.unlink()
    monkeypatch.chdir(atlas.parent)
    app("participant --repetition-time 1.5 --smoothing 0 --atlas", Path(atlas.name))
    app(FAST)
    monkeypatch.chdir(tmp_path)
    app("group --config-file", results_in(out).folder / "config.toml", output=tmp_path / "again")
    assert tables_in(tmp_path / "again") == tables_in(out)


DAMAGE = {
    "removed": Path.unlink,
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "zeroed": lambda path: path.write_bytes(path.read_bytes()[:-64] + bytes(64)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_work_folder_mends_itself(damage, app, data, out):
    make_series(data, 12)
    flags = f"group {QUICK} --baselines none"
    app(flags)
    expected = tables_in(out)
    for suffixes in ((".safetensors", ".npy", ".npz"), (".json", ".model"), (".seal",)):
        shutil.rmtree(out / "group")
        for path in out.glob("work/**/*"):
            if path.suffix in suffixes:
                DAMAGE[damage](path)
        app(flags)
        assert tables_in(out) == expected


def test_a_selection_that_matches_nothing_is_named(app, data):
    make_series(data, 8)
    said = app(FAST, "--dry-run --run-id 1 3 --participant-label 01 02 03 04 O7")
    assert "subject O7" in said and "run 3." in said


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_workers_end_with_a_killed_parent(tmp_path):
    script = (
        "import os, pathlib, time; from bids_dpn.execution.executor import Executor; "
        "Executor(2).map(lambda _: (pathlib.Path(str(os.getpid())).touch(), time.sleep(100)), [1, 2], '')"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.DEVNULL) as parent:
        while len(workers := list(tmp_path.iterdir())) < 2 and parent.poll() is None:
            time.sleep(0.05)
        parent.send_signal(signal.SIGKILL)

    def is_running(worker):
        status = Path("/proc", worker.name, "status")
        return status.exists() and "zombie" not in status.read_text()

    deadline = time.monotonic() + 30
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(workers) == 2 and not any(map(is_running, workers))


def test_naming_a_default_is_a_change_where_the_series_were_made_otherwise(app, data, out):
    app("participant --smoothing 0 --atlas", make_study(data))
    app(FAST)
    assert "Nothing has changed" in app(FAST)
    app(FAST, "--smoothing 6")
    assert results_in(out).summary()["Cleaning"]["smoothing"] == 6


def test_a_change_in_the_linked_preprocessed_dataset_is_seen(app, data, out):
    make_series(data, 8)
    for sidecar in data.rglob("*_timeseries.json"):
        sidecar.unlink()
    write(data / "dataset_description.json", {"DatasetLinks": {"preprocessed": "../fmriprep"}})
    for tr in (2, 1.5):
        for folder in data.glob("sub-*"):
            name = f"{folder.name}/func/{folder.name}_task-film_space-{SPACE}_desc-preproc_bold.json"
            write(data.parent / "fmriprep" / name, {"RepetitionTime": tr})
        app(FAST)
        assert results_in(out).summary()["RepetitionTime"] == tr


def test_a_damaged_sidecar_of_ours_mends_itself(app, data, out):
    app("participant --smoothing 0 --atlas", make_study(data, 6))
    sidecar = next(out.glob("sub-01/func/*_timeseries.json"))
    whole = sidecar.read_text()
    write(sidecar, whole[:50])
    assert prepare(data).sample.people["included"].all() and sidecar.read_text() == whole


def test_what_the_user_adds_beside_the_series_is_kept_and_is_no_run(app, data, out):
    app("participant --atlas", atlas := make_study(data, 6))
    description = write(out / "atlas-Toy_description.json", {"License": "CC0"})
    write(out / "sub-01/log/sub-01_notes.json", {"Rating": "good"})
    app("participant --atlas", atlas)
    table = next(out.glob("tpl-*/anat/*.tsv"))
    write(table, tsv(table).assign(colour="red"))
    app("participant --atlas", table.with_suffix(".nii.gz"))
    assert "CC0" in description.read_text() and "colour" in tsv(table)
    for folder in data.glob("sub-*"):
        shutil.rmtree(folder)
    assert len(prepare(data).sample.runs) == 6


def test_dropped_images_keep_their_exclusion_and_their_start_time(app, data, out):
    atlas = make_study(data, 6)
    make_run(data, fd=3.0)
    app("participant --atlas", atlas)
    for sidecar in out.glob("sub-*/func/*_timeseries.json"):  # as 0.1.0 wrote them
        write(sidecar, {key: value for key, value in read_json(sidecar).items() if key != "StartTime"})
    for image in data.rglob("*_bold.nii.gz"):
        write(image.with_name(image.name.replace(".nii.gz", ".json")), {"RepetitionTime": 2, "StartTime": 1})
        image.unlink()
        image.symlink_to("dropped")
    assert "sub-01_task-film is excluded" in app("participant --atlas", atlas)
    assert prepare(data).sample.cohort.films()[0].times[0] == 1


def test_the_configuration_repeats_the_analysis_after_another_atlas_is_added(app, data, out, tmp_path):
    make_series(data, 8)
    app(FAST)
    for path in list(data.rglob("*atlas-Toy*")):
        shutil.copy(path, path.with_name(path.name.replace("Toy", "Other")))
    app("group --config-file", results_in(out).folder / "config.toml", output=tmp_path / "again")
    assert tables_in(tmp_path / "again") == tables_in(out)
