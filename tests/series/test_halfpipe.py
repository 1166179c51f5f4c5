"""Files as HALFpipe's source writes them: numpy.savetxt, in a folder for each task, beside fMRIPrep's output."""

import numpy as np
import pandas as pd
import pytest

from bids_dpn.errors import DataError
from bids_dpn.io.names import Name
from bids_dpn.series.confounds import FD
from bids_dpn.series.reading import read_series
from tests.helpers import NAMES, make_atlas, make_people, prepare, write

VALUES = 1e4 + np.random.default_rng(0).normal(size=(40, 7))
VALUES[:, 3:6] = np.nan  # the atlas has the labels 1, 2, 3 and 7
SIDECAR = {
    "RepetitionTime": 0.8,
    "SamplingFrequency": 0.8,  # it holds seconds
    "NumberOfVolumes": 43,
    "DummyScans": 3,
    "FDMean": 0.25,
    "FDPerc": 5.0,
    "Coverage": [1, 1, 1, 0, 0, 0, 1],
    "Setting": {"ConfoundsRemoval": ["(trans|rot)_[xyz]"]},
}
BY_PATTERN = {"Setting": {"ConfoundsRemoval": ["(trans|rot)_[xyz]", "motion_outlier[0-9]+"]}}
BY_NAME = BY_PATTERN | {"ConfoundRegressors": ["trans_x", "motion_outlier00", "motion_outlier01", "motion_outlier02"]}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "derivatives" / "halfpipe"


def make_feature(root, person="sub-01", values=VALUES, feature="corr", **sidecar):
    path = root / person / "func" / "task-film" / f"{person}_task-film_feature-{feature}_atlas-toy_timeseries.tsv"
    write(path.with_suffix(".json"), SIDECAR | sidecar)
    np.savetxt(path, values, fmt="%.10f", delimiter="\t")
    return Name.of(path)


def make_confounds(root, volumes=43):
    spikes = {f"motion_outlier{n:02d}": (np.arange(volumes) == row) * 1 for n, row in enumerate((1, 10, 30))}
    table = pd.DataFrame({FD: np.r_[np.nan, 0.9, 0.9, np.linspace(0.1, 0.3, volumes - 3)]} | spikes)
    write(root.parent / "fmriprep/sub-01/func/sub-01_task-film_desc-confounds_timeseries.tsv", table)
    return table


def test_the_first_row_is_a_volume_and_dummy_volumes_go_back(root):
    series = read_series(make_feature(root), root)
    real = VALUES[:, [0, 1, 2, 6]]
    np.testing.assert_allclose(series.signal.values[3:], (real - real.mean(0)) / real.std(0), atol=1e-5)
    assert series.signal.columns == ("1", "2", "3", "7") and series.signal.dummies == 3
    measures = series.measures
    assert (measures.repetition_time, measures.mean_fd, measures.repaired, measures.timing_lost) == (
        0.8,
        0.25,
        0,
        False,
    )


def test_dummy_volumes_that_were_not_cut_stay_in_place(root):
    signal = read_series(make_feature(root, NumberOfVolumes=40), root).signal
    assert len(signal.values) == 40 and np.flatnonzero(signal.repaired).tolist() == [0, 1, 2]


def test_a_poorly_covered_region_is_missing_and_not_absent(root):
    signal = read_series(make_feature(root, Coverage=[1, 1, 1, 0.4, 0, 0, 1]), root).signal
    assert signal.columns == ("1", "2", "3", "4", "7") and np.isnan(signal.values[:, 3]).all()


@pytest.mark.parametrize(("sidecar", "scrubbed"), [({}, []), (BY_PATTERN, [10, 30]), (BY_NAME, [10, 30])])
def test_motion_and_scrubbing_come_from_fmripreps_table(sidecar, scrubbed, root):
    table = make_confounds(root)
    series = read_series(make_feature(root, **sidecar), root)
    assert np.flatnonzero(series.signal.repaired).tolist() == [0, 1, 2, *scrubbed]
    np.testing.assert_allclose(series.signal.displacement, table[FD].fillna(0))
    assert series.measures.mean_fd == pytest.approx(0.2) and series.measures.repaired == len(scrubbed) / 40


@pytest.mark.parametrize(("sidecar", "count"), [(BY_PATTERN, 2), (BY_NAME, 3)])
def test_without_that_table_scrubbed_volumes_are_only_counted(sidecar, count, root):
    assert read_series(make_feature(root, **sidecar), root).measures.repaired == count / 40


def test_confounds_of_another_length_are_refused(root):
    make_confounds(root, 50)
    with pytest.raises(DataError, match=r"40 rows after 3 dummy volumes.*50 rows"):
        read_series(make_feature(root), root)


def test_a_study_is_matched_to_its_atlas_by_label(root, app, tmp_path):
    write(root / "participants.tsv", people := make_people(8))
    for seed, person in enumerate(people["participant_id"]):
        make_feature(root, person, VALUES + np.random.default_rng(seed).normal(0, 3, VALUES.shape))
    loaded = prepare(root, atlas=str(make_atlas(tmp_path))).loaded
    assert loaded.regions["name"].tolist() == NAMES and len(loaded.signals) == 8
    assert "only the group level" in app("participant", source=root, code=18)
    make_feature(root, feature="gsr")
    assert '{"bold": {"feature": "corr"}}' in app("group", source=root, code=64)
