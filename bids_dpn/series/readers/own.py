"""Our own series, whose sidecar lists the repaired volumes."""

from typing import Any

import numpy as np

from bids_dpn.errors import DataError
from bids_dpn.io.names import Name
from bids_dpn.series.readers.layout import Layout


def wrote(sidecar: dict[str, Any]) -> bool:
    """Tell whether a sidecar is ours."""
    return "InputKey" in sidecar


def layout(name: Name, rows: int, sidecar: dict[str, Any]) -> Layout | None:
    """Return the layout of a series of ours, which has a row for every volume. Return None for any other."""
    if not wrote(sidecar):
        return None
    if sidecar["NumberOfVolumes"] != rows:
        raise DataError(
            f"{name.path} has {rows} rows, but was written with {sidecar['NumberOfVolumes']}. "
            "Delete it and extract the run again."
        )
    return Layout(
        np.isin(np.arange(rows), sidecar["RepairedVolumes"]), np.ones(rows, bool), dummies=sidecar["DummyVolumes"]
    )
