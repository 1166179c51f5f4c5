"""Deciding whether a row is the same moment in everyone's runs."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.errors import AppError
from bids_dpn.io.dataset import inherited
from bids_dpn.io.names import Name
from bids_dpn.series.events import COLUMNS, read_events

SAME_TIME = 1.0  # seconds


@dataclass(frozen=True)
class Alignment:
    """`labels` names what each run shows, by source. `why_not` says why no runs are time-locked, or is ''.

    `event_files` has each run's events table, where it has one.
    """

    labels: dict[str, str]
    why_not: str
    event_files: dict[str, Path]

    def stimuli(self, sources: Iterable[str]) -> pd.DataFrame:
        """Return the events of the first of these runs with each label, with that label as `run`."""
        first: dict[str, str] = {}
        for source in sources:
            first.setdefault(self.labels[source], source)
        parts = []
        for label, source in sorted(first.items()):
            if source in self.event_files:
                with suppress(AppError):
                    parts.append(read_events(self.event_files[source]).assign(run=label))
        return pd.concat(parts) if parts else pd.DataFrame(columns=[*COLUMNS, "run"])


def _same(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    if first["trial_type"].tolist() != second["trial_type"].tolist():
        return False
    return np.allclose(first["onset"], second["onset"], rtol=0, atol=SAME_TIME)


def _why_not(names: Sequence[Name], files: dict[str, Path]) -> str:
    if "rest" in names[0]["task"].casefold():
        return "the task is rest"
    tables = [(files[name.source], name["run"]) for name in names if name.source in files]
    first: dict[object, pd.DataFrame] = {}
    for path, run in dict.fromkeys(tables):
        try:
            events = read_events(path)
        except AppError:
            return f"{path.name} cannot be read"
        if not _same(first.setdefault(run, events), events):
            return "the events tables differ between participants"
    return ""


def align(names: Sequence[Name], roots: tuple[Path, ...], time_locked: str | None) -> Alignment:
    """Decide from the task's name and its events tables, unless --time-locked decides."""
    labels = {name.source: str(name["run"]) for name in names}
    files = {name.source: path for name in names for path in inherited(name, roots, "_events.tsv")[:1]}
    if time_locked == "yes":
        return Alignment(labels, "", files)
    if time_locked == "no":
        return Alignment(labels, "--time-locked no was given", files)
    return Alignment(labels, _why_not(names, files), files)
