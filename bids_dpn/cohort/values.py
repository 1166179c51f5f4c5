"""Reading a column's text as levels or as numbers."""

import logging
import re
import unicodedata

import numpy as np
import pandas as pd

from bids_dpn.cohort.phenotypes import Column
from bids_dpn.errors import DataError, UsageError, listing, suggestion
from bids_dpn.io.tables import check_commas, plain_value

log = logging.getLogger(__name__)

SEX_COLUMNS = ("sex", "gender")
SEXES = {"m": "M", "male": "M", "f": "F", "female": "F"}
_NUMBER = r"\d+(?:\.\d+)?"


def _level_of(column: Column, text: str) -> str:
    """Return what identifies a level: its name if it is a numeric code, without case, and with male equal to M."""
    parts = {part.strip() for part in text.split(",")}  # some tables repeat a value for each session: F,F
    text = plain_value(parts.pop() if len(parts) == 1 else text)
    names = list(column.levels.values())
    if text.lstrip("-").isdigit() and text in column.levels and names.count(column.levels[text]) == 1:
        text = column.levels[text]
    return text


def _key(level: str) -> str:
    return unicodedata.normalize("NFKC", SEXES.get(level.casefold(), level)).casefold()


def levels(column: Column) -> pd.Series:
    """Return each participant's level, in its commonest spelling. Numeric codes take their names from the sidecar."""
    values = column.values.dropna().map(lambda text: _level_of(column, text))
    spelling = {
        _key(level): level
        for level in reversed(values.value_counts().sort_index().sort_values(ascending=False, kind="stable").index)
    }
    return values.map(lambda level: spelling[_key(level)]).astype(object).reindex(column.values.index)


def level_named(column: Column, wanted: str, flag: str) -> str:
    """Return the level that a user means, by its code or its name."""
    present = sorted(levels(column).dropna().unique())
    codes = [code for code, name in column.levels.items() if name.casefold() == wanted.casefold()]
    for text in (wanted, *codes):
        for level in present:
            if _key(level) == _key(_level_of(column, text)):
                return str(level)
    raise UsageError(
        f"{flag} {wanted} is not a value of {column.name} in {column.path}.{suggestion(wanted, present)} It has: "
        f"{listing(present)}."
    )


def sexes(column: Column) -> pd.Series:
    """Return a column of sex, with M and F spelled alike in every dataset. Codes that no sidecar names stay codes."""
    values = levels(column)
    if values.nunique() > 6:
        raise DataError(
            f"{column.path}: {column.name} holds {listing(values.dropna().unique(), 4)}. "
            "Are two columns swapped? Correct the table, or choose --covariates."
        )
    return values.map(lambda level: SEXES.get(level.casefold(), level), na_action="ignore").astype(object)


def _is_list(text: str) -> bool:
    """Tell 22,23 (two sessions' ages) from 22,5 (a decimal comma)."""
    parts = text.split(",")
    return (
        len(parts) > 2
        or "." in text
        or not parts[1].isdigit()
        or (parts[0].isdigit() and parts[1][0] != "0" and 0 <= int(parts[1]) - int(parts[0]) <= 10)
    )


def _number(text: str, *, lists: bool) -> float:
    text = text.replace("\u2212", "-").replace(" ", "").removeprefix("'")
    if match := re.fullmatch(f"({_NUMBER})[-\u2013]({_NUMBER})|>?({_NUMBER})\\+?", text):
        return float(np.mean([float(part) for part in match.groups() if part]))
    parts = [part for part in text.split(",") if part != "n/a"] if lists else [text.replace(",", ".")]
    try:
        return float(np.mean([float(part) for part in parts])) if parts else np.nan
    except ValueError:
        return np.inf


def _parsed(column: Column) -> pd.Series:
    """Return numbers, with NaN for what is missing and infinity for what is no number."""
    cells = column.values.dropna()
    commas = [text for text in cells if "," in text]
    lists = all(map(_is_list, commas))
    return cells.map(lambda text: _number(text, lists=lists)).astype("f8").reindex(column.values.index)


def is_numeric(column: Column) -> bool:
    """Tell whether most of a column is numbers that the sidecar does not call levels."""
    return not column.levels and bool(np.isfinite(_parsed(column)).sum() > column.values.count() / 2)


def numbers(column: Column) -> pd.Series:
    """Return a column's numbers. 89+ is 89, a range or a list is its mean, and a decimal comma is a point."""
    values, cells = _parsed(column), column.values.dropna()
    if len(bad := column.values[np.isinf(values)]):
        raise DataError(
            f"{column.path}: {column.name} is {bad.iloc[0]!r} for {bad.index[0]}, which is not a number ({len(bad)} "
            "such values). Are two columns swapped? Write numbers or n/a, or choose --covariates."
        )
    check_commas(column.path, cells.rename(column.name), values)
    if len(loose := cells[pd.to_numeric(cells, errors="coerce").isna()]):
        log.info(
            "Reading %d values of %s as numbers, such as %s as %g.",
            len(loose),
            column.name,
            loose.iloc[0],
            values[loose.index[0]],
        )
    return values


def matched(column: Column, *wanted: str) -> pd.Series:
    """Return the levels, with those that mean one of `wanted` spelled as it is."""
    spelling = {_key(_level_of(column, level)): level for level in wanted}
    return levels(column).map(lambda level: spelling.get(_key(level), level), na_action="ignore").astype(object)
