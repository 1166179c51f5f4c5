"""What every test shares: confounds, families, filler, films, and the error rate."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bids_dpn.analyses.findings.design import Design
from bids_dpn.analyses.findings.search import Search
from bids_dpn.analyses.findings.yardstick import Yardstick
from bids_dpn.stats import wild
from bids_dpn.stats.adjusted import fit
from tests.findings.made_up import analyse, cohort_of, confounds_of, events, film_series, halves, noise

TESTS = ["moments", "responses", "conditions", "synchrony", "edges", "networkedges"]
CONDITIONS = {"": events("faces", [20, 56, 110])}


def with_findings(tables):
    return [name for name in TESTS if name in tables and tables[name]["significant"].any()]


def planted():
    series = noise() + 0.5 * noise(1, people=1)
    series[:25, 30:35, :3] += 2.5
    return series


def test_swapping_the_groups_flips_every_sign_and_changes_no_p():
    labels, age = (np.arange(60) < 25).astype(int), np.random.default_rng(0).normal(size=60)
    one, other = (
        analyse(cohort_of(planted(), y, np.arange(60) // 2), CONDITIONS, age=age)[0] for y in (labels, 1 - labels)
    )
    assert with_findings(one)[:5] == TESTS[:5]
    for name in TESTS:
        np.testing.assert_array_equal(one[name]["p_corrected"], other[name]["p_corrected"])
        np.testing.assert_allclose(one[name][["effect", "ci_low"]], -other[name][["effect", "ci_high"]], atol=1e-5)
        assert (one[name]["higher_in"] != other[name]["higher_in"]).all()
    np.testing.assert_allclose(one["moments"]["effect_held_out"], -other["moments"]["effect_held_out"], rtol=1e-5)


def test_what_fills_a_repaired_volume_changes_nothing():
    cohort = cohort_of(planted())
    repaired = cohort.volumes["repaired"].reshape(60, 80)
    repaired[:20, 50:56] = repaired[:5, 28:32] = repaired[40, 3] = True
    cohort.volumes["repaired"] = repaired.ravel()
    spoiled = replace(cohort, series=np.where(repaired.reshape(-1, 1), np.float32(9), cohort.series))
    for one, other in zip(*(analyse(each, CONDITIONS)[0].values() for each in (cohort, spoiled)), strict=True):
        pd.testing.assert_frame_equal(one, other)


def test_regions_and_stretches_that_one_group_lacks_more_often_are_no_finding():
    series = noise(1) + noise(2, people=1)
    series[:20, :, :2] = series[:30, :, 2] = 0
    cohort = cohort_of(series)
    cohort.volumes["repaired"] = np.outer(np.arange(60) < 18, np.arange(80) // 4 == 9).ravel()
    tables, _ = analyse(cohort, CONDITIONS)
    assert with_findings(tables) == []
    assert tables["synchrony"]["p_corrected"].isna().tolist() == [region == 2 for region in range(12)]


def test_a_strong_confound_is_adjusted_for():
    age = halves(60) + 0.6 * np.random.default_rng(0).normal(size=60)
    series = noise(1)
    series[:, 30:35, :3] += 1.2 * age[:, None, None]
    cohort = cohort_of(series, standardise=False)
    assert "moments" in with_findings(analyse(cohort)[0])
    tables, facts = analyse(cohort, age=age, scanner="one")
    assert "moments" not in with_findings(tables) and facts.findings_adjusted_for == ["age"]


@pytest.mark.parametrize(
    "values",
    [np.r_[np.linspace(3, 12, 30), np.linspace(18, 39, 30)], np.repeat(list("ABCD"), 15), np.arange(60).astype(str)],
    ids=["children and adults", "sites of one group", "a level each"],
)
def test_a_confound_that_leaves_nothing_to_compare_is_named(values):
    cohort = cohort_of(noise())
    design = Design.of(cohort, confounds_of(cohort, it=values, sex=np.resize(["F", "M", None], 60)), 0)
    assert (design.inseparable, design.adjusted_for) == (["it"], ["sex"]) and design.model.testable


def test_motion_at_one_moment_is_adjusted_for_unless_that_is_turned_off():
    displacement = np.full((60, 80), 0.1)
    displacement[:, 30:34] += (0.3 * halves(60) + 0.5 * np.random.default_rng(0).random(60))[:, None]
    series = noise(1)
    series[:, :, :6] -= 4 * displacement[..., None]
    cohort = cohort_of(series, standardise=False)
    cohort.volumes["displacement"] = displacement.ravel()
    cohort.volumes["displacement"][::80] = cohort.volumes["displacement"][-80:] = np.nan
    for adjust in (True, False):
        tables, facts = analyse(cohort, adjust_motion=adjust)
        assert facts.adjusted_for_local_motion == adjust and tables["moments"]["significant"].any() != adjust


def test_copies_of_a_person_count_once_if_they_are_one_family():
    series = np.repeat(noise(1, people=20), 4, axis=0)
    assert {"moments", "edges"} <= set(with_findings(analyse(cohort_of(series))[0]))
    assert with_findings(analyse(cohort_of(series, families=np.arange(80) // 4))[0]) == []


def test_a_persons_runs_of_one_film_are_averaged_where_they_hold_data():
    first, second, other = noise(people=3).astype("f4")
    series = film_series(cohort_of([first, other, second[:75]], owners=[0, 1, 0], standardise=False)).read()
    np.testing.assert_allclose(series, [np.r_[(first + second)[:75] / 2, first[75:]], other], atol=1e-6)


def test_films_share_one_error_rate_and_one_that_a_group_missed_is_skipped():
    first, second, third = noise(1), noise(2, volumes=50)[10:], noise(3)[:30]
    second[:20, 10:15, :3] += 2
    owners = [*range(60), *range(10, 60), *range(30)]
    tables, facts = analyse(
        cohort_of([*first, *second, *third], owners=owners, films=np.repeat(list("abc"), [60, 50, 30]))
    )
    assert tables["moments"][["run", "onset"]].to_numpy().tolist() == [["b", 20]]
    assert "run c" in facts.skipped_findings
    alone = analyse(cohort_of(first))[0]["synchrony"]["p_corrected"]
    together = tables["synchrony"].query("run == 'a'")["p_corrected"]
    assert (together >= alone).all() and (together > alone).any()


def test_a_time_at_which_nobody_has_data_is_passed_over():
    cohort = cohort_of(noise(1, regions=1))
    cohort.volumes["repaired"] = np.tile(np.arange(80) < 70, 60)
    (moment,) = analyse(cohort)[0]["moments"].itertuples()
    assert moment.onset + moment.duration > 140 and np.isfinite(moment.effect)


def test_at_rest_only_edges_are_tested():
    cohort = cohort_of(noise())
    tables, facts = analyse(replace(cohort, timing=cohort.timing.assign(time_locked=False)))
    assert list(tables) == TESTS[4:] and list(facts.skipped_findings) == TESTS[:4]


@pytest.mark.parametrize("labels", [[1, 0, 1], [1] + [0] * 19])
def test_too_few_people_are_not_tested(labels):
    tables, facts = analyse(cohort_of(noise(people=len(labels)), labels))
    assert tables == {} and sorted(facts.skipped_findings) == sorted(TESTS)


def test_p_values_are_uniform_when_the_smaller_group_is_noisier():
    labels, found = (np.arange(50) < 12).astype(int), []
    for seed in range(200):
        series = noise(seed, people=50, volumes=16, regions=8)
        series[:12] = 1.5 * noise(seed + 200, people=12, volumes=16, regions=8, shared=0.3)
        search = Search.of(film_series(cohort_of(series, labels, standardise=False), seed))
        yardstick = Yardstick.of([search])
        strongest = max(yardstick.of_windows(search.weighted.z).max(), yardstick.of_responses(search.own.z).max())
        found.append(yardstick.p(strongest))
    assert np.mean(np.array(found) <= 0.05) <= 0.08 and 0.4 < np.median(found) < 0.6


def test_a_noisy_groups_scores_get_back_what_the_mean_took_from_them():
    labels = (np.arange(50) < 10).astype(int)
    values = np.random.default_rng(0).normal(size=(50, 200)) * labels[:, None]
    cohort = cohort_of(noise(people=50), labels)
    model = Design.of(cohort, confounds_of(cohort), 0).model
    fitted = fit(model, values)
    restored = fitted.products + wild.lost_shares(model, labels[:, None] * 1.0) * fitted.total
    np.testing.assert_allclose(restored, model.tested[:, None] * values, atol=1e-5)


def test_the_findings_start_without_the_learning_libraries():
    code = "import sys, bids_dpn.api.findings; assert not {'torch', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
