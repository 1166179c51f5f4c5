"""A run's events table."""

from pathlib import Path

import pandas as pd

from bids_dpn.errors import DataError
from bids_dpn.io.files import unescaped
from bids_dpn.io.numbers import checked_numbers
from bids_dpn.io.tables import read_table, simplified

COLUMNS = ["onset", "duration", "trial_type"]
STIMULUS = "stim_file"


def read_events(path: Path) -> pd.DataFrame:
    """Return onset, duration, trial_type and stim_file, in order of time. A row without an onset is no event."""
    table = read_table(path, ["onset"])
    by_plain_name = {simplified(name): name for name in ("duration", "trial_type", STIMULUS)}
    table = table.rename(columns=lambda name: by_plain_name.get(simplified(name), name))
    if repeated := {*table.columns[table.columns.duplicated()]} & {*by_plain_name.values()}:
        raise DataError(f"{path} has two columns named {repeated.pop()}. Keep one.")
    table = table.filter(by_plain_name.values()).rename_axis("onset").reset_index()
    table = table.reindex(columns=[*COLUMNS, STIMULUS])
    events = pd.DataFrame(
        {
            "onset": checked_numbers(path, table["onset"]),
            "duration": checked_numbers(path, table["duration"]).fillna(0),
            "trial_type": unescaped(table["trial_type"].astype(object).fillna("event")),
            STIMULUS: table[STIMULUS].astype(object).fillna(""),
        }
    )
    return events.sort_values(["onset", "trial_type"], ignore_index=True)
