"""What the default model's parts are worth, and what pruning saves, on splits other than the cohorts' fold columns.

python -m benchmarks.design ABIDE_DIR QTAB_DIR SCRATCH_DIR [planted] [search] [ablation]
"""

import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import torch

from benchmarks.cohorts import analyse, scores, show
from benchmarks.commands import real, write_series
from benchmarks.errors import EVENT, PLANTED, TR
from bids_dpn import DualPathNet
from bids_dpn.cli import main
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.resampling import resample
from bids_dpn.cohort.splits import stratified
from bids_dpn.io.names import Name
from bids_dpn.io.results import Results
from bids_dpn.models import crops
from bids_dpn.models.fit import reproducible
from bids_dpn.models.spec import Spec
from bids_dpn.models.training import Data, person_logits
from bids_dpn.series.reading import read_series
from bids_dpn.stats.linear import zscore
from bids_dpn.stats.separation import auc

AMPLITUDE, SHORT = 1.0, 150
CHANGES = {
    "as it is": {"BLEND": crops.BLEND},
    "no blending": {"BLEND": 0.0},
    "no region dropout": {"REGION_DROPOUT": 0.0},
    "no aiming": {"AIMED_SHARE": 0.0},
}


def with_effect(qtab: Path, seed: int, volumes: int | None) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Draw labels by family, and add a step to eight regions of the cases. Return people, series and those regions."""
    people, series = real(qtab)
    rng = np.random.default_rng(seed)
    families, _ = pd.factorize(people["family_id"])
    cases = rng.permutation(families.max() + 1)[families] % 2 == 1
    regions = rng.choice(series.shape[2], PLANTED, replace=False)
    series = series[:, :volumes].copy()
    series[np.ix_(cases, range(*EVENT), regions)] += AMPLITUDE
    return people[["age", "sex", "family_id"]].assign(group=np.where(cases, "case", "control")), series, regions


def planted(qtab: Path, scratch: Path) -> None:
    """Run the command with default settings on five draws."""
    rows = []
    for seed in range(5):
        people, series, regions = with_effect(qtab, seed, SHORT)
        names = [f"R{n}" for n in range(series.shape[2])]
        root = write_series(scratch / f"planted{seed}", people, series, names, "Shen")
        output = scratch / "planted"
        if code := main.run(
            [str(root), str(output), "group", "--analysis-name", str(seed), "--random-seed", str(seed)]
        ):
            sys.exit(code)
        results = Results.open(output / "group" / str(seed))
        top = results.read("regions").query("path == 'fused' and group == 'case' and rank <= 12")["index"] - 1
        events = results.read("events").query("significant")
        spans = [(round(row.onset / TR), round((row.onset + row.duration) / TR)) for row in events.itertuples()]
        auc_by_path = results.read("paths").set_index("path")["auc"]
        rows.append({"events": spans, "in the top 12": top.isin(regions).sum(), **auc_by_path})
        show(f"planted at {EVENT}", pd.DataFrame(rows))


def search(qtab: Path, scratch: Path) -> None:
    """Compare the pruned search with the full one, for a narrow dualpath on short runs with a planted effect."""
    people, series, regions = with_effect(qtab, 0, 100)
    kept = [*regions, *np.setdiff1d(range(40), regions)[:24]]
    root = write_series(scratch / "searched", people, series[:, 40:, kept], [f"R{n}" for n in kept], "Shen")
    flags = "--model dualpath --width 8 --baselines none --nprocs 1 --search-trials 16"
    for pruning in ("yes", "no"):
        output = scratch / f"pruning-{pruning}"
        shutil.rmtree(output, ignore_errors=True)
        start = time.process_time()
        results = analyse(root, output, "search", f"{flags} --search-pruning {pruning}")
        seconds = time.process_time() - start
        fits = len(list(output.glob("work/fits/*.json")))
        show(f"pruning {pruning}: {seconds:.0f} s of CPU, {fits} fits", scores(results.read("metrics"), "model"))


def _cohort(runs: list[np.ndarray], positive: pd.Series, families: pd.Series) -> Cohort:
    people = pd.DataFrame({"label": positive.astype(int), "family": families})
    scaled = [np.nan_to_num(zscore(run)) for run in runs]
    return Cohort.of(scaled, np.arange(len(runs)), people, people[[]], TR)


def _every_two_seconds(abide: Path, person: str) -> np.ndarray:
    series = read_series(Name.of(next(abide.glob(f"{person}/func/*.tsv"))), abide)
    return resample(series.signal.values, series.measures.repetition_time, 2.0)


def abide_cohort(abide: Path) -> Cohort:
    """Return autism against control, with a volume every two seconds."""
    table = pd.read_csv(abide / "participants.tsv", sep="\t")
    resampled = [_every_two_seconds(abide, person) for person in table["participant_id"]]
    return replace(_cohort(resampled, table["group"] == "autism", table["participant_id"]), tr=2.0)


def cohorts(abide: Path, qtab: Path) -> dict[str, Cohort]:
    """Return the two real questions and a planted one."""
    twins, series = real(qtab)
    drawn, changed, _ = with_effect(qtab, 0, None)
    return {
        "abide": abide_cohort(abide),
        "qtab": _cohort(list(series), twins["sex"] == "F", twins["family_id"]),
        "planted": _cohort(list(changed), drawn["group"] == "case", drawn["family_id"]),
    }


def one_networks_auc(cohort: Cohort, train: np.ndarray, test: np.ndarray, seed: int) -> float:
    """Train one of the ensemble's networks, and score its two paths' mean."""
    spec = Spec.of("dualpath-conn")
    torch.manual_seed(seed)
    network = DualPathNet(cohort.n_regions, 0, width=spec.width, alpha=0.5)
    crops.train_on_crops(network, cohort.subset(train), spec, seed)
    held_out = Data(cohort.subset(test), np.empty((len(test), 0)))
    fused = person_logits(network, held_out, 16)[:, -1]
    return auc(cohort.labels[test], fused)


def ablation(abide: Path, qtab: Path) -> None:
    """Score one network with one thing changed at a time."""
    rows = []
    for name, cohort in cohorts(abide, qtab).items():
        splits = stratified(cohort.labels, cohort.families, 3, 1)
        for change, constants in CHANGES.items():
            for fold, (train, test) in splits.items():
                with reproducible(), mock.patch.multiple(crops, **constants):
                    value = one_networks_auc(cohort, train, test, int(fold))
                rows.append({"change": change, "cohort": name, "auc": value})
    show("ablation", pd.DataFrame(rows).pivot_table("auc", "change", "cohort", sort=False))


if __name__ == "__main__":
    abide_folder, qtab_folder, folder = map(Path, sys.argv[1:4])
    for part in sys.argv[4:] or ["planted", "search", "ablation"]:
        if part == "planted":
            planted(qtab_folder, folder)
        elif part == "search":
            search(qtab_folder, folder)
        elif part == "ablation":
            ablation(abide_folder, qtab_folder)
        else:
            sys.exit(__doc__)
