from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy import inf, nan

from bids_dpn.errors import DataError
from bids_dpn.io.numbers import checked_numbers, to_numbers


def column(cells):
    return pd.Series(cells, [f"sub-{n}" for n in range(len(cells))], name="age", dtype=object)


@pytest.mark.parametrize(
    ("cells", "in_any_table", "of_people"),
    [
        (["12", "-3.5", "1e-3"], [12, -3.5, 0.001], [12, -3.5, 0.001]),
        (["\u22122", "'-4", "1 000"], [-2, -4, 1000], [-2, -4, 1000]),
        (["7", None], [7, nan], [7, nan]),
        (["22,5", "8,05"], [22.5, 8.05], [22.5, 8.05]),
        (["twelve", "3 years"], [inf, inf], [inf, inf]),
        (["20-25", "20\u201325"], [inf, inf], [22.5, 22.5]),
        (["89+", ">89"], [inf, inf], [89, 89]),
        (["22,23"], [22.23], [22.5]),
        (["0,5", "1,5", "2"], [0.5, 1.5, 2], [0.5, 1.5, 2]),
        (["8,9", "9,10"], [8.9, 9.1], [8.5, 9.5]),
        (["1.250,5", "3"], [1250.5, 3], [1250.5, 3]),
        (["22,23", "22,5"], [22.23, 22.5], [22.23, 22.5]),
        (["20,21,25", "20.5,21.5", "30,n/a", "n/a,n/a"], [inf] * 4, [22, 21, 30, nan]),
    ],
)
def test_cells_are_read_as_people_write_them(cells, in_any_table, of_people):
    np.testing.assert_array_equal(to_numbers(column(cells)), in_any_table)
    np.testing.assert_array_equal(to_numbers(column(cells), of_people=True), of_people)


@pytest.mark.parametrize(
    ("cells", "of_people", "message"),
    [
        (["1", "F", "M"], True, r"age is 'F' for sub-1, which is not a number \(2 such values\)"),
        (["1", "0:30"], False, "age holds '0:30', which is not a number"),
        (["1,050,020"], True, "age holds 1,050,020, whose comma may mark thousands"),
        (["1.250,5", "2.500"], True, "age holds 1.250,5 and 2.500, whose point may mark thousands"),
        (["inf"], False, "age holds 'inf', which is not a number"),
        (["1,234", "980"], False, "age holds 1,234, whose comma may mark thousands or decimals"),
    ],
)
def test_what_is_no_number_or_ambiguous_is_named(cells, of_people, message):
    with pytest.raises(DataError, match=f"table.tsv: {message}"):
        checked_numbers(Path("table.tsv"), column(cells), of_people=of_people)


@pytest.mark.parametrize(("cells", "expected"), [(["1,234", "2"], [1.234, 2]), (["1,234", "980,5"], [1.234, 980.5])])
def test_the_rest_of_a_column_can_show_that_a_comma_is_decimal(cells, expected):
    assert checked_numbers(Path("table.tsv"), column(cells)).tolist() == expected
