"""Telling a series' regions from the row numbers, times, flags and confounds that stand beside them."""

import logging
import re
from functools import cache
from pathlib import Path

import numpy as np

from bids_dpn.errors import DataError, listing
from bids_dpn.series.readers.table import Table
from bids_dpn.types import Array

log = logging.getLogger(__name__)

FEWEST_ROWS = 16  # in fewer, a signal could pass for a counter or a flag by chance
STEADY_SHARE = 0.8  # of a counter's steps, which leaves room for gaps and fresh starts
UNNAMED = re.compile(r"|Unnamed: ?\d+(\.\d+)?|\.\.\.\d+")
BOOKKEEPING = re.compile(
    r"(index|idx|level_0|row|node|volume|vol|frame|scan|sample|time|timepoint|timestamp|onset|seconds)s?"
    r"([ _.]?(index|id|no|number|point|s|sec|seconds|\(s\)))?"
    r"|(participant|subject|session|run|task)([ _.]?id)?|trial_type|condition"
    r"|(is_)?(outlier|censor|censored|scrub|scrubbed|flag|flagged|dummy|keep|tmask|sample_mask)s?",
    re.IGNORECASE,
)
# As fMRIPrep and XCP-D spell them, in any generation.
CONFOUND = re.compile(
    r"((trans|rot)_[xyz]|csf|csf_wm|white_matter|global_signal|framewise_displacement|(std_)?dvars|rmsd|tcompcor)"
    r"(_derivative1|_power2|_filtered)*"
    r"|([acetw]_comp_cor|edge_comp|cosine|aroma_motion|motion_outlier|non_steady_state_outlier|exact)_?\d+"
    r"|Rot[XYZ]|GlobalSignal|FramewiseDisplacement|(std|non-std|vx-wisestd)?DVARS"
    r"|([at]CompCor|Cosine|NonSteadyStateOutlier|AROMAAggrComp)\d+|censor_between|denoising|intercept|linear_trend"
)


def _counters(values: Array) -> Array:
    """Mark the columns that never fall (or never rise), or that move by one fixed step: no brain signal does."""
    steps = np.diff(values, axis=0)
    rises, falls = (steps > 0).any(axis=0), (steps < 0).any(axis=0)
    usual = np.median(steps, axis=0)
    steady = (np.abs(steps - usual) < 1e-6 * np.abs(usual)).mean(axis=0) >= STEADY_SHARE
    marked: Array = (rises != falls) | steady
    return marked


def _flags(values: Array) -> Array:
    """Mark the columns that take exactly two values."""
    lowest, highest = values.min(axis=0), values.max(axis=0)
    marked: Array = (lowest < highest) & ((values == lowest) | (values == highest)).all(axis=0)
    return marked


@cache
def _say_ignored(columns: tuple[str, ...]) -> None:
    log.warning("These columns of the series are not regions, and are not used: %s.", listing(columns))


def _recorded_rows(table: Table) -> Array:
    """Return the rows that hold signal. A blanked row may still have its number."""
    known = np.isfinite(table.values).sum(axis=1)
    rows: Array = table.values[known > known.max(initial=0) / 2]
    return rows


def region_columns(path: Path, table: Table) -> list[int]:
    """Return the positions of the columns that are regions. Stop at one that is neither clearly a region nor not."""
    rows = _recorded_rows(table)
    no_signal = np.zeros(len(table.header), bool)
    if len(rows) >= FEWEST_ROWS:
        no_signal = _counters(rows) | _flags(rows)
    regions, ignored = [], []
    for position, column in enumerate(table.header):
        numbered = column.isdecimal() and position > 0  # dropping it would renumber the others
        if BOOKKEEPING.fullmatch(column) or CONFOUND.fullmatch(column) or (no_signal[position] and not numbered):
            ignored.append(column or "(no name)")
        elif position in table.text:
            raise DataError(
                f"{path} cannot be read as a series: {table.text[position]} in column {position + 1} ({column}), "
                "which is not a number. Keep one header row, and under it only numbers or n/a."
            )
        elif not UNNAMED.fullmatch(column):
            regions.append(position)
        elif np.isfinite(table.values[:, position]).any():
            raise DataError(f"{path} has values but no name in column {position + 1}. Name its region, or remove it.")
    if ignored:
        _say_ignored(tuple(ignored))
    return regions


def skips_volumes(table: Table) -> bool:
    """Tell whether a first column of row numbers or times shows that rows were removed, or that runs were joined."""
    column = table.values[:, 0]
    if len(column) < FEWEST_ROWS or not np.isfinite(column).all() or not _counters(column[:, None])[0]:
        return False
    steps = np.diff(column)
    usual = np.median(steps)
    if usual <= 0:
        return False
    starts_late = 1.5 < column[0] / usual < len(column)
    return bool(starts_late or (np.abs(steps / usual - 1) > 0.5).any())
