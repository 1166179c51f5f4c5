"""giga_connectome's series, whose sidecar counts the dropped volumes and whose columns are numbered from 0."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bids_dpn.errors import DataError
from bids_dpn.io.images import read_volume
from bids_dpn.io.names import Name
from bids_dpn.series.readers.layout import Layout, generated_by, volume_count

UNSTEADY = "NumberOfVolumesDiscardedByNonsteadyStatesDetector"
SCRUBBED = "NumberOfVolumesDiscardedByMotionScrubbing"


def layout(name: Name, root: Path, rows: int, sidecar: dict[str, Any]) -> Layout | None:
    """Return the layout that the sidecar gives, or None for another app's series.

    Non-steady-state and scrubbed volumes are dropped in every version, but counted only from 0.6 on.
    """
    if UNSTEADY not in sidecar and SCRUBBED not in sidecar:
        return replace(Layout.whole(rows), uncertain=True) if generated_by(root, "gigaconnectome") else None
    unsteady, scrubbed = (volume_count(name.path, key, sidecar.get(key, 0)) for key in (UNSTEADY, SCRUBBED))
    return replace(Layout.whole(rows), unplaced=scrubbed).after_cut(unsteady)


def numbered_columns(name: Name, root: Path, atlas: str, header: list[str]) -> tuple[str, ...]:
    """Identify columns that are numbered from 0: by label, or as '@n' for the atlas's nth region.

    They are numbered after dropping the labels that were lost from the participant's own copy of the atlas.
    """
    images = sorted(root.glob(f"atlases/{name.participant}/**/*-{atlas}_*dseg.nii*"))
    copies = [path for path in images if Name.of(path)["session"] in ("", name["session"])]
    if not copies:
        return tuple(f"@{column}" for column in header)
    labels = np.setdiff1d(read_volume(copies[0]).data.round().astype(int), [0])
    if len(labels) != len(header):
        raise DataError(
            f"{name.path} has {len(header)} numbered columns, but {copies[0]} has {len(labels)} regions. "
            "Extract the run again."
        )
    return tuple(str(labels[int(column)]) for column in header)
