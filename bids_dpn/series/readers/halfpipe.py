"""HALFpipe's series, which have no header. Its sidecar counts the dummy volumes, and fMRIPrep's table has the rest."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.errors import DataError
from bids_dpn.io.dataset import named
from bids_dpn.io.files import read_numbers
from bids_dpn.io.names import Name
from bids_dpn.io.sidecars import preprocessed_folders
from bids_dpn.series.bold import CONFOUNDS_ENDINGS
from bids_dpn.series.confounds import FD
from bids_dpn.series.readers.layout import Layout, volume_count
from bids_dpn.series.readers.table import Table

MOTION = [FD, "rmsd", "dvars"]
SPIKE = "motion_outlier"


def wrote(name: Name) -> bool:
    """Tell by its name and folder whether a series is HALFpipe's."""
    return bool(name["feature"]) and name.folder != name.path.parent


def without_absent_labels(table: Table, sidecar: dict[str, Any]) -> Table:
    """Drop the empty columns of labels that have no voxel. There is a column for every number up to the largest."""
    has_values = np.isfinite(table.values).any(axis=0)
    coverage = sidecar.get("Coverage")
    kept = has_values.copy()
    if isinstance(coverage, list) and len(coverage) == len(table.header):
        kept |= pd.to_numeric(pd.Series(coverage), errors="coerce").to_numpy() > 0
    if not has_values.any() or table.text:
        return table
    return replace(table, header=np.array(table.header)[kept].tolist(), values=table.values[:, kept])


def confounds(name: Name, root: Path) -> pd.DataFrame:
    """Return the run's motion and spike regressors from fMRIPrep's folder beside HALFpipe's, or from a setting's table.

    The result is empty if there is neither.
    """
    for dataset in (*preprocessed_folders(root), root):
        folder = dataset / name.folder.relative_to(root)
        tables = named(sorted(folder.glob(f"{name.participant}_*")), *CONFOUNDS_ENDINGS)
        if found := [table.path for table in tables if table.scan == name.scan]:
            return read_numbers(found[0], columns=lambda column: column in MOTION or column.startswith(SPIKE))
    return pd.DataFrame()


def _scrubbed_by(sidecar: dict[str, Any]) -> list[str]:
    """List the spike regressors that were removed: by name or, in earlier versions, by pattern."""
    removed = sidecar.get("ConfoundRegressors") or sidecar.get("Setting", {}).get("ConfoundsRemoval") or []
    return [pattern for pattern in removed if pattern.startswith(SPIKE)]


def layout(name: Name, rows: int, sidecar: dict[str, Any], table: pd.DataFrame) -> Layout:
    """Return the layout of a series, given its `confounds`. A scrubbed volume keeps its row, but has no signal left."""
    found = Layout.whole(rows)
    if not sidecar:
        return replace(found, uncertain=True)
    dummies = volume_count(name.path, "DummyScans", sidecar.get("DummyScans", 0))
    acquired = volume_count(name.path, "NumberOfVolumes", sidecar.get("NumberOfVolumes", rows + dummies))
    if acquired not in (rows, rows + dummies) or (len(table.columns) and len(table) not in (rows, acquired)):
        raise DataError(
            f"{name.path} has {rows} rows after {dummies} dummy volumes, which does not fit the {acquired} volumes of "
            f"its sidecar or the {len(table)} rows of its confounds. Use the files of one run of HALFpipe."
        )
    patterns = _scrubbed_by(sidecar)
    spikes = [column for column in table if any(re.fullmatch(pattern, column) for pattern in patterns)]
    if len(table):
        found = replace(found, censored=(table[spikes] > 0).any(axis=1).to_numpy()[-rows:])
    elif sidecar.get("ConfoundRegressors"):
        found = replace(found, unmarked=len(patterns))
    elif patterns:  # the share over its FD threshold is the least that was scrubbed
        found = replace(found, unmarked=round(sidecar.get("FDPerc", 0) / 100 * rows))
    return replace(found, dummies=dummies) if acquired == rows else found.after_cut(dummies)
