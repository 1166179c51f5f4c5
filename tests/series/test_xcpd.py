import numpy as np
import pandas as pd
import pytest

from bids_dpn.errors import DataError
from bids_dpn.io.names import Name
from bids_dpn.series.cleaning import repair
from bids_dpn.series.confounds import FD
from bids_dpn.series.finding import atlas_images, find_series
from bids_dpn.series.reading import read_series
from tests.helpers import SPACE, write, write_series

RUN = "sub-01_task-film"
VALUES = np.random.default_rng(0).normal(size=(60, 3)).round(4)
CENSORED = np.isin(np.arange(60), [10, 11, 40])
TRACE = np.linspace(0.1, 0.2, 60)
XCPD = {"GeneratedBy": [{"Name": "XCP-D"}]}


def beside(data, ending, columns, source=RUN):
    return write(data / source[:6] / "func" / f"{source}_{ending}", pd.DataFrame(columns))


def read(data, values=VALUES, source=RUN, **options):
    return read_series(Name.of(write_series(data, source, values, **options)), data)


def z(real):
    return (real - real.mean(axis=0)) / real.std(axis=0)


@pytest.mark.parametrize("mode", ["dropped", "blanked", "interpolated"])
def test_every_mode_gives_the_real_rows_in_place_with_our_filler(mode, data):
    rows = {
        "dropped": VALUES[~CENSORED],
        "blanked": np.where(CENSORED[:, None], np.nan, VALUES),
        "interpolated": np.where(CENSORED[:, None], 500, VALUES),
    }
    beside(data, "outliers.tsv", {FD: CENSORED * 1})
    series = read(data, rows[mode])
    expected = np.zeros((60, 3))
    expected[~CENSORED] = z(VALUES[~CENSORED])
    np.testing.assert_allclose(series.signal.values, repair(expected, CENSORED), atol=1e-5)
    assert series.signal.repaired.tolist() == CENSORED.tolist()
    assert (series.measures.repaired, series.measures.timing_lost) == (0.05, False)


@pytest.mark.parametrize(
    "columns",
    [
        {FD: CENSORED, "exact_40": np.arange(60) > 42},
        {FD: np.isin(np.arange(60), [10, 40]), "censor_between": np.arange(60) == 11, "denoising": CENSORED},
        {f"{FD}_hash-a1+b2": CENSORED, "exact_40_hash-a1+b2": np.arange(60) > 42},
    ],
)
def test_only_the_column_that_censored_is_used(columns, data):
    beside(data, "outliers.tsv", {name: flags * 1 for name, flags in columns.items()})
    assert read(data, VALUES[~CENSORED]).signal.repaired.tolist() == CENSORED.tolist()


def test_an_outliers_file_of_another_length_is_refused(data):
    beside(data, "outliers.tsv", {FD: CENSORED * 1})
    with pytest.raises(DataError, match="lists 60 volumes and censors 3"):
        read(data, VALUES[:50])


@pytest.mark.parametrize(
    ("ending", "content"),
    [
        (f"space-{SPACE}_desc-linc_qc.tsv", "sub\tnum_dummy_volumes\n01\t4\n"),
        (f"space-{SPACE}_den-91k_desc-linc_qc.tsv", "sub\tnum_dummy_volumes_hash-a1\n01\t4\n"),
        (f"space-{SPACE}_res-2_desc-linc_qc.csv", "sub,nVolsRemoved\n01,4\n"),
        (f"space-{SPACE}_desc-qc_bold.csv", "sub,nVolsRemoved\n01,4.0\n"),
        (f"space-{SPACE}_desc-denoised_bold.json", {"dummy vols": 4}),
    ],
)
@pytest.mark.parametrize("motion_is_cut", [True, False])
def test_dummy_volumes_go_back_and_are_not_motion(ending, content, motion_is_cut, data):
    write(data / "sub-01/func" / f"{RUN}_{ending}", content)
    beside(data, "outliers.tsv", {FD: CENSORED * 1})
    beside(data, "motion.tsv", {FD: TRACE if motion_is_cut else np.r_[0, 9, 9, 9, TRACE]})
    series = read(data, VALUES[~CENSORED])
    signal, measures = series.signal, series.measures
    assert (signal.dummies, measures.volumes, measures.repaired, measures.timing_lost) == (4, 64, 0.05, False)
    assert np.flatnonzero(signal.repaired).tolist() == [0, 1, 2, 3, 14, 15, 44]
    np.testing.assert_allclose(signal.values[~signal.repaired], z(VALUES[~CENSORED]), atol=1e-5)
    np.testing.assert_allclose(signal.displacement[4:], TRACE)
    assert measures.mean_fd == pytest.approx(0.15)


@pytest.mark.parametrize("count", [-1, 2.5, "auto", 10**9])
def test_an_impossible_count_is_refused(count, data):
    beside(data, "desc-linc_qc.tsv", {"num_dummy_volumes": [count]})
    with pytest.raises(DataError, match="linc_qc"):
        read(data)


@pytest.mark.parametrize(("first_fd", "lost"), [(0, False), (0.1, True)])
def test_without_a_count_the_first_fd_tells_whether_volumes_were_cut(first_fd, lost, data):
    write(data / "dataset_description.json", XCPD)
    beside(data, "motion.tsv", {FD: np.r_[first_fd, TRACE[1:]]})
    assert read(data).measures.timing_lost == lost


@pytest.mark.parametrize(("others", "lost"), [(0, False), (3, True)])
def test_a_run_without_a_count_has_no_timing_if_others_were_cut(others, lost, data):
    beside(data, "desc-linc_qc.tsv", {"num_dummy_volumes": [others]}, "sub-02_task-film")
    assert read(data).measures.timing_lost == lost


@pytest.mark.parametrize(
    ("ending", "columns", "rows", "lost"),
    [
        ("motion.tsv", {FD: TRACE}, 57, True),
        ("desc-linc_qc.tsv", {"num_censored_volumes": [3], "num_retained_volumes": [57]}, 57, True),
        ("desc-linc_qc.tsv", {"num_censored_volumes": [3], "num_retained_volumes": [57]}, 60, False),
    ],
)
def test_censoring_without_an_outliers_file_is_counted(ending, columns, rows, lost, data):
    beside(data, ending, columns)
    measures = read(data, VALUES[:rows]).measures
    assert (measures.timing_lost, measures.repaired) == (lost, 0.05)


@pytest.mark.parametrize(
    ("ending", "columns"),
    [
        ("desc-filtered_motion.tsv", {FD: TRACE}),
        ("motion.tsv", {FD: TRACE + 1, f"{FD}_filtered": TRACE}),
        ("motion.tsv", {f"{FD}_hash-a1": TRACE + 1, f"{FD}_filtered_hash-a1": TRACE}),
    ],
)
def test_the_fd_is_the_one_that_decided_the_censoring(ending, columns, data):
    beside(data, ending, columns)
    series = read(data)
    np.testing.assert_allclose(series.signal.displacement, TRACE)
    assert series.measures.mean_fd == pytest.approx(0.15)


def test_a_hashed_series_takes_the_files_of_its_own_hash(data):
    beside(data, "hash-a1_outliers.tsv", {FD: np.zeros(60)})
    beside(data, "hash-b2_outliers.tsv", {FD: CENSORED * 1})
    series = read(data, source=f"{RUN}_hash-b2", columns=[f"{region}_hash-b2" for region in "abc"])
    assert (series.signal.columns, series.measures.repaired) == (("a", "b", "c"), 0.05)


def test_a_cifti_series_takes_its_timing_from_the_denoised_image(data):
    path = beside(
        data, "space-fsLR_seg-Gordon_den-91k_stat-mean_timeseries.tsv", dict(zip("abc", VALUES.T, strict=True))
    )
    write(path.with_suffix(".json"), {"SamplingFrequency": "TR"})
    write(
        path.with_name(f"{RUN}_space-fsLR_den-91k_desc-denoised_bold.json"), {"RepetitionTime": 0.8, "StartTime": 0.36}
    )
    beside(data, "space-fsLR_den-91k_desc-linc_qc.tsv", {"num_dummy_volumes": [2]})
    measures = read_series(*find_series(data, {}), data).measures
    assert (measures.repetition_time, measures.start_time, measures.volumes) == (0.8, 0.36, 62)


def test_the_start_time_is_found_in_the_linked_dataset(data, tmp_path):
    write(data / "dataset_description.json", {"DatasetLinks": {"preprocessed": str(tmp_path / "prep")}})
    write(tmp_path / f"prep/sub-01/func/{RUN}_space-{SPACE}_desc-preproc_bold.json", {"StartTime": 0.96})
    assert read(data).measures.start_time == 0.96


@pytest.mark.parametrize(
    ("joined", "parts"),
    [
        ("", ["_run-1", "_run-2"]),
        ("", ["_dir-AP_run-1", "_dir-PA_run-1"]),
        ("", ["_dir-AP", "_dir-PA"]),
        ("_dir-AP", ["_dir-AP_run-1", "_dir-AP_run-2"]),
        ("", ["_run-2", "_run-3"]),
        ("", ["_run-1"]),
        ("", ["_acq-a", "_acq-b"]),
    ],
)
def test_a_concatenation_is_not_another_run(joined, parts, data):
    write_series(data, RUN + joined, np.tile(VALUES, (len(parts), 1)))
    for part in parts:
        write_series(data, RUN + part, VALUES)
    assert [name.source for name in find_series(data, {})] == [RUN + part for part in parts]


@pytest.mark.parametrize("other", ["_run-2", "_acq-b"])
def test_a_run_that_merely_lacks_a_label_is_kept(other, data):
    for source in (RUN, RUN + other):
        write_series(data, source, VALUES)
    assert len(find_series(data, {})) == 2


@pytest.mark.parametrize(("suffix", "runs"), [("run-2_stat-mean_timeseries.tsv", 1), ("desc-denoised_bold.nii.gz", 2)])
def test_the_sources_decide_what_is_a_concatenation(suffix, runs, data):
    write_series(data, f"{RUN}_run-2", VALUES)
    write(write_series(data, RUN, VALUES).with_suffix(".json"), {"Sources": [f"bids::sub-01/func/{RUN}_{suffix}"]})
    assert len(find_series(data, {})) == runs


@pytest.mark.parametrize("evidence", ["sidecar", "motion"])
def test_a_concatenation_alone_has_no_timing(evidence, data):
    path = write_series(data, RUN, VALUES)
    if evidence == "sidecar":
        sources = [f"bids::sub-01/func/{RUN}_run-{run}_stat-mean_timeseries.tsv" for run in (1, 2)]
        write(path.with_suffix(".json"), {"Sources": sources})
    else:
        beside(data, "run-1_motion.tsv", {FD: TRACE[:30]})
    assert read_series(*find_series(data, {}), data).measures.timing_lost


@pytest.mark.parametrize(
    "image",
    [
        f"tpl-{SPACE}/anat/tpl-{SPACE}_atlas-Toy_dseg.nii.gz",
        f"sourcedata/atlases/tpl-{SPACE}/tpl-{SPACE}_atlas-Toy_res-02_dseg.nii.gz",
        f"atlases/atlas-Toy/atlas-Toy_space-{SPACE}_dseg.nii.gz",
        "atlases/sub-01/func/sub-01_seg-Toy_dseg.nii.gz",
        f"space-{SPACE}_atlas-Toy_dseg.nii.gz",
    ],
)
def test_each_versions_atlas_folder_is_found(image, data):
    for name in (image, image.replace("Toy", "Toy2"), image.replace(".nii.gz", ".dlabel.nii"), "atlas-Toy_dseg.tsv"):
        write(data / name, "")
    assert atlas_images(data, "Toy") == [data / image]
