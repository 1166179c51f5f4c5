"""A run's events table."""

from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.io.numbers import to_numbers
from bids_dpn.io.tables import read_table

COLUMNS = ["onset", "duration", "trial_type"]


def read_events(path: Path) -> pd.DataFrame:
    """Return onset, duration and trial_type, in order of time."""
    table = read_table(path, ["onset"]).rename_axis("onset").reset_index().reindex(columns=COLUMNS)
    events = pd.DataFrame({name: to_numbers(table[name]) for name in ("onset", "duration")}).replace(np.inf, np.nan)
    events["duration"] = events["duration"].fillna(0)
    events["trial_type"] = table["trial_type"].astype(object).fillna("event")
    return events.dropna().sort_values(["onset", "trial_type"], ignore_index=True)
