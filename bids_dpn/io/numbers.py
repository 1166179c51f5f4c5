"""Reading the cells of a table as numbers, however people write them. Every table's numbers are read here."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.errors import DataError
from bids_dpn.io.tables import narrow

_NUMBER = r"(\d+(?:\.\d+)?)"
_RANGE_OR_BOUND = re.compile(f"{_NUMBER}[-\u2013]{_NUMBER}|>?{_NUMBER}\\+?")  # 20-25, >89 or 89+
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_POINTS_IN_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+,\d+")  # 1.250,5
_TENTHS = re.compile(r"\d+,\d")
MOST_YEARS_BETWEEN_SESSIONS = 10


def _is_list(text: str) -> bool:
    """Tell 22,23 (two sessions' ages) from 22,5 (a decimal comma)."""
    first, second, *more = text.split(",")
    if more or "." in text or not second.isdigit():
        return True
    if not first.isdigit() or second.startswith("0"):
        return False
    return 0 <= int(second) - int(first) <= MOST_YEARS_BETWEEN_SESSIONS


def _holds_lists(cells: pd.Series) -> bool:
    """Tell whether a column's commas part several values. With none but such as 0,5 and 8,9, they are decimal."""
    commas = [text for text in cells.dropna() if "," in text]
    return all(map(_is_list, commas)) and not all(map(_TENTHS.fullmatch, commas))


def _number(text: str, *, ranges: bool, lists: bool) -> float:
    text = narrow(text).replace("\u2212", "-").replace(" ", "").removeprefix("'")
    if _POINTS_IN_THOUSANDS.fullmatch(text):
        parts = [text.replace(".", "").replace(",", ".")]
    elif ranges and (match := _RANGE_OR_BOUND.fullmatch(text)):
        parts = [part for part in match.groups() if part]
    elif lists:
        parts = [part for part in text.split(",") if part != "n/a"]
    else:
        parts = [text.replace(",", ".")]
    if not parts:
        return np.nan
    try:
        return sum(map(float, parts)) / len(parts)
    except ValueError:
        return np.inf


def to_numbers(cells: pd.Series, *, of_people: bool = False) -> pd.Series:
    """Return a column's numbers, with NaN for what is missing and infinity for what is no number.

    A decimal comma is a point. Tables `of_people` also hold 89+, which is 89, and ranges and lists, such as 20-25 and
    22,23, which are their mean.
    """
    cells = cells.astype(object)
    lists = of_people and _holds_lists(cells)
    return cells.map(lambda text: _number(text, ranges=of_people, lists=lists), na_action="ignore").astype("f8")


def _check_commas(path: Path, cells: pd.Series, values: pd.Series) -> None:
    """Refuse a column in which 1,234 could be either number."""
    commas = [text for text in cells.dropna() if "," in text]
    grouped = [text for text in commas if _POINTS_IN_THOUSANDS.fullmatch(text)]
    if grouped and (points := [text for text in cells.dropna() if "." in text and "," not in text]):
        raise DataError(
            f"{path}: {cells.name} holds {grouped[0]} and {points[0]}, whose point may mark thousands or decimals. "
            "Write numbers with a decimal point only."
        )
    if not commas or not all(map(_THOUSANDS.fullmatch, commas)):
        return
    if values.max() >= 100 or "." in "".join(commas) or any(text.count(",") > 1 for text in commas):
        raise DataError(
            f"{path}: {cells.name} holds {commas[0]}, whose comma may mark thousands or decimals. "
            "Write numbers with a point only."
        )


def checked_numbers(path: Path, cells: pd.Series, *, of_people: bool = False) -> pd.Series:
    """Return the numbers of a named column of the file `path`, or stop at a cell that is none or is ambiguous."""
    values = to_numbers(cells, of_people=of_people)
    bad = cells[np.isinf(values)]
    if len(bad) and of_people:
        raise DataError(
            f"{path}: {cells.name} is {bad.iloc[0]!r} for {bad.index[0]}, which is not a number ({len(bad)} "
            "such values). Are two columns swapped? Write numbers or n/a, or choose --covariates."
        )
    if len(bad):
        raise DataError(
            f"{path}: {cells.name} holds {bad.iloc[0]!r}, which is not a number. "
            "Write plain numbers, and times in seconds."
        )
    _check_commas(path, cells, values)
    return values
