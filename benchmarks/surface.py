"""Time extract_run on a surface run against loading it with nibabel and averaging, in CPU seconds, taking turns.

python -m benchmarks.surface DTSERIES DLABEL CONFOUNDS SCRATCH_DIR

DTSERIES lends its greyordinates to float32 runs of noise. CONFOUNDS is an fMRIPrep table, whose rows are repeated.
Only extract_run cleans the series. Both have their atlas in memory, and the file in the page cache.
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn import signal
from threadpoolctl import threadpool_limits

from bids_dpn import extract_run

LENGTHS, TR, TURNS = (250, 750, 1200), 0.8, 7
AS_IT_IS = {"high_pass": 0, "low_pass": 0, "denoise": ["none"], "fd_thresh": 0, "dummy_scans": 0}


def write_run(axis: nib.cifti2.BrainModelAxis, confounds: Path, volumes: int, scratch: Path) -> tuple[Path, Path]:
    """Write a run and its confounds."""
    bold = scratch / f"sub-{volumes}_task-film_space-fsLR_den-91k_bold.dtseries.nii"
    values = 1e4 + 100 * np.random.default_rng(0).standard_normal((len(axis), volumes), "f4").T
    nib.Cifti2Image(values, (nib.cifti2.SeriesAxis(0, TR, volumes), axis)).to_filename(bold)
    table = pd.read_csv(confounds, sep="\t")
    rows = np.r_[0, np.resize(np.arange(1, len(table)), volumes - 1)]
    table.iloc[rows].to_csv(own := scratch / f"sub-{volumes}_confounds.tsv", sep="\t", index=False, na_rep="n/a")
    return bold, own


def members_by_nibabel(dlabel: Path, axis: nib.cifti2.BrainModelAxis) -> list[np.ndarray]:
    """List each region's greyordinates among those of `axis`."""
    image = nib.load(dlabel)
    theirs = image.header.get_axis(1)
    places = zip(theirs.name, theirs.vertex, map(tuple, theirs.voxel), strict=True)
    label_of = dict(zip(places, image.get_fdata()[0], strict=True))
    ours = zip(axis.name, axis.vertex, map(tuple, axis.voxel), strict=True)
    labels = np.array([label_of.get(place, 0) for place in ours])
    return [np.flatnonzero(labels == label) for label in np.setdiff1d(labels, [0])]


def with_nibabel(bold: Path, members: list[np.ndarray], *, mapped: bool) -> np.ndarray:
    """Average each region: after get_fdata, as is usual, or from the mapped float32 file, which is the quickest."""
    image = nib.load(bold)
    values = np.asarray(image.dataobj) if mapped else image.get_fdata()
    return np.column_stack([values[:, rows].mean(axis=1) for rows in members])


def medians(calls: list[Callable[[], object]]) -> np.ndarray:
    """Return each call's median CPU time."""
    seconds = np.empty((TURNS, len(calls)))
    for turn, number in np.ndindex(seconds.shape):
        start = time.process_time()
        calls[number]()
        seconds[turn, number] = time.process_time() - start
    return np.median(seconds, axis=0)


def megabytes(call: Callable[[], object]) -> float:
    """Return the most memory that a call allocates."""
    tracemalloc.start()
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def main(dtseries: Path, dlabel: Path, confounds: Path, scratch: Path) -> None:
    """Print times, memory and agreement for each length of run."""
    scratch.mkdir(parents=True, exist_ok=True)
    axis = nib.load(dtseries).header.get_axis(1)
    members = members_by_nibabel(dlabel, axis)
    for volumes in LENGTHS:
        bold, table = write_run(axis, confounds, volumes, scratch)
        ours = partial(extract_run, bold, None, table, TR, atlas=dlabel)
        usual, quickest = (partial(with_nibabel, bold, members, mapped=mapped) for mapped in (False, True))
        difference = np.abs(ours(cleaning=AS_IT_IS) - signal.clean(usual(), standardize="zscore_sample")).max(axis=None)
        own, loaded, mapped = medians([ours, usual, quickest])
        print(
            f"{volumes} volumes: extract_run {own:.3f} s, {megabytes(ours):.0f} MB; get_fdata {loaded:.3f} s "
            f"({loaded / own:.1f}x), {megabytes(usual):.0f} MB; mapped {mapped:.3f} s ({mapped / own:.1f}x); "
            f"largest difference {difference:.0e} SD",
            flush=True,
        )
        bold.unlink()


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(Path, sys.argv[1:]))
