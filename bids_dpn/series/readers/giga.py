"""giga_connectome's series, whose sidecar counts the dropped volumes and whose columns are numbered from 0."""

from pathlib import Path
from typing import Any

import numpy as np

from bids_dpn.errors import DataError
from bids_dpn.io.images import read_volume
from bids_dpn.io.names import Name
from bids_dpn.series.readers.layout import Layout

UNSTEADY = "NumberOfVolumesDiscardedByNonsteadyStatesDetector"
SCRUBBED = "NumberOfVolumesDiscardedByMotionScrubbing"


def layout(rows: int, sidecar: dict[str, Any]) -> Layout | None:
    """Return the layout that the sidecar gives, or None if it counts no dropped volumes."""
    if UNSTEADY not in sidecar and SCRUBBED not in sidecar:
        return None
    present = np.arange(-int(sidecar.get(UNSTEADY, 0)), rows) >= 0
    return Layout(~present, present, int(sidecar.get(SCRUBBED, 0)))


def numbered_columns(name: Name, root: Path, atlas: str, header: list[str]) -> tuple[str, ...]:
    """Identify columns that are numbered from 0: by label, or as '@n' for the atlas's nth region.

    They are numbered after dropping the labels that were lost from the participant's own copy of the atlas.
    """
    copies = sorted(root.glob(f"atlases/{name.participant}/**/*-{atlas}_*dseg.nii*"))
    if not copies:
        return tuple(f"@{column}" for column in header)
    labels = np.setdiff1d(read_volume(copies[0]).data.round().astype(int), [0])
    if len(labels) != len(header):
        raise DataError(
            f"{name.path} has {len(header)} numbered columns, but {copies[0]} has {len(labels)} regions. "
            "Extract the run again."
        )
    return tuple(str(labels[int(column)]) for column in header)
