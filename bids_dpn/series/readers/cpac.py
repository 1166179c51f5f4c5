"""C-PAC's mean series, which AFNI's 3dROIstats wrote, and the motion, regressor and quality files beside them."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.errors import AppError
from bids_dpn.io.dataset import func_folders
from bids_dpn.io.files import reading
from bids_dpn.io.limits import LIMITS, check_limit
from bids_dpn.io.names import Name
from bids_dpn.series.confounds import FD
from bids_dpn.series.readers.layout import Layout, beside, volume_count

SERIES = re.compile(r".*_desc-Mean(-\d+)?_timeseries\.1D")
QUALITY = "_desc-xcp_quality.tsv"
REGRESSORS = ("_desc-confounds_timeseries.1D", "_regressors.1D")
HEADER_LINES = 3  # of a file of regressors
MEASURES = {FD: "Power", "rmsd": "Jenkinson"}  # Jenkinson's FD is the root-mean-square displacement


def wrote(name: Name) -> bool:
    """Tell by its name whether a file is one of C-PAC's mean series."""
    return bool(SERIES.fullmatch(name.path.name))


def _trace_file(name: Name, author: str) -> Path | None:
    earlier = name.path.parent.glob(f"{name.participant}_*_framewise-displacement-{author.lower()}.1D")
    of_scan = next((path for path in sorted(earlier) if Name.of(path).scan == name.scan), None)
    return beside(name, f"_desc-FD{author}_motion.1D", (f"FD{author}",)) or of_scan


def motion(name: Name) -> pd.DataFrame:
    """Return a run's FD and rmsd, where given, for each volume that was not cut before motion correction."""
    traces = {}
    for measure, author in MEASURES.items():
        if path := _trace_file(name, author):
            with reading(path, "a column of numbers"):
                check_limit(path, path.stat().st_size, "bytes")
                trace = np.loadtxt(path, ndmin=1, max_rows=LIMITS["volumes"] + 1)
                traces[measure] = pd.Series(trace).iloc[1:].reindex(range(len(trace)))  # its first 0 is no measure
    return pd.DataFrame(traces)


def _spikes(name: Name) -> list[int]:
    """List the volumes that have a spike regressor, whose name holds their number."""
    for ending in REGRESSORS:
        if path := beside(name, ending, ("confounds",)):
            with reading(path, "C-PAC's regressors"), path.open(encoding="utf-8") as file:
                header = "".join(file.readline() for _ in range(HEADER_LINES))
            return list(map(int, re.findall(r"SpikeRegression(\d+)", header)))
    return []


def _counts(path: Path) -> dict[str, int]:
    """Return the quality table's counts of volumes. Early versions write words there, or a negative number."""
    with reading(path, "C-PAC's quality table"):
        row = pd.read_csv(path, sep="\t", nrows=1).iloc[0].filter(["nVolCensored", "nVolsRemoved"])
    numbers = pd.to_numeric(row, errors="coerce").dropna().abs()
    return {str(key): volume_count(path, str(key), number) for key, number in numbers.items()}


@lru_cache(maxsize=8)
def _fewest_removed(root: Path, task: str, _changed: int) -> int:
    counts = []
    for path in (path for files in func_folders(root, {}) for path in files):
        with suppress(AppError, KeyError):  # a damaged table is its own run's fault
            if path.name.endswith(QUALITY) and Name.of(path)["task"] == task:
                counts.append(_counts(path)["nVolsRemoved"])
    return min(counts, default=0)


def layout(name: Name, root: Path, rows: int, trace: pd.DataFrame) -> Layout | None:
    """Return the layout that the files beside a series give, or None if they say nothing. `trace` is its `motion`.

    C-PAC counts the volumes that are gone, but not where they lay. What every run lost is taken to be `start_tr`.
    """
    quality = beside(name, QUALITY, ("xcp",))
    counts, spikes = _counts(quality) if quality else {}, _spikes(name)
    killed = max(len(trace) - rows, 0)
    if not counts and not spikes and not killed:
        return None
    found = replace(Layout.whole(rows), unplaced=killed)
    if spikes and not killed:
        found = replace(found, censored=np.isin(np.arange(rows), spikes))
    elif not killed:
        found = replace(found, unmarked=counts.get("nVolCensored", 0))
    cut = max(counts.get("nVolsRemoved", 0) - killed, 0)
    if cut and cut != _fewest_removed(root, name["task"], root.stat().st_mtime_ns):
        return replace(found, uncertain=True)
    return found.after_cut(cut)
