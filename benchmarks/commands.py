"""Timing whole commands, and reading and writing their datasets."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

APP = "-m bids_dpn"
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_SPAWN = (
    "import os, subprocess, sys; job = subprocess.Popen(sys.argv[1:]); _, code, used = os.wait4(job.pid, 0); "
    "print(code, used.ru_maxrss, used.ru_utime + used.ru_stime)"
)


class Cost(NamedTuple):
    """Wall time, the peak memory of the largest process, and processor time."""

    seconds: float
    megabytes: float
    processor_seconds: float

    def __str__(self) -> str:
        """Show both."""
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def timed(*parts: str | Path, threads: int = 1, folder: Path | None = None) -> Cost:
    """Run Python with these arguments. A small process starts it, since a child inherits its parent's peak memory."""
    words = []
    for part in parts:
        words += part.split() if isinstance(part, str) else [str(part)]
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads))
    command = [sys.executable, "-c", _SPAWN, sys.executable, *words]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    code, kilobytes, processor_seconds = map(float, done.stdout.split()[-3:])
    if code:
        sys.exit(done.stderr)
    return Cost(time.perf_counter() - start, kilobytes / 1024, processor_seconds)


@cache
def real(folder: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the participants, and their series as (people, volumes, regions)."""
    people = pd.read_csv(folder / "participants.tsv", sep="\t", index_col=0)
    paths = [next(folder.glob(f"{name}/func/*.tsv")) for name in people.index]
    return people, np.array([np.loadtxt(path, "f4", skiprows=1) for path in paths])


def write_series(
    root: Path, people: pd.DataFrame, runs: Iterable[np.ndarray], names: list[str], atlas: str = "Brainnetome"
) -> Path:
    """Write (people, volumes, regions) as a derivative of series, 0.8 s apart."""
    for person, run in zip(people.index, runs, strict=True):
        name = f"{person}_task-film_space-MNI152NLin6Asym_atlas-{atlas}_stat-mean_timeseries.tsv"
        path = root / person / "func" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, run, "%.3f", "\t", header="\t".join(names), comments="")
    (root / "task-film_timeseries.json").write_text(json.dumps({"RepetitionTime": 0.8}))
    people.to_csv(root / "participants.tsv", sep="\t", index_label="participant_id", na_rep="n/a")
    return root
