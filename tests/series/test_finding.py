import pytest

from bids_dpn.errors import UsageError
from bids_dpn.io.dataset import open_dataset
from bids_dpn.io.names import filters_from, one_per_run
from bids_dpn.options.groups import Selection
from bids_dpn.series.bold import find_bold
from bids_dpn.series.finding import atlas_of, find_series
from tests.helpers import INPUTS, SPACE, make_run, needs_shared, write


def lay_out(listing, root):
    (path,) = INPUTS.glob(f"listings/{listing}*")
    names = [line for line in path.read_text().splitlines() if line and not line.startswith("#")]
    for name in names:
        if "." in name.rpartition("/")[2]:
            write(root / name, "")
    return names


@needs_shared
@pytest.mark.parametrize("listing", ["fmriprep-1.x", "fmriprep-20.2", "fmriprep-21", "fmriprep-25", "fmriprep-head"])
def test_every_real_tree_gives_each_run_with_its_own_files(listing, data, out):
    names = lay_out(listing, data)
    runs = {run.name.path: run for run in find_bold(open_dataset(data, out).root, {})}
    chosen = [runs[name.path] for name in one_per_run(run.name for run in runs.values())]
    assert len(chosen) >= sum("confounds" in name and name.endswith(".tsv") for name in names) > 0
    in_mni = [run for run in chosen if run.name["space"].startswith("MNI152")]
    assert len(in_mni) == len(
        {
            name.rpartition("/")[2].partition("_space")[0]
            for name in names
            if "func/" in name and "space-MNI152" in name and "preproc" in name
        }
    )
    for run in in_mni:
        assert "AROMA" not in run.name.path.name and not run.name["echo"]
        assert run.mask.name.startswith(run.name.source) and f"space-{run.name['space']}_" in run.mask.name
        assert run.confounds is None or run.confounds.name.startswith(f"{run.name.source}_")


@needs_shared
def test_a_minimal_level_tree_is_explained(app, data):
    lay_out("fmriprep-23.2.0", data)
    assert "--level full" in app("participant", code=18)


@needs_shared
@pytest.mark.parametrize(
    ("listing", "code", "message"),
    [("xcpd", 18, "XCP-D again with --atlases"), ("giga", 64, "Choose one with --task-id")],
)
def test_real_trees_of_other_apps_say_what_to_change(listing, code, message, app, data):
    lay_out(listing, data)
    assert message in app("group", code=code)


def test_xcpds_concatenation_does_not_count_as_another_run(data):
    for run in ("", "_run-01", "_run-02"):
        write(data / f"sub-01/func/sub-01_task-a{run}_space-{SPACE}_seg-Gordon_stat-mean_timeseries.tsv", "")
    assert [(name["run"], atlas_of(name)) for name in find_series(data, {})] == [(1, "Gordon"), (2, "Gordon")]


def test_companions_keep_every_entity_but_those_of_the_product(data):
    source = "sub-01_ses-a_task-film_acq-mb_rec-x_dir-AP_run-01_part-mag"
    make_run(data, source.replace("AP", "PA"))
    make_run(data, source, f"space-{SPACE}_res-1")
    bold, mask, confounds = make_run(data, source, f"space-{SPACE}_res-2")
    renamed = confounds.rename(confounds.with_name(confounds.name.replace("run-01", "run-1")))
    (run,) = find_bold(data, {"direction": ["AP"], "res": [2], "run": [1]})
    assert (run.name.path, run.mask, run.confounds, run.name.source) == (bold, mask, renamed, source)


def test_a_filter_file_selects_and_flags_beat_it(data, tmp_path):
    for source in ("ses-1_task-a", "ses-2_task-a", "ses-2_task-a_acq-x", "ses-2_task-b"):
        make_run(data, f"sub-01_{source}")
    path = write(
        tmp_path / "f.json",
        {"t1w": {"session": "9"}, "bold": {"datatype": "func", "session": "2", "acquisition": None, "task": "b"}},
    )
    assert [
        run.name.source for run in find_bold(data, filters_from(Selection(bids_filter_file=path, task_id="a")))
    ] == ["sub-01_ses-2_task-a"]
    with pytest.raises(UsageError, match="Did you mean session"):
        filters_from(Selection(bids_filter_file=write(path, {"bold": {"sesion": "1"}})), data)


def test_the_derivative_is_found_inside_a_raw_dataset(data, out):
    make_run(data / "derivatives" / "fmriprep")
    assert (
        open_dataset(data, out).roots
        == open_dataset(data / "derivatives/fmriprep", out).roots
        == (data / "derivatives/fmriprep", data)
    )
    make_run(data / "derivatives" / "other")
    with pytest.raises(UsageError, match="several derivatives"):
        open_dataset(data, out)
