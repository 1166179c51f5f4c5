"""Time what users wait for, on one core, against its peers.

python -m benchmarks.default ABIDE_DIR QTAB_DIR SCRATCH_DIR [qtab] [abide] [findings] [connectivity]

qtab, abide    the default command, against release 0.1.0, which is taken from this repository
findings       --model none on QTAB with its report, against MNE, BrainIAK and nilearn; needs the peers extra
connectivity   one fold of ABIDE's connectivity path, against nilearn's tangent space with scikit-learn
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cohorts import QUESTIONS
from benchmarks.commands import APP, real, timed

RELEASE = "d3a86ac"
DRAWS = 1999


def release(scratch: Path) -> Path:
    """Return a folder that holds the released package."""
    folder = scratch / RELEASE
    if not folder.exists():
        subprocess.run(["git", "archive", "-o", scratch / "release.tar", RELEASE, "bids_dpn"], check=True)
        shutil.unpack_archive(scratch / "release.tar", folder)
    return folder


def against_release(cohort: str, data: Path, scratch: Path) -> None:
    """Run the default command of both versions, each from nothing."""
    seconds = {}
    for version, folder in (("now", None), ("0.1.0", release(scratch))):
        output = scratch / f"{cohort}-{version}"
        shutil.rmtree(output, ignore_errors=True)
        cost = timed(APP, data, output, f"group {QUESTIONS[cohort]} --nprocs 1", folder=folder)
        metrics = pd.read_csv(next(output.glob("group/*/*_metrics.tsv")), sep="\t")
        auc = metrics.query("model == 'dualpath-conn' and metric == 'auc'")["value"].item()
        seconds[version] = cost.processor_seconds
        print(f"{cohort}, {version}: {seconds[version]:.0f} s, {cost.megabytes:.0f} MB, AUC {auc:.3f}", flush=True)
    print(f"{cohort}: {seconds['0.1.0'] / seconds['now']:.2f}x")


def standard_tests(qtab: Path) -> None:
    """Read QTAB, and test moments, synchrony and edges as is usual, with as many draws and no report."""
    from benchmarks.findings import peers
    from benchmarks.findings.datasets import Dataset, film_events

    people, series = real(qtab)
    data = Dataset(series, people.assign(label=(people["sex"] == "F").astype(int)), 0, film_events(qtab))
    for test in (peers.cluster_test, peers.isc_test, peers.edge_test):
        test(data, 0, DRAWS)


def findings(abide: Path, qtab: Path, scratch: Path) -> None:
    """Time both as whole commands."""
    shutil.rmtree(scratch / "findings", ignore_errors=True)
    ours = timed(APP, qtab, scratch / "findings", "group --target sex --positive F --model none --nprocs 1")
    peer = timed("-m benchmarks.default", abide, qtab, scratch, "standard")
    print(f"findings: {ours.processor_seconds:.1f} s against {peer.processor_seconds:.1f} s", end=", ")
    print(f"{peer.processor_seconds / ours.processor_seconds:.1f}x")


def connectivity(abide: Path) -> None:
    """Fit and apply both on the first of the five folds, which all cost the same."""
    import torch
    from nilearn.connectome import ConnectivityMeasure
    from sklearn.linear_model import RidgeClassifierCV
    from sklearn.pipeline import make_pipeline

    from benchmarks.design import abide_cohort
    from bids_dpn.models.calibration import inner_folds
    from bids_dpn.models.fit import reproducible
    from bids_dpn.models.fusion import MEMBERS, Connectivity
    from bids_dpn.models.stacking import fit_connectivity
    from bids_dpn.stats.separation import auc

    cohort, folds = abide_cohort(abide), pd.read_csv(abide / "participants.tsv", sep="\t")["fold"]
    train, test = (cohort.subset(np.flatnonzero(rows)) for rows in (folds != folds.min(), folds == folds.min()))

    def ours() -> list[float]:
        path = Connectivity(cohort.n_regions)
        fit_connectivity(path, train, inner_folds(train, MEMBERS, 0))
        return [float(path(torch.from_numpy(run))) for run in test.runs()]

    def peer() -> np.ndarray:
        measure = ConnectivityMeasure(kind="tangent", vectorize=True)
        model = make_pipeline(measure, RidgeClassifierCV(np.logspace(-1, 4, 7))).fit(list(train.runs()), train.labels)
        return model.decision_function(list(test.runs()))

    seconds = []
    with reproducible():
        for method in (ours, peer):
            start = time.process_time()
            scores = np.array(method())
            seconds.append(time.process_time() - start)
            print(f"connectivity, {method.__name__}: {seconds[-1]:.1f} s, AUC {auc(test.labels, scores):.3f}")
    print(f"connectivity: {seconds[1] / seconds[0]:.1f}x")


if __name__ == "__main__":
    abide_folder, qtab_folder, scratch_folder = (Path(path).resolve() for path in sys.argv[1:4])
    scratch_folder.mkdir(parents=True, exist_ok=True)
    for part in sys.argv[4:] or ["qtab", "abide", "findings", "connectivity"]:
        if part in QUESTIONS:
            against_release(part, {"abide": abide_folder, "qtab": qtab_folder}[part], scratch_folder)
        elif part == "findings":
            findings(abide_folder, qtab_folder, scratch_folder)
        elif part == "standard":
            standard_tests(qtab_folder)
        elif part == "connectivity":
            connectivity(abide_folder)
        else:
            sys.exit(__doc__)
