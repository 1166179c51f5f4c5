import numpy as np
import pandas as pd
import pytest

from bids_dpn.errors import DataError
from bids_dpn.io.names import Name
from bids_dpn.series.columns import column_matcher, regions_of
from bids_dpn.series.reading import read_series
from tests.helpers import write_series

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(40, 3)).round(4), columns=["a", "b", "é"])
TEXT = TABLE.to_csv(sep="\t", index=False)
ROWS = np.arange(40)


def read(data, text, encoding="utf-8"):
    path = write_series(data, "sub-01_task-a", TABLE.to_numpy())
    path.write_bytes(text.encode(encoding))
    return read_series(Name.of(path), data)


def with_column(name, values, position=0, table=TABLE):
    table = table.copy()
    table.insert(position, name, values)
    return table.to_csv(sep="\t", index=False, na_rep="n/a")


def assert_plain(series):
    assert series.signal.columns == ("a", "b", "é") and not series.measures.timing_lost
    np.testing.assert_allclose(series.signal.values, (TABLE - TABLE.mean()) / TABLE.std(ddof=0), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("", ROWS),
        ("", np.nan),
        ("Unnamed: 0", ROWS),
        ("index", ROWS + 1),
        ("Node", ROWS),
        ("Time (s)", (ROWS * 1.667).round(1)),
        ("anything", ROWS * 0.8 + 0.4),
        ("countdown", -ROWS),
        ("participant_id", "sub-01"),
        ("framewise_displacement", np.r_[np.nan, RNG.random(39)]),
        ("rot_x_derivative1_power2", RNG.random(40)),
        ("a_comp_cor_00", RNG.random(40)),
        ("global_signal", RNG.random(40)),
        ("motion_outlier00", 0),
        ("moved", (ROWS % 7 == 3) * 1),
        ("good", ROWS % 7 != 3),
    ],
)
@pytest.mark.parametrize("position", [0, 3])
def test_a_column_that_is_no_region_is_dropped(name, values, position, data):
    assert_plain(read(data, with_column(name, values, position)))


def test_numbered_columns_keep_their_numbers_beside_an_index(data):
    numbered = TABLE.set_axis(range(3), axis=1)
    assert read(data, with_column("", ROWS, table=numbered)).signal.columns == ("@0", "@1", "@2")


def test_an_index_does_not_hide_a_blanked_row(data):
    blanked = TABLE.copy()
    blanked.iloc[5] = np.nan
    assert np.flatnonzero(read(data, with_column("n", ROWS, table=blanked)).signal.repaired).tolist() == [5]


@pytest.mark.parametrize("numbers", [ROWS + 3 * (ROWS > 20), ROWS + 5, ROWS % 20])
def test_an_index_that_skips_or_restarts_shows_that_the_timing_is_lost(numbers, data):
    series = read(data, with_column("n", numbers))
    assert series.signal.columns == ("a", "b", "é") and series.measures.timing_lost


def test_only_an_atlas_table_makes_csf_a_region():
    with pytest.raises(DataError, match="may not be regions: CSF"):
        regions_of([("a", "CSF")], "Toy")
    assert column_matcher(pd.DataFrame({"index": [4, 24], "name": ["a", "CSF"]}))(("CSF", "a"), "f") == [1, 0]
    with pytest.raises(DataError, match="not regions of the atlas: CSF"):
        column_matcher(pd.DataFrame({"index": [4, 5], "name": ["a", "b"]}))(("CSF", "a"), "f")


def test_two_columns_for_one_region_are_refused():
    with pytest.raises(DataError, match="more than one column"):
        column_matcher(pd.DataFrame({"index": [4, 5], "name": ["a", "b"]}))(("4", "a"), "f")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TEXT.replace("\n", "\r\n"), "utf-8-sig"),
        (TEXT, "utf-16"),
        (TEXT, "cp1252"),
        (TEXT.replace("\t", ","), "utf-8"),
        (TEXT.replace("\t", ";").replace(".", ","), "utf-8"),
        (TEXT.replace("\n", "\t\t\n"), "utf-8"),
        (TEXT + "\t\t\n\n\t\t\n", "utf-8"),
        (TABLE.to_csv(sep="\t", index=False, quoting=1), "utf-8"),
        (TABLE.to_csv(sep="\t", index_label=False), "utf-8"),
    ],
    ids="bom utf16 windows commas semicolons empty-columns empty-rows quoted from-r".split(),
)
def test_a_spreadsheets_copy_gives_the_same_values(text, encoding, data):
    assert_plain(read(data, text, encoding))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_column("", RNG.random(40)), "no name in column 1"),
        ("My series\t\t\n" + TEXT, "title"),
        (TEXT.replace("\n", "\n-\t-\t-\n", 1), "line 2 holds '-'"),
        (TEXT + "Total\t1\t2\n", "line 42 holds 'Total'"),
        (TEXT + "0.5\t0.", "line 42 has 2 values"),
        (TEXT + "1,234\t0.5\t0.5\n", "thousands or decimals"),
        (TEXT + "\t\t\n0.5\t0.5\t0.5\n", "empty row at line 42"),
    ],
    ids="unnamed title units total cut-off thousands empty-row".split(),
)
def test_what_could_be_read_two_ways_is_refused(text, message, data):
    with pytest.raises(DataError, match=message):
        read(data, text)


def test_another_spelling_of_a_name_is_not_another_region():
    headers = [("a", "b", "left c")] * 2 + [("a", "b", "LEFT_C"), ("a", "b", "d")]
    assert regions_of(headers, "Toy")["name"].tolist() == ["a", "b", "left c", "d"]
