"""The table of a series, as a program wrote it or a spreadsheet saved it again."""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_dpn.errors import DataError
from bids_dpn.io.files import reading
from bids_dpn.io.limits import check_limit
from bids_dpn.io.tables import read_text
from bids_dpn.types import Array

MISSING = {"", "n/a", "na", "#n/a", "<na>", "null"}  # not a dash, which a row of units may hold
FLAGS = {"true": 1.0, "false": 0.0}
FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
VALUE = re.compile(r"-?\d+\.\d+([eE][-+]?\d+)?|nan|n/a", re.IGNORECASE)
REMEDY = "Save it as text, with a header row and a tab between columns."


@dataclass(frozen=True)
class Table:
    """A header, and `values` of (rows, columns), which are NaN where a cell is no number.

    `text` describes, by column, the first cell that is neither a number nor a missing value. `empty_lines` are the
    lines, among the rows, that have nothing but separators.
    """

    header: list[str]
    values: Array
    text: dict[int, str]
    empty_lines: list[int]


def without_hash(column: str) -> str:
    """Remove the hash of its settings, which XCP-D can add to every column's name."""
    return re.sub(r"_hash-[a-zA-Z0-9+]+$", "", column)


def _rows(path: Path, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the cells of each line that is not blank. The header settles the separator."""
    separator = ""
    for number, line in enumerate(lines, 1):
        if not line.strip(" \x1a"):
            continue
        if path.suffix == ".1D":
            separator = separator or ("," if "," in line else " ")
            yield number, line.removeprefix("# ").split("," if separator == "," else None)
            continue
        separator = separator or next((mark for mark in "\t;,|" if mark in line), " ")
        yield number, next(csv.reader([line], delimiter=separator, skipinitialspace=True))


class _Cells:
    """Turns rows of cells into numbers, and notes what is odd about them."""

    def __init__(self) -> None:
        self.text: dict[int, str] = {}
        self.with_comma = ""
        self.with_point = False

    def numbers(self, line: int, cells: list[str]) -> Array:
        """Return one row's numbers."""
        self.with_point = self.with_point or "." in "".join(cells)
        try:
            return np.array(cells, "f8")
        except ValueError:
            return np.array([self._number(line, column, cell) for column, cell in enumerate(cells)])

    def _number(self, line: int, column: int, cell: str) -> float:
        try:
            number = float(cell.replace(",", ".").replace("\u2212", "-"))
        except ValueError:
            word = cell.strip().casefold()
            if word not in MISSING and word not in FLAGS:
                self.text.setdefault(column, f"line {line} holds {cell[:40]!r}")
            return FLAGS.get(word, np.nan)
        if "," in cell:
            self.with_comma = self.with_comma or f"line {line} holds {cell!r}"
        return number


def _header(path: Path, cells: list[str]) -> list[str]:
    check_limit(path, len(cells), "regions")
    header = [without_hash(cell.strip().removeprefix("#").strip()) for cell in cells]
    if path.suffix == ".1D":
        header = [column.removeprefix("Mean_") for column in header]  # as 3dROIstats names a label
    if sum(bool(FRACTION.fullmatch(column)) for column in header) > len(header) / 2:
        raise DataError(f"{path} has no header row. Add one that names each region.")
    if sum(map(bool, header)) < 2:
        raise DataError(
            f"{path} cannot be read as a series: its first line does not name two or more regions. "
            "Remove any title or empty row above the header."
        )
    return header


def _check_width(path: Path, line: int, cells: list[str], header: list[str]) -> None:
    if any(header[len(cells) :]) or any(cell.strip() for cell in cells[len(header) :]):
        raise DataError(
            f"{path} cannot be read as a series: line {line} has {len(cells)} values under {len(header)} column names. "
            "Give every column a name and every row a value or n/a, and remove any title or note."
        )


def _plain_table(path: Path, header: list[str], body: list[str]) -> Table | None:
    """Read the lines under a header at once, if each is a number for every column, with tabs between."""
    if not any(body):
        return None
    try:
        values = np.loadtxt(body, delimiter="\t", comments=None, ndmin=2)
    except ValueError:
        return None
    check_limit(path, len(values), "volumes")
    return Table(header, values, {}, []) if values.shape[1] == len(header) else None


def _table_by_cell(path: Path, header: list[str], lines: Iterator[tuple[int, list[str]]]) -> Table:
    """Read the rows under a header, whatever they hold."""
    reader = _Cells()
    rows: list[Array] = []
    empty_lines: dict[int, int] = {}  # by row
    for line, cells in lines:
        if not rows and len(cells) == len(header) + 1 and cells[0].isdecimal() and cells[-1].strip():
            header.insert(0, "")  # R writes no heading over its row numbers
        if any(cell.strip() for cell in cells):
            _check_width(path, line, cells, header)
        else:
            empty_lines[len(rows)] = line
        rows.append(reader.numbers(line, (cells + [""] * len(header))[: len(header)]))
        check_limit(path, len(rows), "volumes")
    while len(rows) - 1 in empty_lines:
        rows.pop()
        del empty_lines[len(rows)]
    if reader.with_comma and reader.with_point:
        raise DataError(
            f"{path}: {reader.with_comma}, whose comma may mark thousands or decimals. Write numbers with a point only."
        )
    return Table(header, np.reshape(rows, (len(rows), len(header))), reader.text, list(empty_lines.values()))


def read_series_table(path: Path, *, needs_header: bool = True) -> Table:
    """Read a series' table. A decimal comma is a point, and empty rows at the end are no volumes.

    Where a header is not needed, and there is none, the columns are numbered from 1.
    """
    with reading(path, "a table of numbers", REMEDY):
        check_limit(path, path.stat().st_size, "bytes")
        lines = read_text(path).splitlines()
        rows = _rows(path, lines)
        header_line, cells = next(rows, (0, []))
        if not needs_header and all(map(VALUE.fullmatch, cells)):
            rows = itertools.chain([(header_line, cells)], rows)
            header_line, cells = header_line - 1, [str(label) for label in range(1, len(cells) + 1)]
        header = _header(path, cells)
        table = _plain_table(path, header, lines[header_line:]) or _table_by_cell(path, header, rows)
    table.values[np.isinf(table.values)] = np.nan
    return table
