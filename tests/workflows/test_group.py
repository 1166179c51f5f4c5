import json
import shutil

import numpy as np
import pandas as pd
import pytest

from bids_dpn.io.replacing import locked
from tests.helpers import (
    QUICK,
    make_people,
    make_run,
    make_series,
    make_study,
    page_in,
    results_in,
    score,
    snapshot,
    tsv,
    write,
)

pytestmark = pytest.mark.usefixtures("no_figures")
FAST = f"group {QUICK} --skip-attribution"


def reasons(out):
    return results_in(out).read("cohort").set_index("participant_id")["reason"].dropna().to_dict()


def test_group_extracts_first_and_excludes_for_quality(app, data, out):
    atlas = make_study(data, 10)
    make_run(data, "sub-01_task-film", fd=np.where(np.arange(80) % 20, 0.45, 2.0))
    make_run(data, "sub-02_task-film")[0].write_bytes(b"")
    assert "Running the participant level first" in app(FAST, "--atlas", atlas, code=65)
    assert [reason.partition(":")[0] for reason in reasons(out).values()] == ["high motion", "unreadable"]
    app(FAST, "--skip-qc", code=65)
    assert list(reasons(out)) == ["sub-02"]


def test_a_half_finished_participant_level_stops_the_group(app, data):
    app("participant --participant-label 01 02 03 04 05 06 --atlas", make_study(data))
    assert "sub-07, sub-08" in app(FAST, code=66)


def test_series_of_different_settings_are_never_mixed(app, data, out):
    atlas = make_study(data)
    app("participant --atlas", atlas)
    app("participant --participant-label 03 --smoothing 0 --atlas", atlas)
    assert "smoothing is" in app(FAST, code=65)
    assert "7 runs have changed inputs or settings" in app(FAST, "--smoothing 0")
    assert results_in(out).summary()["Cleaning"]["smoothing"] == 0


def test_series_outlive_their_images(app, data, out):
    app("participant --atlas", make_study(data))
    for folder in data.glob("sub-*"):
        shutil.rmtree(folder)
    app(FAST)
    assert results_in(out).read("cohort")["included"].sum() == 8


def test_tables_have_the_documented_columns_and_descriptions(app, data, out):
    app(f"group {QUICK} --atlas", make_study(data))
    results = results_in(out)
    for suffix, columns in {
        "cohort": "participant_id included reason",
        "predictions": "participant_id model repeat fold label probability",
        "metrics": "model metric value sd ci_low ci_high",
        "regions": "path group index name network system attribution rank",
        "networks": "path group network system attribution top_regions",
    }.items():
        path = results.path(f"{suffix}.tsv")
        assert path.name == f"task-film_atlas-Toy_{suffix}.tsv"
        assert set(columns.split()) <= set(tsv(path)) == set(json.loads(path.with_suffix(".json").read_text()))
    assert (
        len(list(results.folder.glob("attribution/*.npz"))) == 8
        and len(list(results.folder.glob("maps/*_attribution.nii.gz"))) == 6
    )
    assert sorted(path.name for path in results.folder.glob("models/*")) == [
        "fold-1.json",
        "fold-1.safetensors",
        "fold-2.json",
        "fold-2.safetensors",
    ]


def test_a_class_too_small_for_the_folds_stops_before_any_work(app, data, out):
    assert "too few for 5 folds" in app("group --atlas", make_study(data), code=65)
    assert not out.exists()


def test_several_tasks_are_a_choice_or_a_comparison(app, data, out):
    make_series(data, task="film")
    make_series(data, task="rest", effect=0)
    assert "--task-id" in app(FAST, code=64)
    app(FAST, "--task-id film rest")
    table = results_in(out, "task-film+rest*").read("metrics").query("model == 'tangent' and metric == 'auc'")
    assert table["task"].tolist() == ["film", "rest"] and table["value"].iloc[0] > table["value"].iloc[1] + 0.2
    assert len(list(out.glob("group_*.html"))) == 3


def test_results_are_replaced_as_a_set_and_questions_do_not_share_a_folder(app, data, out):
    make_series(data)
    app(f"group {QUICK}")
    assert results_in(out).path("regions.tsv").exists()
    app(FAST)
    assert not results_in(out).path("regions.tsv").exists()
    app(FAST, "--include sex=F")
    app(FAST, "--positive control")
    assert len(list(out.glob("group_*.html"))) == 3


def test_a_rerun_does_nothing_until_an_input_or_an_output_changes(app, data, out, tmp_path):
    people, table = make_series(data), tmp_path / "tables" / "own.tsv"
    flags = FAST, "--participants-file", write(table, people)
    series = next(data.rglob("*timeseries.tsv"))
    changes = [
        lambda: write(table, people[1:]),
        lambda: write(table.with_suffix(".json"), {}),
        lambda: write(series, tsv(series)[::-1]),
        lambda: results_in(out).path("metrics.tsv").unlink(),
        lambda: app(*flags, "--random-seed 1"),
    ]
    app(*flags)
    for change in changes:
        assert "Nothing has changed" in app(*flags)
        change()
        assert "Nothing has changed" not in app(*flags)


def test_a_rerun_sees_a_change_to_abide_files_in_any_subfolder(app, data):
    people, rng = make_people(8, first=50001), np.random.default_rng(0)

    def save(name):
        table = pd.DataFrame(rng.normal(size=(40, 3)), columns=["#1", "#2", "#3"])
        write(data / f"derivatives/.cc/NYU_00{name[4:]}_rois_cc200.1D", table)

    for name in people["participant_id"]:
        save(name)
    write(data / "participants.tsv", people)
    app(FAST)
    assert "Nothing has changed" in app(FAST)
    save("sub-50001")
    assert "Nothing has changed" not in app(FAST)


def test_motion_is_not_referred_to_a_baseline_that_did_not_run(app, data, out):
    people = make_series(data)
    write(
        data / "participants.tsv",
        people.assign(mean_fd=0.1 + 0.1 * (people["group"] == "patient") + people["age"] / 100),
    )
    app(FAST, "--baselines none")
    page = page_in(out)
    assert "differ in head motion" in page and "The confounds baseline shows" not in page


def test_a_second_analysis_into_one_folder_is_refused(app, data, out):
    make_series(data)
    app(FAST, "--analysis-name a")
    before = snapshot(out / "group/a")
    with locked(out / "group/a"):
        assert "Another bids_dpn" in app(FAST, "--analysis-name a --random-seed 1", code=73)
    assert snapshot(out / "group/a") == before


def test_the_saved_configuration_repeats_the_analysis(app, data, out, tmp_path):
    make_series(data)
    app(FAST, "--random-seed 3 --covariates age")
    app("group --config-file", results_in(out).folder / "config.toml", output=tmp_path / "again")
    assert (
        results_in(out).path("predictions.tsv").read_text()
        == results_in(tmp_path / "again").path("predictions.tsv").read_text()
    )


def test_shuffled_labels_give_chance(app, data, out):
    people = make_series(data, 160)
    write(data / "participants.tsv", people.assign(group=np.random.default_rng(0).permutation(people["group"])))
    app("group --skip-attribution --width 4 --max-epochs 1")
    assert abs(score(results_in(out), "dualpath-conn") - 0.5) < 0.12
    assert "The model does no better than chance" in page_in(out)


@pytest.mark.parametrize("ready_made", [True, False])
def test_a_dry_run_lists_choices_and_writes_nothing(ready_made, app, data, out):
    if ready_made:
        make_series(data, 8)
        flags = []
    else:
        flags = ["--atlas", str(make_study(data))]
    write(data / "participants.tsv", make_people(8)[1:])
    said = app(FAST, "--dry-run", flags)
    assert "patient is positive" in said and "Would exclude sub-01: missing label" in said and "MB of disk" in said
    assert not out.exists()
