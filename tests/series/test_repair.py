"""Filling flagged volumes, and series that an earlier release filled."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_dpn.errors import DataError
from bids_dpn.series.cleaning import REPAIR, clean, repair
from tests.helpers import make_run, make_study, needs_shared, prepare, real_series, write

MOVED_ONCE = np.where(np.arange(80) == 30, 0.9, 0.1)


def connectome(series):
    return np.corrcoef(series.T)[np.triu_indices(series.shape[1], 1)]


@given(st.integers(0, 1000), st.floats(0.02, 0.8))
def test_filler_never_overshoots_and_good_rows_stay(seed, share):
    rng = np.random.default_rng(seed)
    series, bad = rng.normal(size=(50, 3)).cumsum(axis=0), rng.random(50) < share
    bad[7] = False
    filled = repair(np.where(bad[:, None], np.nan, series), bad)
    np.testing.assert_array_equal(filled[~bad], series[~bad])
    assert (filled >= series[~bad].min(axis=0) - 1e-6).all() and (filled <= series[~bad].max(axis=0) + 1e-6).all()


def test_filler_is_the_conditional_mean_of_an_autoregression():
    rng, r = np.random.default_rng(0), 0.8
    covariance = r ** np.abs(np.subtract.outer(np.arange(1500), np.arange(1500)))
    series = np.linalg.cholesky(covariance) @ rng.normal(size=(1500, 1))
    bad = np.isin(np.arange(1500), [0, 1, 40, *range(100, 112), 1499])
    mean = series[~bad].mean()
    expected = mean + covariance[bad][:, ~bad] @ np.linalg.solve(covariance[~bad][:, ~bad], series[~bad] - mean)
    np.testing.assert_allclose(repair(series, bad)[bad], expected, atol=0.06)


@needs_shared
def test_a_flagged_block_leaves_real_connectivity_as_it_was():
    for run in real_series("abide", 4):
        run, no_confounds = run[:, run.std(axis=0) > 0], np.empty((len(run), 0))
        bad = np.isin(np.arange(len(run)), range(60, 60 + round(0.08 * len(run))))
        plain, flagged = (clean(run, no_confounds, flags, 2, (0.008, 0.09)) for flags in (bad & False, bad))
        assert np.corrcoef(connectome(plain), connectome(flagged))[0, 1] > 0.95 and np.mean(flagged[bad] ** 2) < 1


def test_dummy_volumes_are_filled_but_are_not_motion(data):
    atlas = make_study(data, 4)
    make_run(data, fd=np.where(np.arange(80) < 12, 5.0, MOVED_ONCE))
    sample = prepare(data, atlas=str(atlas), dummy_scans=12).sample
    assert sample.people["included"].all() and sample.cohort.repaired_volumes(0).sum() == 13
    assert sample.runs.loc[0, ["repaired", "mean_fd"]].tolist() == pytest.approx([1 / 68, 0.1 + 0.8 / 68])


@pytest.fixture
def old_series(app, data, out):
    """Extract a study in which everyone moved once, and mark its series as version 1's."""
    atlas = make_study(data, 6)
    for number in range(1, 7):
        make_run(data, f"sub-0{number}_task-film", seed=number, fd=MOVED_ONCE)
    app("participant --atlas", atlas)
    for path in out.rglob("*_timeseries.json"):
        sidecar = {k: v for k, v in json.loads(path.read_text()).items() if k not in ("Repair", "DummyVolumes")}
        write(path, sidecar | {"FormatVersion": 1})


def drop(data, person):
    (bold,) = data.glob(f"{person}/func/*_bold.nii.gz")
    bold.unlink()
    bold.symlink_to("absent")


@pytest.mark.usefixtures("old_series")
class TestSeriesOfVersion1:
    def test_are_extracted_again_where_the_images_exist(self, data, out):
        assert prepare(data).loaded.repair == REPAIR
        assert {json.loads(path.read_text())["FormatVersion"] for path in out.rglob("*_timeseries.json")} == {2}

    @pytest.mark.parametrize("remove", [drop, lambda data, person: shutil.rmtree(data / person)])
    def test_still_open_where_they_do_not(self, remove, data, caplog):
        for number in range(1, 7):
            remove(data, f"sub-0{number}")
        study = prepare(data)
        assert len(study.sample.cohort) == 6 and study.loaded.repair == "cubic spline" and "6 series" in caplog.text

    def test_are_never_mixed_with_new_ones(self, data):
        drop(data, "sub-03")
        with pytest.raises(DataError, match="sub-03_task-film were filled by cubic splines"):
            prepare(data)


def test_asking_for_other_settings_without_the_image_does_not_cost_the_series(app, data):
    app("participant --atlas", atlas := make_study(data, 4))
    drop(data, "sub-01")
    assert "datalad get" in app("participant --participant-label 01 --smoothing 0 --atlas", atlas, code=65)
    assert prepare(data).sample.people["included"].all()
