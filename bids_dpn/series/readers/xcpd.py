"""XCP-D's series, whose censored volumes are listed in an outliers file."""

import numpy as np

from bids_dpn.errors import DataError
from bids_dpn.io.files import read_numbers
from bids_dpn.io.names import Name
from bids_dpn.series.readers.layout import Layout, beside

JOINED_OVER = ("run", "direction")


def without_concatenations(names: list[Name]) -> list[Name]:
    """Drop, from one folder's series, each concatenation of runs that are there too."""
    joined = []
    for name in names:
        if any(entity in name.entities for entity in JOINED_OVER):
            joined.append({key: value for key, value in name.entities.items() if key not in JOINED_OVER})
    return [name for name in names if name.entities not in joined]


def layout(name: Name, rows: int) -> Layout | None:
    """Return the layout that the run's outliers file gives, or None if it has none."""
    path = beside(name, "outliers.tsv")
    if not path:
        return None
    censored = (read_numbers(path) > 0).any(axis=1).to_numpy()
    if rows == len(censored):
        return Layout(censored, np.ones(rows, bool))
    if rows == (~censored).sum():
        return Layout(censored, ~censored)
    raise DataError(
        f"{name.path} has {rows} rows, but {path.name} lists {len(censored)} volumes and censors "
        f"{censored.sum()}. Use the files of one run."
    )
