"""Sorting runs by their events tables, into groups that saw the same things at the same times."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.errors import AppError, listing
from bids_dpn.io.names import Name
from bids_dpn.io.sidecars import inherited
from bids_dpn.series.events import STIMULUS, read_events
from bids_dpn.types import Array

log = logging.getLogger(__name__)

SAME_TIME = 1.0  # seconds
SAME_DURATION = 0.05  # relative, beyond twice SAME_TIME: a trial may last until its response
MOST_LOST = 0.05  # share of its rows that a log may lack
MOST_GROUPS = 50  # with more, everyone has their own order, and comparing them all would only take time


@dataclass(frozen=True)
class EventGroups:
    """`group_of` numbers, by source, each run that has events. `tables` has each group's events, by that number.

    `faults` says, by source, why a run's table cannot be read.
    """

    group_of: dict[str, int]
    tables: dict[int, pd.DataFrame]
    faults: dict[str, str]


@dataclass(frozen=True)
class _Log:
    """An events table as arrays, in order of kind and then of time. An event's kind is its type and its stimulus."""

    kinds: Array
    onsets: Array
    durations: Array

    @classmethod
    def of(cls, events: pd.DataFrame) -> _Log:
        kinds = (events["trial_type"] + "\t" + events[STIMULUS]).str.casefold().to_numpy(str)
        order = np.argsort(kinds, kind="stable")
        return cls(kinds[order], events["onset"].to_numpy()[order], events["duration"].to_numpy()[order])

    def equals(self, other: _Log) -> bool:
        if not np.array_equal(self.kinds, other.kinds) or np.abs(self.onsets - other.onsets).max() > SAME_TIME:
            return False
        return np.allclose(self.durations, other.durations, rtol=SAME_DURATION, atol=2 * SAME_TIME)

    def is_part_of(self, other: _Log) -> bool:
        """Tell whether this is the `other` log, less a few rows."""
        if not 0 < len(other.onsets) - len(self.onsets) <= max(1, MOST_LOST * len(other.onsets)) < len(self.onsets):
            return False
        for kind in np.unique(self.kinds):
            ours, theirs = self.onsets[self.kinds == kind], other.onsets[other.kinds == kind]
            first_near = np.searchsorted(theirs, ours - SAME_TIME)
            if (first_near == np.searchsorted(theirs, ours + SAME_TIME, side="right")).any():
                return False
        return True


def _read_all(paths: set[Path]) -> tuple[dict[Path, pd.DataFrame], dict[Path, str]]:
    """Return the tables that list any event, and the fault of each that cannot be read."""
    tables, faults = {}, {}
    for path in sorted(paths):
        try:
            events = read_events(path)
        except AppError as error:
            faults[path] = str(error)
            continue
        if len(events):
            tables[path] = events
    return tables, faults


def _first_alike(tables: dict[Path, pd.DataFrame]) -> dict[Path, Path]:
    """Return, for each table, the one that stands for its group. Those of the commonest length come first."""
    lengths = Counter(map(len, tables.values()))
    logs: dict[Path, _Log] = {}
    alike, inexact = {}, []
    for path in sorted(tables, key=lambda path: (-lengths[len(tables[path])], -len(tables[path]))):
        ours = _Log.of(tables[path])
        candidates = list(logs.items())[:MOST_GROUPS]
        same = [first for first, theirs in candidates if ours.equals(theirs)]
        if not same:
            same = [first for first, theirs in candidates if ours.is_part_of(theirs) or theirs.is_part_of(ours)]
            if same:
                inexact.append(path.name)
        alike[path] = same[0] if same else path
        if not same:
            logs[path] = ours
    if inexact:
        log.warning(
            "These events tables differ from the others by a few rows, and count as alike: %s.", listing(inexact)
        )
    return alike


def group_by_events(names: Sequence[Name], roots: tuple[Path, ...]) -> EventGroups:
    """Read each run's events table, and group the runs whose tables agree."""
    files = {name.source: path for name in names for path in inherited(name, roots, "_events.tsv")[:1]}
    tables, faults = _read_all(set(files.values()))
    alike = _first_alike(tables)
    numbers = {first: number for number, first in enumerate(dict.fromkeys(alike.values()))}
    return EventGroups(
        group_of={source: numbers[alike[path]] for source, path in files.items() if path in tables},
        tables={number: tables[first] for first, number in numbers.items()},
        faults={source: faults[path] for source, path in files.items() if path in faults},
    )
