"""How single steps, and the command with each costly option, grow with the data. In processor time, on one core.

python -m benchmarks.scale SCRATCH_DIR [steps] [options]

The options are timed on noise in 50 regions and 120 volumes, with a narrow default model and two folds, so that all but
the networks stands out.
"""

import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.commands import APP, timed, write_series
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.matching import matched_sets
from bids_dpn.models.calibration import inner_folds
from bids_dpn.models.fit import reproducible
from bids_dpn.models.fusion import MEMBERS, DualPathConn
from bids_dpn.models.ridge import tuned_ridge
from bids_dpn.stats.distance import distance_correlation_squared
from bids_dpn.stats.groups import Design, distance_test

Step = Callable[[], object]

NARROW = "group --nprocs 1 --folds 2 --width 4 --max-epochs 1 --skip-attribution"
OPTIONS = {
    "nothing more": "",
    "search": "--search-trials 8",
    "permutations": "--permutations 5",
    "segments": "--segments 0-60 60-120",
    "a number": "--target age",
    "three groups": "--target subtype",
    "matching": "--match age sex site",
}


def people_of(count: int) -> pd.DataFrame:
    """Return unrelated people, of whom the third who are patients are older."""
    rng, number = np.random.default_rng(0), np.arange(count)
    label = (number % 3 == 0).astype(int)
    columns = {
        "label": label,
        "family": number,
        "fold": number % 5,
        "group": np.where(label, "patient", "control"),
        "subtype": rng.choice(["first", "second", "third"], count),
        "age": rng.normal(12 + label, 2),
        "sex": rng.choice(list("FM"), count),
        "site": rng.choice(list("ABC"), count),
    }
    return pd.DataFrame(columns, [f"sub-{n:04d}" for n in number])


def _noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(1).standard_normal(shape, "f4")


def attribution(regions: int) -> Step:
    """Explain a run of 250 volumes with the default model."""
    return partial(DualPathConn(regions, 0).eval().explain, torch.randn(250, regions), torch.zeros(0), 50)


def ridge(count: int) -> Step:
    """Tune and solve a linear path, given the people's dot products."""
    people, features = people_of(count), _noise(count, 500)
    cohort = Cohort.of(list(_noise(count, 16, 2)), np.arange(count), people, people[[]], 2.0)
    return partial(tuned_ridge, (features @ features.T).astype("f8"), cohort, inner_folds(cohort, MEMBERS, 0))


def fingerprints(count: int) -> Step:
    """Test the distances between fingerprints."""
    people = people_of(count)
    return partial(distance_test, _noise(count, 246), Design.of(people, people[["age", "site"]], 0))


def distance_correlation(count: int) -> Step:
    """Relate attribution to motion."""
    people = people_of(count)
    orders = Design.of(people, people[[]], 0).orders
    return partial(distance_correlation_squared, _noise(count, 246), people[["age"]].to_numpy(), orders)


def matching(count: int) -> Step:
    """Match on age, sex and site."""
    people = people_of(count)
    return partial(matched_sets, people["group"], ("patient", "control"), people[["age", "sex", "site"]])


def steps() -> None:
    """Time each step at two sizes."""
    by_people = dict.fromkeys((ridge, fingerprints, distance_correlation, matching), (1250, 5000))
    for prepare, sizes in ({attribution: (100, 1000)} | by_people).items():
        prepare(sizes[0])()  # so that imports are not timed
        for size in sizes:
            step, start = prepare(size), time.process_time()
            step()
            print(f"{prepare.__name__}, {size}: {time.process_time() - start:.2f} s", flush=True)


def options(scratch: Path) -> None:
    """Time the command with each option, from nothing, and then the first cohort's models on another cohort."""
    names = [f"R{n}" for n in range(50)]
    for count in (500, 2000):
        people = people_of(count).drop(columns=["label", "family", "fold"]).add_suffix(f"of{count}", axis=0)
        runs = np.random.default_rng(count).standard_normal((count, 120, len(names)), "f4")
        root = write_series(scratch / f"options{count}", people, runs, names, "Toy")
        for name, flags in OPTIONS.items():
            output = scratch / f"{name} {count}"
            shutil.rmtree(output, ignore_errors=True)
            print(f"{name}, {count}: {timed(APP, root, output, NARROW, flags).processor_seconds:.0f} s", flush=True)
    for count, other in ((500, 2000), (2000, 500)):
        shutil.rmtree(output := scratch / "transfer", ignore_errors=True)
        flags = "group --nprocs 1 --skip-attribution --trained-model"
        cost = timed(APP, scratch / f"options{count}", output, flags, scratch / f"nothing more {other}")
        print(f"transfer, {count}: {cost.processor_seconds:.0f} s", flush=True)


if __name__ == "__main__":
    parts = sys.argv[2:] or ["steps", "options"]
    if "steps" in parts:
        with reproducible():
            steps()
    if "options" in parts:
        options(Path(sys.argv[1]))
