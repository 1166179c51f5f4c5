"""Parcellated CIFTI series, as Connectome Workbench writes them."""

from pathlib import Path

import numpy as np

from bids_dpn.io.cifti import is_cifti, open_cifti
from bids_dpn.io.names import Name
from bids_dpn.io.tables import tidy
from bids_dpn.options.groups import LONGEST_TR
from bids_dpn.series.readers.table import Table

UNSET_STEP = 1.0  # what Workbench writes when it is told nothing


def read_table(path: Path) -> Table:
    """Read a column for each parcel."""
    cifti = open_cifti(path, "ptseries")
    values = cifti.values().T.astype("f8")
    values[np.isinf(values)] = np.nan
    return Table(list(map(tidy, cifti.parcel_names())), values, {}, [])


def stated_repetition_time(name: Name) -> float | None:
    """Return the repetition time in a ptseries file's header, if it is credible."""
    step = open_cifti(name.path, "ptseries").step if is_cifti(name.path) else None
    return step if step and 0 < step <= LONGEST_TR and step != UNSET_STEP else None
