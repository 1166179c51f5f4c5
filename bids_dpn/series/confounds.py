"""Choosing nuisance regressors and volumes to repair from fMRIPrep's confounds table, of any generation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.errors import DataError, listing, suggestion
from bids_dpn.io.files import read_json, read_numbers
from bids_dpn.options.groups import Cleaning
from bids_dpn.types import Array

MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
TISSUE = ["white_matter", "csf"]
GLOBAL = ["global_signal"]
COMPONENTS = 5
FD = "framewise_displacement"


def _expanded(names: list[str]) -> list[str]:
    return [name + term for name in names for term in ("", "_derivative1", "_power2", "_derivative1_power2")]


STRATEGIES = {
    "paper": MOTION + TISSUE,
    "24p": _expanded(MOTION),
    "27p": _expanded(MOTION) + TISSUE + GLOBAL,
    "36p": _expanded(MOTION + TISSUE + GLOBAL),
    "acompcor": MOTION,  # and the components, which depend on the file
    "gsr": MOTION + TISSUE + GLOBAL,
    "gsr_only": GLOBAL,
    "none": [],
}
_OLD_NAMES = {
    "X": "trans_x",
    "Y": "trans_y",
    "Z": "trans_z",
    "CSF": "csf",
    "stdDVARS": "std_dvars",
    "non-stdDVARS": "dvars",
}


@dataclass(frozen=True)
class Confounds:
    """Regressors, motion measures and the volumes to repair, each with one row per volume.

    The first `dummies` volumes were acquired before the signal settled. They are repaired, but are not motion.
    """

    regressors: pd.DataFrame
    motion: pd.DataFrame
    repaired: Array
    dummies: int


def _modern(name: str) -> str:
    """Spell a CamelCase column of fMRIPrep before 1.2 as later versions do."""
    return _OLD_NAMES.get(name) or re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=Cor)(?=\d)", "_", name).lower()


def _column(path: Path, table: pd.DataFrame, name: str) -> pd.Series:
    """Return a column, or compute an expansion that older versions do not write. Only the first row may be n/a."""
    if name in table:
        column = table[name]
    elif name.endswith("_power2"):
        column = _column(path, table, name.removesuffix("_power2")) ** 2
    elif name.endswith("_derivative1"):
        column = _column(path, table, name.removesuffix("_derivative1")).diff()
    else:
        raise DataError(
            f"{path} has no column {name}.{suggestion(name, [*table, *STRATEGIES])} "
            f"Give --denoise the names of its columns, or a strategy: {listing(STRATEGIES)}."
        )
    if len(rows := np.flatnonzero(~np.isfinite(column[1:]))):
        raise DataError(
            f"{path}: {name} is n/a in volumes {listing(rows + 2, 5)}. "
            "Choose a --denoise that does without it, or run fMRIPrep again."
        )
    return column.bfill()


def _components(path: Path, table: pd.DataFrame) -> list[str]:
    """Return the first components of the combined white-matter and CSF mask."""
    names = sorted(
        table.filter(regex=r"^a_comp_cor_\d+$").dropna(axis=1, how="all"), key=lambda name: int(name.rpartition("_")[2])
    )
    sidecar = path.with_suffix(".json")
    if sidecar.exists() or len(names) > 6:  # before 1.4 there was no sidecar: six components, all of the combined mask
        described = read_json(sidecar)
        names = [name for name in names if described.get(name, {}).get("Mask") == "combined"]
    if not names:
        raise DataError(f"{path} has no aCompCor components of the combined mask. Choose another --denoise.")
    return names[:COMPONENTS]


def _regressor_names(path: Path, table: pd.DataFrame, words: Sequence[str], high_pass: float) -> list[str]:
    names = [name for word in words for name in STRATEGIES.get(word.lower(), [_modern(word)])]
    if "acompcor" in map(str.lower, words):
        names += _components(path, table)
        if high_pass < 1 / 128:  # fMRIPrep removed these drifts before it computed the components
            names += list(table.filter(regex=r"^cosine_?\d+$"))
    return list(dict.fromkeys(names))


def _displacement(path: Path, table: pd.DataFrame) -> pd.Series:
    """Return fMRIPrep's framewise displacement, or the same formula's (a 50 mm sphere) where it is missing."""
    if FD in table and table[FD][1:].notna().all():
        return table[FD]
    steps = pd.concat([_column(path, table, name).diff().abs() for name in MOTION], axis=1)
    return steps @ np.array([1, 1, 1, 50, 50, 50])


def read_confounds(path: Path, volumes: int, settings: Cleaning) -> Confounds:
    """Read what cleaning needs for a run of `volumes` volumes."""
    usual = set(map(str.lower, settings.denoise)) <= STRATEGIES.keys() - {"acompcor"}
    unused = re.compile("comp_?cor|motion_outlier|aroma|edge_", re.IGNORECASE)  # nine tenths of the table
    table = read_numbers(path, columns=lambda name: not (usual and unused.search(name))).rename(columns=_modern)
    if len(table) != volumes:
        raise DataError(
            f"{path} has {len(table)} rows, but its image has {volumes} volumes. "
            "Use the two files of one fMRIPrep run, untrimmed."
        )
    names = _regressor_names(path, table, settings.denoise, settings.high_pass)
    motion = table.reindex(columns=[FD, "rmsd", "dvars"]).assign(**{FD: _displacement(path, table)})
    if (settings.dummy_scans or 0) >= volumes:
        raise DataError(f"{path} has {volumes} volumes, so --dummy-scans {settings.dummy_scans} leaves none. Lower it.")
    if settings.dummy_scans is None:
        unsteady = (table.filter(regex="^non_steady_state") > 0).any(axis=1).to_numpy()
    else:
        unsteady = np.arange(volumes) < settings.dummy_scans
    moved = motion[FD].to_numpy() > (settings.fd_thresh or np.inf)
    regressors = pd.DataFrame({name: _column(path, table, name) for name in names}, index=table.index)
    dummies = int(np.cumprod(unsteady).sum())
    return Confounds(regressors, motion, moved | unsteady, dummies)
