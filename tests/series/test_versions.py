import re
from pathlib import Path

import pytest

from bids_dpn.errors import UsageError
from bids_dpn.io.names import Name, filters_from
from bids_dpn.options.groups import Selection
from bids_dpn.series.bold import find_bold
from bids_dpn.series.finding import check_each_scan_once, find_series, one_version
from tests.helpers import make_run, write

VERSIONS = [
    ("_desc-denoiseScrubbing.2", "_desc-denoiseScrubbing.5"),
    ("_desc-denoiseSimple", "_desc-denoiseSimple+gsr"),
    ("_desc-Mean-1", "_desc-Mean-2"),
    ("_reg-withGlobal", "_reg-noGlobal"),
    ("_feature-a", "_feature-b"),
    ("_scale-100", "_scale-200"),
    ("_nroi-100", "_nroi-200"),
    ("_echo-1", "_echo-2"),
    ("_part-mag", "_part-phase"),
    ("_rec-norm", ""),
    ("", "_hash-a1+b2"),
    ("_space-MNI152NLin6Asym", "_space-fsLR_den-91k"),
    ("_res-1.5", "_res-1"),
    ("_strat-a_fwhm-6", "_strat-b_fwhm-4"),
    ("_seg-7n", "_seg-17n"),
]


def add(data, person, entities):
    write(data / person / "func" / f"{person}_task-a{entities}_atlas-Toy_timeseries.tsv", "")


@pytest.mark.parametrize("versions", VERSIONS)
@pytest.mark.parametrize("people", [("sub-01", "sub-01"), ("sub-01", "sub-02")])
def test_the_user_must_choose_a_version_and_the_shown_filter_works(versions, people, data, tmp_path):
    for person, version in zip(people, versions, strict=True):
        add(data, person, version)
    with pytest.raises(UsageError, match="cannot be mixed") as refusal:
        one_version(find_series(data, {}), data)
    path = write(tmp_path / "filter.json", re.search(r"\{.*\}", str(refusal.value))[0])
    assert len(one_version(find_series(data, filters_from(Selection(bids_filter_file=path), data)), data)) == 1


def test_a_key_that_no_file_has_is_a_mistake(data, tmp_path):
    add(data, "sub-01", "_reg-a")
    with pytest.raises(UsageError, match="Did you mean session"):
        filters_from(Selection(bids_filter_file=write(tmp_path / "f.json", {"bold": {"sesion": None}})), data)


@pytest.mark.parametrize(
    "runs", [("_run-1", "_run-2"), ("_acq-a", "_acq-b"), ("_dir-AP", "_dir-PA"), ("_ce-a", "_ce-b")]
)
def test_entities_of_the_acquisition_make_runs(runs, data):
    for run in runs:
        add(data, "sub-01", run)
    assert [name.source for name in one_version(find_series(data, {}), data)] == [f"sub-01_task-a{run}" for run in runs]


def test_two_spellings_of_one_run_are_refused(data):
    for run in ("_run-1", "_run-01"):
        add(data, "sub-01", run)
    with pytest.raises(UsageError, match="are one run"):
        one_version(find_series(data, {}), data)


def test_a_filter_that_lists_versions_lets_people_differ_but_pools_no_scan(data):
    filters = {"reconstruction": ["norm", None]}
    add(data, "sub-01", "_rec-norm")
    add(data, "sub-02", "")
    assert len(one_version(find_series(data, filters), data, filters)) == 2
    add(data, "sub-01", "")
    with pytest.raises(UsageError, match="cannot be mixed"):
        one_version(find_series(data, filters), data, filters)


def test_our_own_series_may_be_in_either_space(data):
    write(data / "dataset_description.json", {"GeneratedBy": [{"Name": "bids_dpn"}]})
    for person, space in (("sub-01", "6Asym"), ("sub-01", "2009cAsym"), ("sub-02", "2009cAsym")):
        add(data, person, f"_space-MNI152NLin{space}")
    spaces = [name["space"] for name in one_version(find_series(data, {}), data)]
    assert spaces == ["MNI152NLin6Asym", "MNI152NLin2009cAsym"]


def test_two_reconstructions_of_an_image_are_not_two_runs(data):
    for source in ("sub-01_task-a_rec-norm", "sub-01_task-a"):
        make_run(data, source, volumes=5)
    with pytest.raises(UsageError, match="reconstruction: none, norm"):
        check_each_scan_once([run.name for run in find_bold(data, {})], data)


def test_a_source_keeps_its_spelling():
    source = "sub-01_ses-a_task-b_acq-c_rec-d_run-01_part-mag"
    assert Name.of(Path(f"{source}_echo-1_space-X_res-2_desc-preproc_bold.nii.gz")).source == source


@pytest.mark.parametrize(
    ("wanted", "kept"), [([1], ["", 1]), (["01"], ["", 1]), ([2], [2]), ([None], [""]), (["*"], [1, 2])]
)
def test_an_unlabelled_run_is_the_first(wanted, kept, data):
    for person, run in (("sub-01", ""), ("sub-02", "_run-1"), ("sub-02", "_run-2")):
        add(data, person, run)
        make_run(data, f"{person}_task-a{run}", volumes=5)
    assert [name["run"] for name in find_series(data, {"run": wanted})] == kept
    assert [run.name["run"] for run in find_bold(data, {"run": wanted})] == kept
