"""Settling the target: which column it is, whether it is a number, and which of its levels are compared."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_dpn.cohort import values
from bids_dpn.cohort.covariates import is_age
from bids_dpn.cohort.phenotypes import Column, Phenotypes, no_table
from bids_dpn.cohort.target import Target
from bids_dpn.cohort.target_groups import groups_target
from bids_dpn.cohort.target_number import Number
from bids_dpn.errors import DataError, UsageError, listing
from bids_dpn.io.tables import simplified
from bids_dpn.options import groups

MOST_GROUPS = 10  # a numeric column with no more values than this may be codes
GROUP_LIKE = re.compile(r"group|diagnos|^dx$|^cohort$")
CONTROL_LIKE = re.compile(
    r"(healthy|normal|neurotypical|typical)?(control|ctrl|ctl|con|comparison)s?|hc|tdc?|nt|nc|cn|healthy|normal|(neuro)?typical(lydeveloping)?|unaffected|no|none|false|0"
)


def is_control(level: str) -> bool:
    """Tell whether a level is named as controls usually are."""
    return bool(CONTROL_LIKE.fullmatch(simplified(level)))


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
    return is_control(level) or is_control(column.levels.get(level, ""))


def _shown(column: Column, among: pd.Index) -> str:
    counts = values.levels(column)[among].value_counts().sort_index()
    return f"{column.name} in {column.path} has the levels {listing(f'{level} ({n})' for level, n in counts.items())}"


def _is_number(column: Column, options: groups.Cohort, among: pd.Index) -> bool:
    """Tell whether the target is a number. Stop where it could be either a number or codes."""
    if options.target_type:
        return options.target_type == "continuous"
    if options.positive or options.negative or not values.is_numeric(column):
        return False
    levels = values.levels(column)
    if levels[among].nunique() <= 2:
        return False
    if levels.nunique() > MOST_GROUPS or is_age(column.name):
        return True
    if not values.are_plain_numbers(column):  # such as 8-10, which names a group
        return False
    raise UsageError(
        f"{_shown(column, among)}, which could be codes of groups or amounts. "
        "Say which with --target-type groups or --target-type continuous."
    )


def _all_levels(column: Column, present: list[str], among: pd.Index) -> tuple[str, ...]:
    """Return several groups, with any controls last."""
    if len(present) > MOST_GROUPS:
        raise UsageError(
            f"{_shown(column, among)}: more than {MOST_GROUPS} groups. Choose some with --include, pool them with "
            "--positive and --negative, or give --target-type continuous if they are amounts."
        )
    return tuple(sorted(present, key=lambda level: _is_control(column, level)))


def _two_sides(column: Column, options: groups.Cohort, present: list[str], among: pd.Index) -> list[list[str]]:
    """Return the positive levels and the negative ones."""
    shown = _shown(column, among)
    positive = sorted({values.level_named(column, level, "--positive") for level in options.positive})
    negative = sorted({values.level_named(column, level, "--negative") for level in options.negative})
    if both := set(positive) & set(negative):
        raise UsageError(f"--positive and --negative are both {listing(sorted(both))}. {shown}.")
    if positive and negative:
        return [positive, negative]
    if len(present) < 2:
        raise DataError(
            f"{shown} among the selected participants, so there are not two groups to compare. "
            "Check --target, --include and the table's ids."
        )
    if not positive and not negative:
        negative = [level for level in present if _is_control(column, level)]
        if len(negative) != 1:
            raise UsageError(f"{shown}. Say which are the cases with --positive.")
    others = [level for level in present if level not in positive + negative]
    if len(others) != 1 or not set(positive + negative) <= set(present):
        raise UsageError(f"{shown}. Choose with both --positive and --negative, or give neither to compare all groups.")
    return [positive or others, negative or others]


def _groups(column: Column, options: groups.Cohort, among: pd.Index) -> Target:
    present = list(column.contrast or sorted(values.levels(column)[among].dropna().unique()))
    if len(present) > 2 and not options.positive and not options.negative:
        return groups_target(column.name, _all_levels(column, present, among))
    sides = {"+".join(levels): tuple(levels) for levels in _two_sides(column, options, present, among)}
    pooled = {name: levels for name, levels in sides.items() if len(levels) > 1}
    return replace(groups_target(column.name, tuple(sides)), pooled=pooled)


def resolve_target(tables: Phenotypes, options: groups.Cohort, among: pd.Index) -> tuple[Target, Column]:
    """Return the target and its column. What the options leave open is settled by the people `among`."""
    name = options.target or _default_column(tables, among).name
    as_number = tables.column(name, "--target", numeric=True)
    if not _is_number(as_number, options, among):
        column = tables.column(name, "--target")
        return _groups(column, options, among), column
    if not values.is_numeric(replace(as_number, levels={})):
        raise UsageError(f"{_shown(as_number, among)}, which are not numbers. Leave out --target-type continuous.")
    return Number.named(as_number.name), as_number


def read_labels(column: Column, target: Target) -> pd.DataFrame:
    """Return everyone's `label` and `group`. A level that the target does not compare has a group, and no label."""
    if target.is_number:
        return pd.DataFrame({"label": values.numbers(column), "group": np.nan}).astype({"group": object})
    side_of = {own: level for level in target.levels for own in target.pooled.get(level, (level,))}
    own_levels = values.matched(column, *side_of)
    group = own_levels.map(side_of).astype(object).fillna(own_levels)
    labels = {level: label for label, level in enumerate(reversed(target.levels))}
    return pd.DataFrame({"label": group.map(labels).astype("f8"), "group": group})
