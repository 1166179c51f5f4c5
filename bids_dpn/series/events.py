"""A task's events tables, and whether they show that everyone saw the same thing at the same time."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.errors import AppError
from bids_dpn.io.dataset import inherited
from bids_dpn.io.names import Name
from bids_dpn.io.tables import read_table

SAME_TIME = 1.0  # seconds


def read_events(path: Path) -> pd.DataFrame:
    """Return onset, duration and trial_type, in order of time."""
    table = (
        read_table(path, ["onset"])
        .rename_axis("onset")
        .reset_index()
        .reindex(columns=["onset", "duration", "trial_type"])
    )
    times = table[["onset", "duration"]].apply(pd.to_numeric, errors="coerce").fillna({"duration": 0})
    return (
        times.assign(trial_type=table["trial_type"].astype(object).fillna("event"))
        .dropna()
        .sort_values(["onset", "trial_type"], ignore_index=True)
    )


def task_events(name: Name, roots: tuple[Path, ...]) -> pd.DataFrame:
    """Return the events that apply to a run; none if it has no readable table."""
    for path in inherited(name, roots, "_events.tsv")[:1]:
        with suppress(AppError):
            return read_events(path)
    return pd.DataFrame({"onset": [], "duration": [], "trial_type": []})


def _same(a: pd.DataFrame, b: pd.DataFrame) -> bool:
    return a["trial_type"].tolist() == b["trial_type"].tolist() and np.allclose(
        a["onset"], b["onset"], rtol=0, atol=SAME_TIME
    )


def why_not_time_locked(names: Sequence[Name], roots: tuple[Path, ...]) -> str:
    """Return '' if the runs are time-locked, and otherwise the reason."""
    if "rest" in names[0]["task"].casefold():
        return "the task is rest"
    first: dict[object, pd.DataFrame] = {}
    for path, run in dict.fromkeys(
        (path, name["run"]) for name in names for path in inherited(name, roots, "_events.tsv")[:1]
    ):
        try:
            events = read_events(path)
        except AppError:
            return f"{path.name} cannot be read"
        if not _same(first.setdefault(run, events), events):
            return "the events tables differ between participants"
    return ""
