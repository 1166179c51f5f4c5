"""Reading a region series, whichever app wrote it."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.errors import DataError, listing
from bids_dpn.formats import SERIES, SPLINE
from bids_dpn.io.cifti import is_cifti
from bids_dpn.io.files import read_stored, reading
from bids_dpn.io.names import Name
from bids_dpn.io.sidecars import first_repetition_time, first_start_time, inherited
from bids_dpn.series.cleaning import repair
from bids_dpn.series.confounds import FD
from bids_dpn.series.finding import atlas_of
from bids_dpn.series.outcome import Measures, Series, Signal
from bids_dpn.series.readers import cpac, extras, giga, halfpipe, own, ptseries, xcpd
from bids_dpn.series.readers.concatenations import is_concatenation
from bids_dpn.series.readers.images import image_sidecars
from bids_dpn.series.readers.layout import Layout
from bids_dpn.series.readers.table import Table, read_series_table
from bids_dpn.series.stored import series_of
from bids_dpn.stats.linear import zscore
from bids_dpn.types import Array

MIN_VOLUMES = 16
MOTION_MEANS = {FD: "mean_fd", "rmsd": "mean_rmsd", "dvars": "mean_dvars"}


def _table(name: Name, sidecar: dict[str, Any]) -> Table:
    if is_cifti(name.path):
        return ptseries.read_table(name.path)
    if halfpipe.wrote(name):
        return halfpipe.without_absent_labels(read_series_table(name.path, needs_header=False), sidecar)
    return read_series_table(name.path)


def _sidecars(name: Name, root: Path) -> list[Path]:
    """List the series' own sidecars, the one that wins first. Inheritance does not reach HALFpipe's folders."""
    own_file = [name.sidecar] if os.path.lexists(name.sidecar) else []
    return list(dict.fromkeys(own_file + inherited(name, (root,), "_timeseries.json")))


def _trace(name: Name, root: Path) -> pd.DataFrame:
    """Return what an app gives for each volume: its motion, and for HALFpipe its spike regressors."""
    if halfpipe.wrote(name):
        return halfpipe.confounds(name, root)
    return cpac.motion(name) if cpac.wrote(name) else xcpd.motion(name)


def _columns(name: Name, root: Path, header: list[str]) -> tuple[str, ...]:
    """Identify each column's region: by name, by label, or as '@n' for the atlas's nth region."""
    header = [re.sub(r"^(\d+)[.,]0+$", r"\1", column) for column in header]
    if repeated := [column for column, count in Counter(header).items() if count > 1]:
        raise DataError(f"{name.path} has more than one column for {listing(repeated)}. Give each region one.")
    if set(header) == {str(number) for number in range(len(header))}:
        return giga.numbered_columns(name, root, atlas_of(name), header)
    return tuple(header)


def _layout(name: Name, root: Path, table: Table, sidecar: dict[str, Any], trace: pd.DataFrame) -> Layout | None:
    """Ask each app's reader in turn. Return None if nothing says which volumes were censored."""
    rows = len(table.values)
    with reading(name.path, "a series with its sidecar"):
        if ours := own.layout(name, rows, sidecar):
            return ours
        layout: Layout | None
        if halfpipe.wrote(name):
            layout = halfpipe.layout(name, rows, sidecar, trace)
        elif cpac.wrote(name):
            layout = cpac.layout(name, root, rows, trace)
        else:
            layout = giga.layout(name, root, rows, sidecar) or xcpd.layout(name, root, rows, trace)
    if table.empty_lines and not (layout and layout.censored[layout.present].sum() >= len(table.empty_lines)):
        raise DataError(
            f"{name.path} has an empty row at line {table.empty_lines[0]}. "
            "Fill it with n/a if it is a censored volume, and otherwise remove it."
        )
    return layout


def _timing_lost(name: Name, table: Table, layout: Layout) -> bool:
    """Tell whether another app's rows cannot be given their times."""
    unexplained_gaps = layout.present.all() and extras.skips_volumes(table)
    return bool(layout.unplaced or layout.uncertain or unexplained_gaps or is_concatenation(name))


def _blank_rows(rows: Array) -> Array:
    """Mark the rows that hold no number, or only zeros, which is how AFNI marks a censored volume."""
    blank = np.asarray(~np.isfinite(rows).any(axis=1))
    zeros = ~blank & ~np.nan_to_num(rows).any(axis=1)
    if (blank | zeros).all():  # a run without signal, which is excluded as that
        return blank
    zeros[0] = zeros[:2].all()  # a series may be given as the change from its first row
    return blank | zeros


def _in_place(name: Name, rows: Array, layout: Layout, sidecar: dict[str, Any]) -> tuple[Array, Array]:
    """Return the series with a row for every acquired volume, and which rows are filler.

    What another app put in its censored rows is replaced. Only real rows set the mean and SD of the z-scores, except in
    the series of version 0.1.0, which keep the scale that models were trained on.
    """
    whole = np.full((len(layout.present), rows.shape[1]), np.nan)
    whole[layout.present] = rows
    blank = _blank_rows(whole)
    filler: Array = blank | layout.censored
    filler[: layout.dummies] = True
    to_fill = blank if own.wrote(sidecar) else filler
    if (~to_fill).sum() < MIN_VOLUMES or rows.shape[1] < 2:
        raise DataError(
            f"{name.path} has {(~to_fill).sum()} usable rows of {rows.shape[1]} regions; "
            f"at least {MIN_VOLUMES} rows of 2 are needed. Leave the run out."
        )
    complete = np.isfinite(whole[~to_fill]).all(axis=0)
    whole = repair(np.where(complete, whole, 0), to_fill)
    real = whole if sidecar.get("Repair") == SPLINE else whole[~filler]
    has_signal = np.isfinite(zscore(real)[0])
    return (whole - real.mean(axis=0)) / np.where(has_signal, real.std(axis=0), np.nan), filler


def _motion_in_place(motion: pd.DataFrame, layout: Layout) -> pd.DataFrame | None:
    """Return the motion table indexed by acquired volume, or None if its length fits no reading."""
    if layout.unplaced:
        return None
    volumes = np.arange(len(layout.present))
    for covered in (volumes, volumes[layout.dummies :], volumes[layout.present]):
        if len(motion) == len(covered):
            return motion.set_axis(covered)
    return None


def _motion(motion: pd.DataFrame, layout: Layout) -> tuple[Array, dict[str, Any]]:
    """Return each acquired volume's FD, or NaN, and the run's mean motion after its dummy volumes."""
    displacement = np.full(len(layout.present), np.nan)
    if (placed := _motion_in_place(motion, layout)) is not None:
        if FD in placed:
            displacement[placed.index] = placed[FD].fillna(0)  # the first volume has none
        motion = placed[placed.index >= layout.dummies]
    return displacement, {MOTION_MEANS[str(column)]: mean for column, mean in motion.mean().items()}


def _repaired_share(layout: Layout, filler: Array) -> float:
    """Return the share of the volumes after the dummy ones that were censored, wherever they lay."""
    after_dummies = filler[layout.dummies :]
    return float(after_dummies.sum() + layout.unmarked + layout.unplaced) / (len(after_dummies) + layout.unplaced)


def read_series(name: Name, root: Path) -> Series:
    """Read a series. Volumes that another app cut, dropped, blanked or interpolated are filled in their places."""
    sidecars = _sidecars(name, root)
    sidecar: dict[str, Any] = {}
    for path in reversed(sidecars):
        sidecar |= read_stored(path, SERIES)
    table = _table(name, sidecar)
    ours = own.wrote(sidecar)
    regions = list(range(len(table.header))) if ours and not table.text else extras.region_columns(name.path, table)

    trace = _trace(name, root)
    stated = _layout(name, root, table, sidecar, trace)
    layout = stated or Layout.whole(len(table.values))
    values, filler = _in_place(name, table.values[:, regions], layout, sidecar)
    displacement, means = _motion(trace.filter(MOTION_MEANS), layout)
    mean_fd = sidecar.get("MeanFramewiseDisplacement", sidecar.get("FDMean"))  # the latter is HALFpipe's
    if isinstance(mean_fd, int | float) and not (layout.dummies and "mean_fd" in means):
        means["mean_fd"] = mean_fd

    series = series_of(sidecar, name.path) if ours else Series(Measures(), name.path)
    if not ours:
        sidecars += image_sidecars(name, root)
    measures = replace(
        series.measures,
        repetition_time=first_repetition_time(sidecars) or np.nan,
        start_time=first_start_time(sidecars),
        volumes=len(values),
        repaired=_repaired_share(layout, filler) if stated or filler.any() else np.nan,
        timing_lost=not ours and _timing_lost(name, table, layout),
        **means,
    )
    columns = _columns(name, root, [table.header[position] for position in regions])
    signal = Signal(values.astype("f4"), columns, filler, displacement, layout.dummies)
    return replace(series, measures=measures, signal=signal)
