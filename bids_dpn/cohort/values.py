"""Reading a column's text as levels or as numbers."""

import logging
import unicodedata

import numpy as np
import pandas as pd

from bids_dpn.cohort.phenotypes import Column
from bids_dpn.errors import DataError, UsageError, listing, suggestion
from bids_dpn.io.numbers import checked_numbers, to_numbers
from bids_dpn.io.tables import plain_value

log = logging.getLogger(__name__)

SEX_COLUMNS = ("sex", "gender")
PLAIN_NUMBER = r"[-+]?[\d.]+([eE][-+]?\d+)?"
SEXES = {"m": "M", "male": "M", "f": "F", "female": "F"}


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
    counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    spelling: dict[str, str] = {}
    for level in counts.index:
        spelling.setdefault(_key(level), level)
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


def is_numeric(column: Column) -> bool:
    """Tell whether most of a column is numbers that the sidecar does not call levels."""
    count = np.isfinite(to_numbers(column.values, of_people=True)).sum()
    return not column.levels and bool(count > column.values.count() / 2)


def are_plain_numbers(column: Column) -> bool:
    """Tell whether no value is a range, a bound or text."""
    return bool(column.values.dropna().astype(str).str.replace(",", ".").str.fullmatch(PLAIN_NUMBER).all())


def numbers(column: Column) -> pd.Series:
    """Return a column's numbers, and say how any that are not written plainly were read."""
    values = checked_numbers(column.path, column.values.rename(column.name), of_people=True)
    cells = column.values.dropna().astype(str)
    unusual = cells[~cells.str.fullmatch(PLAIN_NUMBER)]
    if len(unusual):
        example = f"{unusual.iloc[0]} as {values[unusual.index[0]]:g}"
        log.info("Reading %d values of %s as numbers, such as %s.", len(unusual), column.name, example)
    return values


def matched(column: Column, *wanted: str) -> pd.Series:
    """Return the levels, with those that mean one of `wanted` spelled as it is."""
    spelling = {_key(_level_of(column, level)): level for level in wanted}
    return levels(column).map(lambda level: spelling.get(_key(level), level), na_action="ignore").astype(object)
