"""find_differences, on made-up and on real series."""

import numpy as np
import pandas as pd
import pytest

from bids_dpn.api.findings import find_differences
from tests.findings.made_up import TR, halves, noise, significant
from tests.helpers import SHARED, needs_shared

SERIES = list(noise(people=12, volumes=20, regions=3))
GOOD = {"series": SERIES, "target": halves(12), "repetition_time": TR}


def test_raw_series_with_gaps_and_named_groups_are_compared():
    series = noise()
    series[:30, 30:35, 1] += 2
    series = list(500 + 7 * series)
    series[0][10:14] = series[1][:, 4] = series[2][5, 5] = np.nan
    series[3] = series[3][:40]
    covariates = pd.DataFrame(
        {"age": np.resize([9, np.nan, 11], 60), "site": pd.Categorical(np.resize(["A", "B"], 60))}
    )
    target = pd.Series(np.repeat(["autism", "control"], 30), index=np.arange(60)[::-1])
    found = find_differences(series, target, TR, covariates.set_axis(target.index), [None] * 20 + [*"ABCDEFGHIJ"] * 4)
    (response,) = significant(found.responses).to_dict("records")
    assert (response["index"], response["higher_in"]) == (2, "autism") and response["effect"] < -1
    assert found.moments[["onset", "duration"]].to_numpy().tolist() == [[60, 10]]
    assert (len(found.synchrony), len(found.edges), found.facts.findings_families) == (12, 66, 30)
    assert found.facts.findings_adjusted_for == ["age", "site"]


def test_a_covariate_that_separates_the_groups_is_warned_of():
    with pytest.warns(UserWarning, match="age"):
        find_differences(**GOOD, covariates={"age": range(12)})


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"series": []}, "empty"),
        ({"series": SERIES[0]}, r"series\[0\] has shape \(3,\)"),
        ({"series": [*SERIES[1:], SERIES[0].T]}, r"series\[11\] has 20 regions"),
        ({"series": [run[:4] for run in SERIES]}, "4 volumes"),
        ({"series": [run[:, :1] for run in SERIES]}, "only one region"),
        ({"series": [SERIES[0] * np.inf, *SERIES[1:]]}, "infinite"),
        ({"series": [SERIES[0] * 0, *SERIES[1:]]}, "no region that varies"),
        ({"target": [0, 1]}, "each of the 12 series"),
        ({"target": [1] * 12}, "2 to 10 groups, but has 1"),
        ({"target": [np.nan, *halves(11)]}, "missing at positions 0"),
        ({"target": [1] + [0] * 11}, "too few families"),
        ({"repetition_time": 0}, "positive number of seconds"),
        ({"repetition_time": "2"}, "positive number of seconds"),
        ({"covariates": np.ones((5, 2))}, "covariates has 5 rows"),
        ({"covariates": np.full(12, np.inf)}, "infinite"),
        ({"families": [1, 2]}, "families has shape"),
        ({"families": halves(12)}, "too few families"),
    ],
)
def test_bad_input_is_named(wrong, message):
    with pytest.raises(ValueError, match=message):
        find_differences(**GOOD | wrong)


@needs_shared
def test_girls_respond_less_in_one_region_of_a_real_film():
    people = pd.read_csv(SHARED / "cohorts/qtab/participants.tsv", sep="\t")
    with np.load(SHARED / "cohorts/qtab/series.npz") as packed:  # stored as differences in time
        series = [packed[name].cumsum(axis=0) for name in people["participant_id"]]
    found = find_differences(series, people["sex"] == "F", 0.8, people[["age", "mean_fd"]], people["family_id"])
    (response,) = significant(found.responses).query("`index` == 50 and 100 < onset < 120").itertuples()
    assert response.onset == pytest.approx(110, abs=1.5) and response.effect == pytest.approx(-0.7, abs=0.1)


def test_a_films_only_response_is_not_part_of_one_throughout():
    series = np.random.default_rng(0).normal(size=(60, 50, 4))
    series[:, 20:26, 0] += np.resize([3.0, 1.0], 60)[:, None]
    moment = find_differences(series, np.resize([1, 0], 60), 2.0).moments.iloc[0]
    assert moment["significant"] and pd.isna(moment["overall_response"])
