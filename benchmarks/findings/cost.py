"""Processor time for each draw, against MNE's cluster test on all of QTAB; and the memory that a large cohort needs.

python -m benchmarks.findings.cost time QTAB_DIR
python -m benchmarks.findings.cost memory FOLDER [--tr 0.8]      (writes 1.6 GB there, and removes it)
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import real
from benchmarks.findings.cohorts import qtab, tables_of
from benchmarks.findings.datasets import Dataset, film_events
from bids_dpn.analyses.findings.design import DRAWS, Design
from bids_dpn.analyses.findings.film import FilmSeries
from bids_dpn.analyses.findings.search import Search
from bids_dpn.cohort.data import Cohort

LARGE = (2000, 750, 268)
ROUNDS = 3
FEW, MORE = 20, 120  # draws of MNE's


def seconds(function: Callable[..., object], *arguments: object) -> float:
    """Return the processor time of one call."""
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def time_per_draw(folder: Path) -> None:
    """Time both in turn. The cost of a draw is the difference between many draws and few, which leaves out set-up."""
    from benchmarks.findings.peers import cluster_test

    cohort = qtab(folder)
    data = Dataset(real(folder)[1], cohort.people, 0, film_events(folder))

    def search(draws: int) -> Search:
        return Search.of(FilmSeries(cohort, cohort.films()[0], Design.of(cohort, cohort.covariates, 0, draws), True))

    rounds = []
    for _ in range(ROUNDS):
        whole = seconds(search, DRAWS)
        ours = (whole - seconds(search, FEW)) / (DRAWS - FEW)
        mne = (seconds(cluster_test, data, 0, MORE) - seconds(cluster_test, data, 0, FEW)) / (MORE - FEW)
        everything = seconds(tables_of, cohort, data.events)
        rounds.append({"ours": ours, "ours with set-up": whole / DRAWS, "every test": everything / DRAWS, "MNE": mne})
    print(f"ms for each draw\n{(1000 * pd.DataFrame(rounds)).round(2)}")


def large_cohort(folder: Path, tr: float) -> Cohort:
    """Return a memory-mapped cohort of noise, as the command holds it, at 20 sites, with motion and a few gaps."""
    count, volumes, regions = LARGE
    rng = np.random.default_rng(0)
    series = np.lib.format.open_memmap(folder / "series.npy", "w+", "f4", (count * volumes, regions))
    for run in series.reshape(LARGE):
        run[:] = rng.standard_normal(run.shape, "f4")
        if rng.random() < 0.05:
            run[:, rng.integers(20)] = 0
    people = pd.DataFrame({"label": np.arange(count) % 2, "family": range(count)})
    confounds = pd.DataFrame({"age": rng.normal(size=count), "site": rng.integers(20, size=count).astype(str)})
    cohort = Cohort.of([np.zeros((volumes, 1))] * count, np.arange(count), people, confounds, tr)
    cohort.volumes["displacement"] = rng.exponential(0.12, count * volumes)
    cohort.volumes["repaired"] = cohort.volumes["displacement"] > 0.5
    return replace(cohort, series=series)


def memory(folder: Path, tr: float) -> None:
    """Run every test on a large cohort. The peak counts the mapped series."""
    events = pd.DataFrame({"onset": range(0, 600, 20), "duration": 5, "condition": list("abc") * 10, "amplitude": 1})
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        used = seconds(tables_of, large_cohort(Path(scratch), tr), events)
    print(f"{LARGE}, TR {tr}: {used:.0f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["time", "memory"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tr", type=float, default=0.8)
    given = parser.parse_args()
    if given.part == "time":
        time_per_draw(given.folder)
    else:
        memory(given.folder, given.tr)
