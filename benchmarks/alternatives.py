"""What two faster designs of the default model would gain or lose.

python -m benchmarks.alternatives ABIDE_DIR QTAB_DIR [euclidean] [batching]

euclidean   the connectivity path's AUC in the log-Euclidean space, whose features all folds could share
batching    the most that training the five networks as one batch could gain
"""

import statistics
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import torch

from benchmarks.design import cohorts
from bids_dpn import DualPathNet
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.splits import stratified
from bids_dpn.models import stacking
from bids_dpn.models.calibration import inner_folds
from bids_dpn.models.crops import CROP
from bids_dpn.models.fit import reproducible
from bids_dpn.models.fusion import MEMBERS, Connectivity
from bids_dpn.models.spec import Spec
from bids_dpn.stats.separation import auc

SEEDS = (11, 12)  # of two splits into five folds
REGIONS, ROUNDS = 200, 25


def connectivity_auc(train: Cohort, test: Cohort, *, euclidean: bool) -> float:
    """Fit and score the connectivity path. The log-Euclidean space is the tangent space at the identity."""
    path = Connectivity(train.n_regions)
    no_reference = mock.patch.object(stacking, "whitener", return_value=torch.eye(train.n_regions))
    with no_reference if euclidean else nullcontext():
        stacking.fit_connectivity(path, train, inner_folds(train, MEMBERS, 0))
    return auc(test.labels, np.array([float(path(torch.from_numpy(run))) for run in test.runs()]))


def euclidean(abide: Path, qtab: Path) -> None:
    """Print each cohort's mean AUC in both spaces."""
    real = cohorts(abide, qtab)
    for name in ("abide", "qtab"):
        cohort, rows = real[name], []
        for seed in SEEDS:
            for split in stratified(cohort.labels, cohort.families, 5, seed).values():
                train, test = map(cohort.subset, split)
                rows.append([connectivity_auc(train, test, euclidean=choice) for choice in (False, True)])
        print(name, pd.DataFrame(rows, columns=["tangent", "log-Euclidean"]).mean().round(4).to_dict(), flush=True)


def _training_step(crops: int) -> Callable[[], None]:
    """Return one step of a member of its own, on this many crops."""
    network = DualPathNet(REGIONS, 0, width=Spec.of("dualpath-conn").width, alpha=0.5)
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    series = torch.randn(crops * CROP, REGIONS)

    def step() -> None:
        optimizer.zero_grad()
        pooled, _ = network.pooled(series, (CROP,) * crops)
        pooled.sum().backward()
        optimizer.step()

    return step


def batching() -> None:
    """Time a step of each member against one step on all their crops. That shares the weights, so it is a bound."""
    crops = Spec.of("dualpath-conn").batch_size
    designs = {"apart": [_training_step(crops) for _ in range(MEMBERS)], "together": [_training_step(MEMBERS * crops)]}
    seconds: dict[str, list[float]] = {name: [] for name in designs}
    for _ in range(ROUNDS):
        for name, steps in designs.items():
            start = time.process_time()
            for step in steps:
                step()
            seconds[name].append(time.process_time() - start)
    for name, times in seconds.items():
        print(f"{name}: {1000 * statistics.median(times):.1f} ms")


if __name__ == "__main__":
    abide_folder, qtab_folder = map(Path, sys.argv[1:3])
    with reproducible():
        for part in sys.argv[3:] or ["euclidean", "batching"]:
            if part == "euclidean":
                euclidean(abide_folder, qtab_folder)
            elif part == "batching":
                batching()
            else:
                sys.exit(__doc__)
