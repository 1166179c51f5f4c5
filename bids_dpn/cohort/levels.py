"""Settling the target: which column holds the groups, and which two of its levels are compared."""

import re

import pandas as pd

from bids_dpn.cohort import values
from bids_dpn.cohort.phenotypes import Column, Phenotypes, no_table
from bids_dpn.cohort.target import Target
from bids_dpn.errors import DataError, UsageError, listing
from bids_dpn.io.tables import simplified
from bids_dpn.options import groups

GROUP_LIKE = re.compile(r"group|diagnos|^dx$|^cohort$")
CONTROL_LIKE = re.compile(
    r"(healthy|normal|neurotypical|typical)?(control|ctrl|ctl|con|comparison)s?|hc|tdc?|nt|nc|cn|healthy|normal|(neuro)?typical(lydeveloping)?|unaffected|no|none|false|0"
)


def _group_like_names(tables: Phenotypes) -> list[str]:
    """List the columns named like a group or a diagnosis. Those of the tables that were given come alone."""
    for given in (True, False):
        if names := [name for name in tables.names(given=given) if GROUP_LIKE.search(simplified(name))]:
            return names
    return []


def _default_column(tables: Phenotypes, among: pd.Index) -> Column:
    """Return the one column that can be meant as the target."""
    if not tables.tables:
        raise no_table()
    names = _group_like_names(tables)
    columns = [tables.column(name, "--target") for name in dict.fromkeys(map(simplified, names))]
    two_valued = [column for column in columns if column.contrast or values.levels(column)[among].nunique() == 2]
    if len(two_valued) == 1:
        return two_valued[0]
    if len(names) == 1 and columns[0].values.count():
        return columns[0]
    main = tables.tables[0]
    candidates = [column.name for column in two_valued]
    if not candidates:
        candidates = [name for name, count in main.frame.nunique().items() if count == 2 or (name in names and count)]
    raise UsageError(
        f"{main.path} has no single two-valued column named like group or diagnosis. "
        f"Choose with --target; candidates: {listing(candidates)}."
    )


def _is_control(column: Column, level: str) -> bool:
    words = level, column.levels.get(level, "")
    return any(CONTROL_LIKE.fullmatch(simplified(word)) for word in words)


def _two_levels(column: Column, options: groups.Cohort, among: pd.Index) -> tuple[str, str]:
    """Return the positive and the negative level."""
    counts = values.levels(column)[among].value_counts().sort_index()
    shown = f"{column.name} in {column.path} has the levels {listing(f'{level} ({n})' for level, n in counts.items())}"
    positive = values.level_named(column, options.positive, "--positive") if options.positive else None
    negative = values.level_named(column, options.negative, "--negative") if options.negative else None
    if positive and positive == negative:
        raise UsageError(f"--positive and --negative are both {positive}. {shown}.")
    if positive and negative:
        return positive, negative
    present = list(column.contrast or counts.index)
    if len(present) < 2:
        raise DataError(
            f"{shown} among the selected participants, so there are not two groups to compare. "
            "Check --target, --include and the table's ids."
        )
    if len(present) > 2 or not {positive, negative} <= {None, *present}:
        raise UsageError(f"{shown}. Choose two with --positive and --negative.")
    if not positive and not negative:
        controls = [level for level in present if _is_control(column, level)]
        if len(controls) != 1:
            raise UsageError(f"{shown}. Say which are the cases with --positive.")
        negative = controls[0]
    (other,) = set(present) - {positive, negative}
    return positive or other, negative or other


def resolve_target(tables: Phenotypes, options: groups.Cohort, among: pd.Index) -> tuple[Target, pd.Series]:
    """Return the target and everyone's level. What the options leave open is settled by the people `among`."""
    column = tables.column(options.target, "--target") if options.target else _default_column(tables, among)
    positive, negative = _two_levels(column, options, among)
    return Target(column.name, positive, negative), values.levels(column)
