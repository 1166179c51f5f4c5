"""XCP-D's series. Files beside them list the censored volumes, and count the dummy volumes that were cut."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.errors import AppError, DataError
from bids_dpn.io.files import read_json, read_numbers, reading
from bids_dpn.io.names import Name
from bids_dpn.series.confounds import FD
from bids_dpn.series.readers.layout import Layout, beside, generated_by, volume_count
from bids_dpn.series.readers.table import without_hash
from bids_dpn.types import Array

QUALITY_TABLES = ("_qc.tsv", "_qc.csv", "_desc-qc_bold.csv")
COUNTS = {
    "num_dummy_volumes": "dummies",
    "nVolsRemoved": "dummies",
    "num_censored_volumes": "censored",
    "nVolCensored": "censored",
    "num_retained_volumes": "retained",
}
FILTERED_FD = f"{FD}_filtered"
MOTION = (FD, FILTERED_FD, "rmsd", "dvars")


def motion(name: Name) -> pd.DataFrame:
    """Return a run's FD, and its rmsd and dvars where given. The table is empty if there is no motion file.

    Where the motion parameters were filtered, the FD is the filtered one, which decided the censoring.
    """
    path = beside(name, "_motion.tsv", ("filtered",))
    if not path:
        return pd.DataFrame()
    table = read_numbers(path, columns=lambda column: without_hash(column) in MOTION).rename(columns=without_hash)
    if FILTERED_FD in table:
        table[FD] = table.pop(FILTERED_FD)
    return table


def _censored(path: Path) -> Array:
    """Return which volumes an outliers file censors. An exact_N column only picks rows for a correlation matrix."""
    table = read_numbers(path).rename(columns=without_hash)
    for column in ("denoising", FD):
        if column in table:
            return (table[column] > 0).to_numpy()
    return (table.loc[:, ~table.columns.str.startswith("exact_")] > 0).any(axis=1).to_numpy()


def _counts_in(path: Path) -> dict[str, int]:
    """Return the numbers of dummy, censored and retained volumes that a QC table gives."""
    with reading(path, "XCP-D's QC table"):
        table = pd.read_csv(path, sep="," if path.suffix == ".csv" else "\t", nrows=1)
        row = table.rename(columns=without_hash).iloc[0].dropna()
        return {COUNTS[column]: volume_count(path, column, row[column]) for column in COUNTS if column in row}


def _counts(name: Name) -> dict[str, int]:
    """Return a run's counts of volumes, from its QC table or, in early versions, from its image's sidecar."""
    counts = {}
    sidecar = beside(name, "_bold.json", ("denoised", "residual"))
    if sidecar and sidecar.is_file() and (cut := read_json(sidecar).get("dummy vols")) is not None:
        counts["dummies"] = volume_count(sidecar, "dummy vols", cut)
    for ending in QUALITY_TABLES:
        if path := beside(name, ending, ("linc", "qc")):
            return counts | _counts_in(path)
    return counts


@lru_cache(maxsize=8)
def _some_run_was_cut(root: Path, _changed: int) -> bool:
    for pattern in ("sub-*/func/*qc*.?sv", "sub-*/ses-*/func/*qc*.?sv"):
        for path in root.glob(pattern):
            with suppress(AppError):  # a damaged table is its own run's fault
                if path.name.endswith(QUALITY_TABLES) and _counts_in(path).get("dummies"):
                    return True
    return False


def _may_be_cut(root: Path, trace: pd.DataFrame) -> bool:
    """Tell whether a run with no count of dummy volumes may have lost some.

    XCP-D computes FD before it cuts, so a trace that begins with 0 begins at the first acquired volume.
    """
    if _some_run_was_cut(root, root.stat().st_mtime_ns):
        return True
    from_first_volume = FD in trace and len(trace) > 0 and not trace[FD].iloc[0] > 0
    return not from_first_volume and generated_by(root, "xcpd")


def _by_outliers(name: Name, rows: int, path: Path) -> Layout:
    censored = _censored(path)
    if rows == len(censored):
        return Layout(censored, np.ones(rows, bool))
    if rows == (~censored).sum():
        return Layout(censored, ~censored)
    raise DataError(
        f"{name.path} has {rows} rows, but {path.name} lists {len(censored)} volumes and censors "
        f"{censored.sum()}. Use the files of one run."
    )


def _by_counts(rows: int, counts: dict[str, int], trace: pd.DataFrame) -> Layout:
    """Say how many volumes were censored, where no outliers file says which."""
    whole = Layout.whole(rows)
    censored = counts.get("censored", 0)
    if rows == len(trace) or rows - censored == counts.get("retained"):
        return replace(whole, unmarked=censored)
    if "censored" in counts:
        return replace(whole, unplaced=censored)
    return replace(whole, unplaced=max(len(trace) - rows - counts.get("dummies", 0), 0))


def layout(name: Name, root: Path, rows: int, trace: pd.DataFrame) -> Layout | None:
    """Return the layout that the files beside a series give, or None if they say nothing. `trace` is its `motion`."""
    counts = _counts(name)
    outliers = beside(name, "_outliers.tsv")
    found = _by_outliers(name, rows, outliers) if outliers else _by_counts(rows, counts, trace)
    if "dummies" in counts:
        return found.after_cut(counts["dummies"])
    if _may_be_cut(root, trace):
        return replace(found, uncertain=True)
    return found if outliers or counts or found.unplaced else None
