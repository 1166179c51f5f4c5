"""What the default model's parts are worth, and what pruning saves, on splits other than the cohorts' fold columns.

python -m benchmarks.design ABIDE_DIR QTAB_DIR SCRATCH_DIR [planted] [search] [ablation]
"""

import shutil
import sys
import time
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
    (people, series), rng = real(qtab), np.random.default_rng(seed)
    families = pd.factorize(people["family_id"])[0]
    cases, regions = (
        rng.permutation(families.max() + 1)[families] % 2 == 1,
        rng.choice(series.shape[2], PLANTED, replace=False),
    )
    series = series[:, :volumes].copy()
    series[np.ix_(cases, range(*EVENT), regions)] += AMPLITUDE
    return people[["age", "sex", "family_id"]].assign(group=np.where(cases, "case", "control")), series, regions


def planted(qtab: Path, scratch: Path) -> None:
    """Run the command with default settings on five draws."""
    rows = []
    for seed in range(5):
        people, series, regions = with_effect(qtab, seed, SHORT)
        root = write_series(
            scratch / f"planted{seed}", people, series, [f"R{n}" for n in range(series.shape[2])], "Shen"
        )
        main.run(
            [str(root), str(scratch / "planted"), "group", "--analysis-name", str(seed), "--random-seed", str(seed)]
        )
        results = Results.open(scratch / "planted" / "group" / str(seed))
        top = results.read("regions").query("path == 'fused' and group == 'case' and rank <= 12")["index"] - 1
        found = [
            (round(row.onset / TR), round((row.onset + row.duration) / TR))
            for row in results.read("events").query("significant").itertuples()
        ]
        rows.append(
            {
                "events": found,
                "in the top 12": top.isin(regions).sum(),
                **results.read("paths").set_index("path")["auc"],
            }
        )
        show(f"planted at {EVENT}", pd.DataFrame(rows))


def search(qtab: Path, scratch: Path) -> None:
    """Compare the pruned search with the full one, for a narrow dualpath on short runs with a planted effect."""
    people, series, regions = with_effect(qtab, 0, 100)
    kept = [*regions, *np.setdiff1d(range(40), regions)[:24]]
    root = write_series(scratch / "searched", people, series[:, 40:, kept], [f"R{n}" for n in kept], "Shen")
    for pruning in ("yes", "no"):
        shutil.rmtree(output := scratch / f"pruning-{pruning}", ignore_errors=True)
        start = time.process_time()
        results = analyse(
            root,
            output,
            "search",
            f"--model dualpath --width 8 --baselines none --nprocs 1 --search-trials 16 --search-pruning {pruning}",
        )
        show(
            f"pruning {pruning}: {time.process_time() - start:.0f} s of CPU, "
            f"{len(list(output.glob('work/fits/*.json')))} fits",
            scores(results.read("metrics"), "model"),
        )


def cohorts(abide: Path, qtab: Path) -> dict[str, Cohort]:
    """Return the two real questions and a planted one."""

    def cohort(runs: list[np.ndarray], labels: pd.Series, families: pd.Series) -> Cohort:
        people = pd.DataFrame({"label": labels * 1, "family": families})
        return Cohort.of([np.nan_to_num(zscore(run)) for run in runs], np.arange(len(runs)), people, people[[]], TR)

    table = pd.read_csv(abide / "participants.tsv", sep="\t")
    read = [read_series(Name.of(next(abide.glob(f"{name}/func/*.tsv"))), abide) for name in table["participant_id"]]
    (twins, series), (drawn, changed, _) = real(qtab), with_effect(qtab, 0, None)
    return {
        "abide": cohort(
            [resample(run.values, run.record["RepetitionTime"], 2.0) for run in read],
            table["group"] == "autism",
            table["participant_id"],
        ),
        "qtab": cohort(list(series), twins["sex"] == "F", twins["family_id"]),
        "planted": cohort(list(changed), drawn["group"] == "case", drawn["family_id"]),
    }


def ablation(abide: Path, qtab: Path) -> None:
    """Train one of the ensemble's networks with one thing changed, and score its two paths' mean."""
    spec, rows = Spec.of("dualpath-conn"), []
    for name, cohort in cohorts(abide, qtab).items():
        everyone = Data(cohort, np.empty((len(cohort), 0)))
        for change, constants in CHANGES.items():
            for fold, (train, test) in stratified(cohort.labels, cohort.families, 3, 1).items():
                with reproducible(), mock.patch.multiple(crops, **constants):
                    torch.manual_seed(int(fold))
                    network = DualPathNet(cohort.series.shape[1], 0, width=spec.width, alpha=0.5)
                    crops.train_on_crops(network, cohort.subset(train), spec, int(fold))
                    rows.append(
                        (
                            change,
                            name,
                            auc(cohort.labels[test], person_logits(network, everyone.subset(test), 16)[:, -1]),
                        )
                    )
    show(
        "ablation",
        pd.DataFrame(rows, columns=["change", "cohort", "auc"]).pivot_table("auc", "change", "cohort", sort=False),
    )


if __name__ == "__main__":
    first, second, folder = map(Path, sys.argv[1:4])
    for part in sys.argv[4:] or ["planted", "search", "ablation"]:
        ablation(first, second) if part == "ablation" else {"planted": planted, "search": search}[part](second, folder)
