import numpy as np
import pandas as pd
import pytest

from bids_dpn.attribution.regions import connection_tables, grouped_table, region_table
from bids_dpn.attribution.summaries import summarise
from tests.helpers import make_cohort

REGIONS = pd.DataFrame(
    {"index": range(1, 21), "name": [f"R{i}" for i in range(20)], "network": np.repeat(["a", "b"], 10), "system": "s"}
)


def summarised(maps, locked):
    runs = pd.DataFrame({"usual_length": list(map(len, maps))}).assign(
        source="x", group="g", fold="1", run="", weight=1.0, time_locked=locked
    )
    cohort = make_cohort(len(maps), runs=[np.random.default_rng(0).normal(size=values.shape) for values in maps])
    found = summarise([{"fused": values, "logit_change": [values.sum()]} for values in maps], runs, cohort)
    return found, region_table(found, REGIONS).set_index("name")


@pytest.mark.parametrize("volumes", [30, 31])
def test_a_fingerprint_is_the_median_over_time(volumes):
    values = np.random.default_rng(0).normal(size=(volumes, 20))
    np.testing.assert_allclose(summarised([values], False)[0].median["fused"][0], volumes * np.median(values, 0))


def test_run_length_does_not_enter_a_summary():
    found, _ = summarised([np.tile(np.arange(20.0), (n, 1)) / n for n in (50, 200)], False)
    for measure in (found.size, found.signed, found.median):
        np.testing.assert_allclose(*measure["fused"])


@pytest.mark.parametrize(("locked", "first"), [(True, "R3"), (False, "R7")])
def test_time_locked_runs_rank_by_top_cells_and_others_by_sum(locked, first):
    values = np.zeros((100, 20))
    values[:60, 3], values[:2, 7] = 1, -100
    table = summarised([values] * 2, locked)[1]
    assert table["rank"].idxmin() == first and table.loc["R7", "signed_attribution"] == -200
    assert grouped_table(table.reset_index(), ["network"])["attribution"].tolist() == [260, 0]


def test_connections_are_named_and_averaged_by_network():
    matrix = np.zeros((20, 20))
    matrix[2, 15] = matrix[15, 2] = 50
    tables = connection_tables({"g": matrix}, REGIONS)
    assert tables["connections"].iloc[0].tolist() == ["g", "R2", "R15", 100]
    assert tables["networkpairs"]["attribution"].tolist() == [0, 1, 1, 0]
