"""Finding and reading region series: ours, XCP-D's, giga_connectome's and ABIDE's .1D files."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.errors import DataError, listing
from bids_dpn.formats import SERIES
from bids_dpn.io.dataset import first_repetition_time, func_folders, inherited, named
from bids_dpn.io.files import read_numbers, read_stored, reading
from bids_dpn.io.images import read_volume
from bids_dpn.io.limits import check_limit
from bids_dpn.io.names import Filters, Name
from bids_dpn.series.cleaning import repair
from bids_dpn.series.confounds import FD
from bids_dpn.stats.linear import zscore
from bids_dpn.types import Array

ABIDE_NAME = re.compile(r"(?P<site>[A-Za-z]+)\w*?_(?P<subject>\d+)_rois_(?P<atlas>[a-zA-Z0-9]+)\.1D")
ABIDE_PIPELINE = re.compile("ccs|cpac|dparsf|niak|(no)?filt_(no)?global")
# ABIDE I's files do not hold their repetition time, which its site descriptions give.
ABIDE_TR = {
    **dict.fromkeys(["Caltech", "CMU", "NYU", "SDSU", "Stanford", "Trinity", "UM", "USM", "Yale"], 2.0),
    **{"KKI": 2.5, "Leuven": 1.667, "MaxMun": 3.0, "OHSU": 2.5, "Olin": 1.5, "Pitt": 1.5, "SBL": 2.2, "UCLA": 3.0},
}
MIN_VOLUMES = 16


@dataclass(frozen=True)
class Series:
    """One run, z-scored, with NaN for a missing region. `record` uses the keys of our sidecars."""

    values: Array
    columns: tuple[str, ...]
    record: dict[str, Any] = field(default_factory=dict)


def atlas_of(name: Name) -> str:
    """Return the atlas that a series' name gives."""
    return str(name["atlas"] or name["segmentation"] or "unnamed")


def _abide_names(root: Path) -> list[Name]:
    """Name ABIDE's files as runs. Its download puts them under Outputs/pipeline/strategy/rois_atlas."""
    names = []
    for path in sorted(path for depth in range(5) for path in root.glob("*/" * depth + "*_rois_*.1D")):
        if match := ABIDE_NAME.fullmatch(path.name):
            pipeline = "".join(
                part.replace("_", "") for part in path.relative_to(root).parts if ABIDE_PIPELINE.fullmatch(part)
            )
            names.append(
                Name(path, {"subject": match["subject"], "task": "rest", "atlas": match["atlas"], "desc": pipeline})
            )
    return names


def _own_series(files: list[Path]) -> list[Name]:
    """List a folder's series, without XCP-D's concatenations of the runs that are there too."""
    names = [
        name for name in named(files, "_timeseries.tsv") if name["desc"] != "confounds" and name["stat"] in ("", "mean")
    ]
    parts = [name.entities for name in names if name["run"] != "" or name["direction"]]
    joined = [{key: value for key, value in part.items() if key not in ("run", "direction")} for part in parts]
    return [name for name in names if name.entities not in joined]


def find_series(root: Path, filters: Filters) -> list[Name]:
    """List every version of the series that pass the filters."""
    names = [name for files in func_folders(root, filters) for name in _own_series(files)]
    return [name for name in names or _abide_names(root) if name.passes(filters)]


def _columns(name: Name, root: Path, header: list[str]) -> tuple[str, ...]:
    """Identify each column's region: by name, by label, or as '@n' for the atlas's nth region.

    giga_connectome numbers its columns from 0 after dropping labels lost from a participant's own copy of the atlas.
    """
    header = [column.strip().removeprefix("#").strip() for column in header]
    if (pd.to_numeric(header, errors="coerce") % 1 > 0).sum() > len(header) / 2:
        raise DataError(f"{name.path} has no header row. Add one that names each region.")
    if repeated := [column for column, count in Counter(header).items() if count > 1]:
        raise DataError(f"{name.path} has more than one column for {listing(repeated)}. Give each region one.")
    if set(header) != {str(n) for n in range(len(header))}:
        return tuple(column.removesuffix(".0") if re.fullmatch(r"\d+\.0", column) else column for column in header)
    own = sorted(root.glob(f"atlases/sub-{name['subject']}/**/*-{atlas_of(name)}_*dseg.nii*"))
    if not own:
        return tuple(f"@{column}" for column in header)
    labels = np.setdiff1d(read_volume(own[0]).data.round().astype(int), [0])
    if len(labels) != len(header):
        raise DataError(
            f"{name.path} has {len(header)} numbered columns, but {own[0]} has {len(labels)} regions. "
            "Extract the run again."
        )
    return tuple(str(labels[int(column)]) for column in header)


def _beside(name: Name, ending: str) -> Path | None:
    pattern = f"sub-{name['subject']}_*{ending}"
    return name.companion(Name.of(path) for path in sorted(name.path.parent.glob(pattern)))


def _flagged(name: Name, rows: int, record: dict[str, Any]) -> tuple[Array, Array] | None:
    """Return, for each acquired volume, whether it was censored and whether it has a row; None if nothing says."""
    if "RepairedVolumes" in record:
        return np.isin(np.arange(rows), record["RepairedVolumes"]), np.ones(rows, bool)
    if path := _beside(name, "outliers.tsv"):
        censored = (read_numbers(path) > 0).any(axis=1).to_numpy()
        if rows not in (len(censored), (~censored).sum()):
            raise DataError(
                f"{name.path} has {rows} rows, but {path.name} lists {len(censored)} volumes and censors "
                f"{censored.sum()}. Use the files of one run."
            )
        return censored, ~censored | (rows == len(censored))
    if "NumberOfVolumesDiscardedByNonsteadyStatesDetector" in record:
        kept = np.arange(-int(record["NumberOfVolumesDiscardedByNonsteadyStatesDetector"]), rows) >= 0
        return ~kept, kept
    return None


def _motion(name: Name, volumes: int) -> dict[str, Any]:
    """Return the means of a run's motion table and, if it has a row for each volume, its trace."""
    if not (path := _beside(name, "motion.tsv")):
        return {}
    keys = {FD: "MeanFramewiseDisplacement", "rmsd": "MeanRMSD", "dvars": "MeanDVARS"}
    table = read_numbers(path, columns=keys.__contains__)
    trace = {FD: table[FD].to_numpy()} if FD in table and len(table) == volumes else {}
    return trace | {keys[column]: mean for column, mean in table.mean().dropna().items()}


def read_series(name: Name, root: Path) -> Series:
    """Read a series. Volumes that another app dropped or blanked are put back in place, by interpolation."""
    separator = r"\s+" if name.path.suffix == ".1D" else "\t"
    with reading(name.path, "a table of numbers"), name.path.open(encoding="utf-8-sig") as file:
        header = re.split(separator, file.readline(1 << 20).strip().removeprefix("# "))
    check_limit(name.path, len(header), "regions")
    values = read_numbers(name.path, separator).to_numpy()[:, : len(header)]
    sidecars = inherited(name, (root,), "_timeseries.json")
    record = {key: value for path in reversed(sidecars) for key, value in read_stored(path, SERIES).items()}
    if record.get("NumberOfVolumes", len(values)) != len(values) and "InputKey" in record:
        raise DataError(
            f"{name.path} has {len(values)} rows, but was written with {record['NumberOfVolumes']}. "
            "Delete it and extract the run again."
        )
    with reading(name.path, "a series with its sidecar"):
        flagged = _flagged(name, len(values), record)
        scrubbed = (
            0 if _beside(name, "outliers.tsv") else int(record.get("NumberOfVolumesDiscardedByMotionScrubbing", 0))
        )
    censored, present = flagged or (np.zeros(len(values), bool), np.ones(len(values), bool))
    whole = np.full((len(present), values.shape[1]), np.nan)
    whole[present] = values
    blank: Any = ~np.isfinite(whole).any(1)
    if (~blank).sum() < MIN_VOLUMES or values.shape[1] < 2:
        raise DataError(
            f"{name.path} has {(~blank).sum()} usable rows of {values.shape[1]} tab-separated columns; "
            f"at least {MIN_VOLUMES} rows of 2 are needed. Leave the run out."
        )
    usable = np.isfinite(whole[~blank]).all(0)
    whole = zscore(repair(np.where(usable, whole, 0), blank))
    tr = first_repetition_time(sidecars) or first_repetition_time(
        sorted(name.path.parent.glob(f"{name.source}_space-*_bold.json")) + inherited(name, (root,), "_bold.json")
    )
    record = (
        _motion(name, len(whole))
        | record
        | {"RepetitionTime": tr, "NumberOfVolumes": len(whole), "TimingLost": scrubbed > 0}
    )
    if flagged or blank.any():
        record["RepairedShare"] = ((censored | blank).sum() + scrubbed) / (len(whole) + scrubbed)
    if match := ABIDE_NAME.fullmatch(name.path.name):
        record["SiteRepetitionTime"] = ABIDE_TR.get(match["site"])
    return Series(whole.astype("f4"), _columns(name, root, header), record)
