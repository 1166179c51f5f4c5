import numpy as np
import pandas as pd
import pytest

from bids_dpn.cohort.resampling import resample
from bids_dpn.errors import DataError
from bids_dpn.io.names import Name
from bids_dpn.series.columns import column_matcher
from bids_dpn.series.finding import find_series
from bids_dpn.series.readers.abide import published_repetition_time
from bids_dpn.series.reading import read_series
from tests.helpers import INPUTS, needs_shared, write, write_series

VALUES = np.sin(np.arange(60)[:, None] / [5, 7, 9])


@needs_shared
def test_giga_connectome_gets_its_labels_and_its_dropped_first_volumes_back():
    root = INPUTS / "timeseries/giga_connectome"
    (name,) = find_series(root, {})
    found = read_series(name, root)
    assert (
        found.signal.values.shape == (len(name.path.read_text().splitlines()) - 1 + 5, 100)
        and found.signal.columns[0] == "1"
    )
    assert (found.measures.repetition_time, found.measures.mean_fd) == (2.0, 0.03)


@needs_shared
def test_empty_regions_are_missing():
    (path,) = INPUTS.glob("timeseries/sub-pixar*.tsv")
    assert np.isnan(read_series(Name.of(path), path.parent).signal.values).all(0).sum() == 32


@needs_shared
def test_an_abide_file_keeps_its_first_row():
    (name,) = find_series(INPUTS / "timeseries", {})
    found = read_series(name, INPUTS / "timeseries")
    assert (name["subject"], found.signal.columns[0], found.signal.columns[-1], published_repetition_time(name)) == (
        "0050642",
        "1",
        "200",
        2.0,
    )
    assert np.corrcoef(found.signal.values[:, 7], np.loadtxt(name.path)[:, 7])[0, 1] > 0.99999


@pytest.mark.parametrize("how", ["dropped", "blank"])
def test_censored_volumes_return_to_their_place(how, data):
    censored = np.isin(np.arange(60), [10, 11, 40])
    path = write_series(
        data, "sub-01_task-film", VALUES[~censored] if how == "dropped" else np.where(censored[:, None], np.nan, VALUES)
    )
    write(path.with_name("sub-01_task-film_outliers.tsv"), pd.DataFrame({"framewise_displacement": censored * 1}))
    found = read_series(Name.of(path), data)
    expected = (VALUES - VALUES[~censored].mean(0)) / VALUES[~censored].std(0)
    np.testing.assert_allclose(found.signal.values[~censored], expected[~censored], atol=2e-3)
    np.testing.assert_allclose(found.signal.values[censored], expected[censored], atol=0.1)
    assert found.measures.repaired == 0.05


def test_constant_and_partly_missing_regions_are_missing(data):
    values = np.column_stack([VALUES, np.full(60, 4.2), np.r_[np.nan, VALUES[1:, 0]]])
    assert np.isnan(
        read_series(Name.of(write_series(data, "sub-01_task-a", values)), data).signal.values[5]
    ).tolist() == [
        0,
        0,
        0,
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5\t0.7\n" * 30, "no header"),
        ("a\ta\n" + "1\t2\n" * 30, "more than one column"),
        ("a\tb\n1\t2\n", "at least 16 rows"),
        ("a\tb\n1\tx\n", "cannot be read"),
        ("", "cannot be read"),
    ],
)
def test_faults_are_named(text, message, data):
    with pytest.raises(DataError, match=message):
        read_series(Name.of(write(write_series(data, "sub-01_task-a", VALUES), text)), data)


def test_columns_are_matched_by_region():
    match = column_matcher(pd.DataFrame({"index": [1, 2, 9], "name": list("abc")}))
    assert match(("c", "a"), "f") == match(("9", "1"), "f") == [2, 0]
    with pytest.raises(DataError, match="which are missing is unknown"):
        match(("@0", "@1"), "f")


@pytest.mark.parametrize("tr", [0.8, 1.667, 3.0])
def test_resampling_keeps_each_moment_in_its_place(tr):
    def film(step):
        return np.sin(np.arange(0, 300, step)[:, None] * 2 * np.pi / 30) * np.sqrt(2)

    np.testing.assert_allclose(resample(film(tr), tr, 2.0)[5:140], film(2.0)[5:140], atol=0.03)
