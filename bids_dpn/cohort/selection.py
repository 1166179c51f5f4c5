"""Who is selected by --include."""

import operator
import re
from collections import defaultdict

import numpy as np
import pandas as pd

from bids_dpn.cohort import values
from bids_dpn.cohort.phenotypes import Column, Phenotypes
from bids_dpn.errors import UsageError
from bids_dpn.io.numbers import to_numbers

NOT_SELECTED = "not selected"
COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_CONDITION = re.compile(r"(.+?)(!=|<=|>=|==?|<|>)(.*)", re.DOTALL)


def _parsed(tables: Phenotypes, item: str) -> tuple[str, str, str]:
    """Return a condition's column, its sign and its value."""
    name, equals, value = item.partition("=")
    if equals and name[-1:] not in "!<>" and not value.startswith("=") and tables.find(name.strip()):
        return name.strip(), "=", value  # the column's own name may hold a < or a >
    match = _CONDITION.fullmatch(item)
    if not match:
        raise UsageError(
            f"--include {item} has no '=', '!=', '<', '<=', '>' or '>='. Write COLUMN=VALUE, such as sex=F, "
            "or a range in quotes, such as 'age<12'."
        )
    return match[1].strip(), match[2].replace("==", "="), match[3]


def _has_level(column: Column, wanted: list[str]) -> pd.Series:
    return values.levels(column).isin([values.level_named(column, value, "--include") for value in wanted])


def _in_range(column: Column, sign: str, text: str) -> pd.Series:
    limit = to_numbers(pd.Series([text.strip() or "?"])).item()
    if not np.isfinite(limit):
        raise UsageError(f"--include {column.name}{sign}{text} needs a number after {sign}, such as {sign}12.")
    if np.isinf(to_numbers(column.values, of_people=True)).any():
        raise UsageError(
            f"--include {column.name}{sign}{text} needs numbers, but {column.name} in {column.path} holds text. "
            "Choose its levels with = or !=."
        )
    return COMPARISONS[sign](values.numbers(column), limit)


def include_reasons(tables: Phenotypes, include: list[str]) -> pd.Series:
    """Return why --include leaves each participant out, or ''. A missing value meets no condition."""
    conditions = defaultdict(list)
    for name, sign, value in (_parsed(tables, item) for item in include):
        conditions[name, sign].append(value)
    reasons = pd.Series("", tables.ids, dtype=object)
    for (name, sign), wanted in conditions.items():
        column = tables.column(name, "--include", numeric=sign in COMPARISONS)
        if sign == "=":
            met = _has_level(column, wanted)
        elif sign == "!=":
            met = ~_has_level(column, wanted) & column.values.notna()
        else:
            met = pd.concat([_in_range(column, sign, text) for text in wanted], axis=1).all(axis=1)
        shown = values.levels(column)[~met].fillna("missing")
        reasons[~met] = f"{NOT_SELECTED}: left out by --include, since {name} is " + shown
    return reasons
