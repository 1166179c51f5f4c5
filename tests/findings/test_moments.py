"""When and where a response differs."""

import numpy as np
import pandas as pd
import pytest

from bids_dpn.analyses.findings.conditions import regressors
from bids_dpn.analyses.findings.echoes import echo_limits
from bids_dpn.analyses.findings.search import Search, window_scores
from bids_dpn.series.cleaning import clean
from tests.findings.made_up import TR, analyse, cohort_of, events, film_series, noise, significant


def cleaned(series, tr=TR, band=(0.008, 0.09)):
    people, volumes, regions = series.shape
    columns = clean(np.hstack(list(series)), np.empty((volumes, 0)), np.zeros(volumes, bool), tr, band)
    return columns.reshape(volumes, people, regions).swapaxes(0, 1)


def test_a_planted_response_is_found_with_its_time_regions_and_direction():
    series = noise()
    series[:30, 30:35, :3] -= 1.5
    tables, facts = analyse(cohort_of(series))
    (moment,) = tables["moments"].itertuples()
    assert (moment.onset, moment.duration, moment.regions, moment.higher_in) == (60, 10, 3, "negative")
    assert moment.significant and not moment.distributed and tables["moments"]["overall_response"].isna().all()
    assert moment.ci_low < moment.effect < -1 and moment.ci_low < moment.effect_held_out < moment.ci_high
    assert sorted(tables["responses"]["index"]) == [1, 2, 3] and (tables["responses"]["ci_high"] < 0).all()
    assert facts.differs_throughout == [] and 10 <= 160 * facts.share_differing[""] <= 18


def test_the_signal_is_each_groups_mean_with_its_standard_error():
    cohort = cohort_of(noise())
    tables, _ = analyse(cohort)
    signal, (moment,) = tables["signal"], tables["moments"].itertuples(index=False)
    values = cohort.series.reshape(60, 80, 12)[30:, :, signal["index"][0] - 1]
    assert not moment.significant and (signal["name"] == moment.name).all()
    np.testing.assert_allclose(signal["time"], np.arange(80) * TR)
    np.testing.assert_allclose(signal["mean_negative"], values.mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(signal["se_negative"], values.std(axis=0, ddof=1) / np.sqrt(30), atol=1e-5)


def test_the_held_out_effect_of_a_barely_found_response_is_less_overstated():
    found = []
    for seed in range(12):
        series = noise(seed, people=100, shared=0)
        series[:50, 30:32, 0] += 0.7
        found.append(significant(analyse(cohort_of(series, standardise=False))[0]["moments"]).query("name == 'R1'"))
    effect, held_out = pd.concat(found)[["effect", "effect_held_out"]].mean()
    truth = 0.7 / noise(shared=0)[:, 30:32].mean(axis=1).std()
    assert effect > truth and abs(held_out - truth) < effect - truth


def test_weighting_finds_what_shared_noise_hides_and_calls_it_distributed():
    series = noise(regions=30, shared=5)
    series[:30, 30:35, :10] += 0.15
    tables, _ = analyse(cohort_of(series))
    moment = tables["moments"].iloc[0]
    assert moment["significant"] and moment["distributed"] and abs(moment["onset"] - 60) <= 2
    assert len(tables["responses"]) == 5 and not tables["responses"]["significant"].any()


def test_a_region_that_only_shares_noise_with_a_responding_one_is_not_named():
    series = noise()
    series[:, :, 1] = series[:, :, 0] + 0.2 * series[:, :, 1]
    series[:30, 30:35, 0] += 1.5
    cohort = cohort_of(series)
    assert Search.of(film_series(cohort)).weighted.z[:, 1].min() < -5
    assert significant(analyse(cohort)[0]["responses"])["index"].tolist() == [1]


@pytest.mark.parametrize("seconds", [10, 20, 30])
def test_the_echoes_of_a_large_response_are_not_moments(seconds):
    series = noise(1)
    series[:30, 30 : 30 + seconds // 2, :4] += 3
    cohort = cohort_of(cleaned(series))
    assert Search.of(film_series(cohort)).own.z[:, :4].min() < -4
    tables, _ = analyse(cohort)
    (moment,) = tables["moments"].itertuples()
    assert abs(moment.onset - 60) <= 2 and abs(moment.duration - seconds) <= 4
    assert (tables["responses"]["effect"] > 0).all() and len(tables["responses"]) == 4


@pytest.mark.parametrize("sign", [1, -1])
def test_a_second_response_in_the_same_regions_is_a_moment(sign):
    series = noise(2)
    series[:30, 20:25, :4] += 2
    series[:30, 45:50, :4] += 2 * sign
    moments = analyse(cohort_of(cleaned(series)))[0]["moments"].sort_values("onset")
    np.testing.assert_allclose(moments["onset"], [40, 90], atol=2)
    assert np.sign(moments["effect"]).tolist() == [1, sign]


@pytest.mark.parametrize("band", [(0.008, 0.09), (0.01, 0.1)])
@pytest.mark.parametrize("seconds", [5, 10, 20, 30])
def test_the_limits_of_echoes_cover_what_the_cleaning_leaves(band, seconds):
    times = np.arange(400.0)
    response = regressors(events("", [180], seconds), times).to_numpy()
    inside = times[response[:, 0] > response.max() / 2]
    left = cleaned(response[None], 1.0, band)[0, :, 0]
    windows = np.convolve(left, np.ones(3) / 3, "same") / left[inside.astype(int)].mean()
    gaps = np.maximum(inside[0] - times, times - inside[-1]) - 2
    lowest, highest = echo_limits(len(inside), gaps)
    assert windows.min() < -0.25
    assert ((lowest <= windows) & (windows <= highest))[gaps >= 0].all()


@pytest.mark.parametrize(("gains", "word"), [((0.5, 1), "weaker"), ((1, 0.5), "stronger")])
def test_a_response_that_is_weaker_throughout_is_told_apart_from_a_moment(gains, word):
    series = noise(3, people=80)
    series[:, :, :8] += np.repeat(gains, 40)[:, None, None] * noise(4, people=1, regions=8)
    series[:40, 50:54, 9:] += 2
    moments = significant(analyse(cohort_of(series))[0]["moments"])
    planted = moments["index"] > 9
    assert planted.sum() == 1 and moments["overall_response"][planted].isna().all()
    assert (~planted).any() and (moments["overall_response"][~planted] == word).all()


def test_groups_who_respond_differently_throughout_are_said_to():
    series = noise(5) + np.repeat(noise(6, people=2), 30, axis=0)
    assert analyse(cohort_of(series))[1].differs_throughout == [""]


def test_a_long_response_does_not_hide_a_brief_one_in_other_regions():
    series = noise(7, regions=268, shared=0)
    series[:30, np.r_[20:26, 28:36], 0] += 1.3
    series[:30, 26:28, 68:] += np.resize([0.25, -0.25], 200)
    tables, _ = analyse(cohort_of(series, standardise=False))
    assert tables["moments"][["onset", "duration"]].to_numpy().tolist() == [[40, 32], [52, 4]]


def test_windows_are_scored_by_all_regions_by_one_sign_and_by_the_largest():
    z = np.array([[3.0, 0.5], [-4, -1], [2.5, 1], [1, 0]])
    np.testing.assert_allclose(window_scores(z), [[19.25, 0], [12, 0], [4, 1]])


@pytest.mark.parametrize("seed", range(4))
def test_a_very_strong_response_has_its_whole_length_and_is_no_response_throughout(seed):
    runs = np.random.default_rng(seed).normal(size=(60, 80, 4))
    runs[:30, 42:50, 0] += 3
    moments = analyse(cohort_of(runs))[0]["moments"]
    assert moments[["onset", "duration"]].iloc[0].tolist() == [84, 16] and moments["overall_response"].isna().all()
