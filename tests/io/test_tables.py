import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_dpn.errors import DataError
from bids_dpn.io.files import to_tsv
from bids_dpn.io.tables import read_table
from bids_dpn.series.events import read_events
from tests.helpers import write

ROWS = [
    ["participant_id", "group", "age", "site"],
    ["007", "autism", "9.5", "Zürich, Nord"],
    ["sub-02", "control", "n/a", "São Paulo"],
]
EXPECTED = {"007": ["autism", "9.5", "Zürich, Nord"], "sub-02": ["control", "", "São Paulo"]}


def read(path):
    return {key: row.tolist() for key, row in read_table(path, ["participant_id"]).fillna("").iterrows()}


@given(
    separator=st.sampled_from("\t,;|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    above=st.sampled_from([[], [["Our participants"], []], [["Exported", "2024", "", ""]]]),
    between=st.sampled_from([[], [[]], [["", "", "", ""]], [ROWS[0]]]),
    key=st.sampled_from(["participant_id", "Participant ID", " PARTICIPANT_ID "]),
    missing=st.sampled_from(["n/a", "", "NA", "-9999", "."]),
)
def test_a_table_reads_the_same_however_it_is_saved(
    tmp_path_factory, separator, ending, encoding, quoting, above, between, key, missing
):
    rows = [
        *above,
        [key, *ROWS[0][1:]],
        ROWS[1],
        *([[key, *row[1:]] if any(row) else row for row in between]),
        [cell.replace("n/a", missing) for cell in ROWS[2]],
    ]
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    (path := tmp_path_factory.mktemp("table") / "t.csv").write_bytes(text.getvalue().encode(encoding))
    assert read(path) == EXPECTED


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["notes"]}).to_excel(book, sheet_name="a")
        pd.DataFrame(ROWS).replace("9.5", 9.5).to_excel(
            book, sheet_name="b", startrow=2, startcol=1, header=False, index=False
        )
    assert read(tmp_path / "t.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        ("name,group\na,b", "no header row"),
        ("participant_id,age,sex\n1,9,5,F", "row 2: 4 values"),
        ("participant_id,age,sex\n1,F", "row 2: only 2 values"),
        ('participant_id,age,sex\n1,9,"F\n2,8,M\n', "not closed"),
    ],
)
def test_an_ambiguous_table_names_the_cause(text, message, tmp_path):
    with pytest.raises(DataError, match=message):
        read(write(tmp_path / "t.csv", text))


def test_a_table_over_the_limit_is_refused_by_its_size(tmp_path):
    with (tmp_path / "t.tsv").open("wb") as file:
        file.truncate(500_000_001)
    with pytest.raises(DataError, match="the limit is 500,000,000"):
        read(tmp_path / "t.tsv")


def test_written_text_is_no_formula():
    assert to_tsv(pd.DataFrame({"=a": ["=1+1", "@x\ty", "-1", None]})) == "'=a\n'=1+1\n'@x y\n-1\nn/a\n"


@pytest.mark.parametrize("text", ["≥18", "é", "µg/m²", "東京", "Ø", "½", "Ã©"])
def test_valid_utf8_is_read_as_it_is(text, tmp_path):
    assert read(write(tmp_path / "t.tsv", f"participant_id\tsite\n1\t{text}\n2\tB\n")) == {"1": [text], "2": ["B"]}


def test_events_as_a_spreadsheet_saves_them(tmp_path):
    text = "Film log\n\nOnset;DURATION;Trial Type\n60;4;cat\n;;\n12,5;20,5;dog\nn/a;1;press\n"
    events = read_events(write(tmp_path / "events.tsv", text))
    assert events[["onset", "duration", "trial_type"]].to_numpy().tolist() == [[12.5, 20.5, "dog"], [60, 4, "cat"]]
    with pytest.raises(DataError, match="'0:12', which is not a number"):
        read_events(write(tmp_path / "events.tsv", "onset,duration\n0:12,1\n"))
