"""Reading a region series, whichever app wrote it."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.errors import DataError, listing
from bids_dpn.formats import SERIES
from bids_dpn.io.dataset import first_repetition_time, inherited
from bids_dpn.io.files import read_numbers, read_stored, reading
from bids_dpn.io.limits import check_limit
from bids_dpn.io.names import Name
from bids_dpn.series.cleaning import repair
from bids_dpn.series.confounds import FD
from bids_dpn.series.finding import atlas_of
from bids_dpn.series.outcome import Measures, Series, Signal
from bids_dpn.series.readers import giga, own, xcpd
from bids_dpn.series.readers.layout import Layout, beside
from bids_dpn.series.stored import series_of
from bids_dpn.stats.linear import zscore
from bids_dpn.types import Array

MIN_VOLUMES = 16
MOTION_MEANS = {FD: "mean_fd", "rmsd": "mean_rmsd", "dvars": "mean_dvars"}


def _table(path: Path) -> tuple[list[str], Array]:
    """Return a series' header, and its rows."""
    separator = r"\s+" if path.suffix == ".1D" else "\t"
    with reading(path, "a table of numbers"), path.open(encoding="utf-8-sig") as file:
        header = re.split(separator, file.readline(1 << 20).strip().removeprefix("# "))
    check_limit(path, len(header), "regions")
    values = read_numbers(path, separator).to_numpy()[:, : len(header)]
    return [column.strip().removeprefix("#").strip() for column in header], values


def _columns(name: Name, root: Path, header: list[str]) -> tuple[str, ...]:
    """Identify each column's region: by name, by label, or as '@n' for the atlas's nth region."""
    fractions = [column for column in header if re.fullmatch(r"[-+]?\d*\.\d*[1-9]\d*([eE][-+]?\d+)?", column)]
    if len(fractions) > len(header) / 2:
        raise DataError(f"{name.path} has no header row. Add one that names each region.")
    if repeated := [column for column, count in Counter(header).items() if count > 1]:
        raise DataError(f"{name.path} has more than one column for {listing(repeated)}. Give each region one.")
    if set(header) == {str(number) for number in range(len(header))}:
        return giga.numbered_columns(name, root, atlas_of(name), header)
    return tuple(re.sub(r"^(\d+)\.0$", r"\1", column) for column in header)


def _layout(name: Name, rows: int, sidecar: dict[str, Any]) -> Layout | None:
    """Ask each app's reader in turn. Return None if nothing says which volumes were censored."""
    with reading(name.path, "a series with its sidecar"):
        return own.layout(name, rows, sidecar) or xcpd.layout(name, rows) or giga.layout(rows, sidecar)


def _in_place(name: Name, rows: Array, present: Array) -> tuple[Array, Array]:
    """Return the z-scored series with a row for every acquired volume, and which of them had to be interpolated."""
    whole = np.full((len(present), rows.shape[1]), np.nan)
    whole[present] = rows
    blank: Any = ~np.isfinite(whole).any(axis=1)
    if (~blank).sum() < MIN_VOLUMES or rows.shape[1] < 2:
        raise DataError(
            f"{name.path} has {(~blank).sum()} usable rows of {rows.shape[1]} tab-separated columns; "
            f"at least {MIN_VOLUMES} rows of 2 are needed. Leave the run out."
        )
    complete = np.isfinite(whole[~blank]).all(axis=0)
    return zscore(repair(np.where(complete, whole, 0), blank)), blank


def _motion(name: Name) -> pd.DataFrame:
    """Return the columns that we use of a run's motion table. It is empty if there is none."""
    if path := beside(name, "motion.tsv"):
        return read_numbers(path, columns=MOTION_MEANS.__contains__)
    return pd.DataFrame()


def _repetition_time(name: Name, root: Path, sidecars: list[Path]) -> float:
    """Return the repetition time from the series' own sidecars, else from its image's; NaN if none gives it."""
    if tr := first_repetition_time(sidecars):
        return tr
    of_images = sorted(name.path.parent.glob(f"{name.source}_space-*_bold.json"))
    return first_repetition_time(of_images + inherited(name, (root,), "_bold.json")) or np.nan


def read_series(name: Name, root: Path) -> Series:
    """Read a series. Volumes that another app dropped or blanked are put back in place, by interpolation."""
    header, rows = _table(name.path)
    sidecars = inherited(name, (root,), "_timeseries.json")
    sidecar: dict[str, Any] = {}
    for path in reversed(sidecars):
        sidecar |= read_stored(path, SERIES)
    stated = _layout(name, len(rows), sidecar)
    layout = stated or Layout(np.zeros(len(rows), bool), np.ones(len(rows), bool))
    values, blank = _in_place(name, rows, layout.present)
    repaired = layout.censored | blank

    motion = _motion(name)
    displacement = np.full(len(values), np.nan)
    if FD in motion and len(motion) == len(values):
        displacement = np.nan_to_num(motion[FD].to_numpy())  # the first volume has none
    means = {MOTION_MEANS[column]: mean for column, mean in motion.mean().items()}
    if isinstance(sidecar.get("MeanFramewiseDisplacement"), int | float):
        means["mean_fd"] = sidecar["MeanFramewiseDisplacement"]

    share = np.nan
    if stated or blank.any():
        share = (repaired.sum() + layout.unplaced) / (len(values) + layout.unplaced)
    series = series_of(sidecar, name.path) if own.wrote(sidecar) else Series(Measures(), name.path)
    measures = replace(
        series.measures,
        repetition_time=_repetition_time(name, root, sidecars),
        volumes=len(values),
        repaired=share,
        timing_lost=layout.unplaced > 0,
        **means,
    )
    signal = Signal(values.astype("f4"), _columns(name, root, header), repaired, displacement)
    return replace(series, measures=measures, signal=signal)
