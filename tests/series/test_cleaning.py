import numpy as np
import pytest
from nilearn import signal

from bids_dpn.series.cleaning import clean, degrees_of_freedom, pass_band, repair

RNG = np.random.default_rng(0)
SERIES, REGRESSORS, NONE = RNG.normal(size=(200, 5)), RNG.normal(size=(200, 8)).cumsum(0), np.zeros(200, bool)
BAND = 0.008, 0.09


@pytest.mark.parametrize(("high", "low"), [BAND, (0.01, 0), (0, 0.1), (0, 0)])
def test_cleaning_equals_nilearns(high, low):
    theirs = signal.clean(
        SERIES, confounds=REGRESSORS, high_pass=high or None, low_pass=low or None, t_r=2, standardize="zscore_sample"
    )
    np.testing.assert_allclose(clean(SERIES, REGRESSORS, NONE, 2, pass_band(2, high, low)), theirs, atol=1e-6)


def test_a_spike_in_a_repaired_volume_leaks_nowhere():
    bad = np.isin(np.arange(200), [0, 1, 30, 169, 199])  # 30 and 169 mirror each other, which nilearn misses
    spiked = SERIES + 1000 * bad[:, None], REGRESSORS - 1000 * bad[:, None]
    np.testing.assert_allclose(clean(*spiked, bad, 2, BAND), clean(SERIES, REGRESSORS, bad, 2, BAND), atol=1e-8)


def test_the_ends_fade_from_the_nearest_good_value_to_the_mean():
    series, bad = REGRESSORS, (np.arange(200) < 9) | (np.arange(200) > 190)
    centred = repair(series, bad) - series[~bad].mean(axis=0)
    for end in (centred[9::-1], centred[190:]):
        share = end / end[0]
        assert (np.diff(share, axis=0) < 0).all() and (share > 0).all()


def test_regression_puts_no_removed_frequency_back():
    power = np.abs(np.fft.rfft(clean(SERIES, RNG.normal(size=(200, 30)), NONE, 2, BAND), axis=0)) ** 2
    assert power[np.fft.rfftfreq(200, 2) > 0.14].sum() < 0.01 * power.sum()


def test_a_constant_region_is_missing_and_spoils_no_other():
    cleaned = clean(np.column_stack([np.full(200, 7.3), np.full(200, np.nan), SERIES]), REGRESSORS, NONE, 2, BAND)
    assert np.isnan(cleaned[:, :2]).all()
    np.testing.assert_allclose(cleaned[:, 2:], clean(SERIES, REGRESSORS, NONE, 2, BAND), atol=1e-9)


def test_a_200_second_film_has_33_degrees_of_freedom():
    assert round(degrees_of_freedom(250, 0.8, BAND, 0)) == 33
