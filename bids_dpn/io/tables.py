"""Reading a table as people save it: TSV, CSV or xlsx, with titles, blank rows and stray spaces."""

import csv
import io
import logging
import re
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from bids_dpn.errors import DataError, listing
from bids_dpn.io.files import reading
from bids_dpn.io.limits import check_limit

log = logging.getLogger(__name__)

MISSING = {"", *"n/a na n.a. nan null #n/a <na> . - -- \u2013 \u2014 ? -999 -999.0 -9999 -9999.0".split()}
HEADER_WITHIN = 50
NOTE_MARKS = ("#", "```")  # a line that begins with one is no row


class NoHeaderError(DataError):
    """No row of a table names its key column."""


def narrow(text: str) -> str:
    """Replace full-width and other compatibility characters by plain ones, for text that is compared or is a number."""
    return unicodedata.normalize("NFKC", text)


def simplified(name: str) -> str:
    """Reduce a column's name to what identifies it: no case, width, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", narrow(name).casefold())


def plain_value(text: str) -> str:
    """Spell a whole number one way, however a spreadsheet stored it: 1.0 and 1,00 are 1."""
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text.strip())


def tidy(cell: object) -> str:
    """Give text one spelling: composed accents, single spaces and nothing invisible."""
    return " ".join(re.sub("[\ufeff\u200b\x1a]", "", unicodedata.normalize("NFC", str(cell))).split())


def read_text(path: Path) -> str:
    """Decode a file by its byte-order mark, else as UTF-8 if it is that, else as Windows saves it."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def _readings(path: Path) -> Iterator[Iterator[Sequence[object]]]:
    """Yield the rows of each way to read the file: each sheet of a workbook, or each separator of a text."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        with zipfile.ZipFile(path) as archive:
            check_limit(path, sum(member.file_size for member in archive.infolist()), "bytes")
        for sheet in pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False).values():
            yield iter(sheet.to_numpy().tolist())
        return
    text = read_text(path)
    for separator in "\t,;| ":
        yield csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def _holds_rows(cell: str, columns: int) -> bool:
    """Tell whether a cell has swallowed whole rows: it has a line break, and a row's worth of separators."""
    separators = sum(cell.count(separator) for separator in "\t,;")
    return "\n" in cell and separators >= max(2, columns - 1)


def _body(path: Path, header: list[str], rows: Iterator[Sequence[object]], first_line: int) -> Iterator[list[str]]:
    named_columns = max(position for position, name in enumerate(header, 1) if name)
    for line, raw in enumerate(rows, first_line):
        if any(_holds_rows(str(cell), len(header)) for cell in raw):
            raise DataError(
                f'{path}, row {line}: a quotation mark (") is not closed, and swallows the rows below. Remove it.'
            )
        row = [tidy(cell) for cell in raw]
        if any(row[len(header) :]):
            raise DataError(
                f"{path}, row {line}: {len(row)} values stand under {len(header)} column names. "
                "Remove or quote the extra separator."
            )
        if any(row[1:]) and len(row) < named_columns:
            raise DataError(
                f"{path}, row {line}: only {len(row)} values stand under {len(header)} column names. "
                "Write n/a for those that are missing."
            )
        if any(row) and row != header and not (row[0].startswith(NOTE_MARKS) and not any(row[1:])):
            yield (row + [""] * len(header))[: len(header)]


def _plain_names(header: list[str]) -> list[str]:
    """Simplify a header's names. The Healthy Brain Network writes its form's name before each, as Form,Column."""
    names = []
    for name in header:
        if name.count(",") == 1 and len(header) > 1:
            name = name.partition(",")[2]
        names.append(simplified(name))
    return names


def read_table(path: Path, keys: Sequence[str]) -> pd.DataFrame:
    """Read a table of text, indexed by the first of `keys` that it has; missing values are NaN.

    The header is the first row that names a key, which also settles the separator.
    """
    wanted = [simplified(key) for key in keys]
    with reading(path, "a table", "Save it as TSV, CSV or xlsx."):
        check_limit(path, path.stat().st_size, "bytes")
        for rows in _readings(path):
            for line, raw in zip(range(1, HEADER_WITHIN), rows, strict=False):
                header = [tidy(cell) for cell in raw]
                plain = _plain_names(header)
                key = next((plain.index(name) for name in wanted if name in plain), None)
                if key is not None and (line == 1 or sum(map(bool, header)) > 1):
                    return _frame(path, header, list(_body(path, header, rows, line + 1)), key)
    raise NoHeaderError(f"{path} has no header row with a column named {listing(keys, 6)}. Name that column {keys[0]}.")


def _frame(path: Path, header: list[str], rows: list[list[str]], key: int) -> pd.DataFrame:
    table = pd.DataFrame(
        [[None if narrow(cell).casefold() in MISSING else cell for cell in row] for row in rows],
        columns=range(len(header)),
        dtype=object,
    )
    if unnamed := int(table[key].isna().sum()):
        log.warning("%s: %d rows have no %s and are not used.", path, unnamed, header[key])
    table = table.dropna(subset=key).set_index(key)
    return table[[i for i in table if header[i]]].rename(columns=dict(enumerate(header))).rename_axis(header[key])
