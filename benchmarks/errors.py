"""Error rates and power of the group tests, on real series with random labels, retraining on every draw.

python -m benchmarks.errors QTAB_DIR [null DATASETS] [power DATASETS]

A dataset is 100 twins, 24 regions and 100 volumes drawn from the cohort, analysed by a narrow default model in five
folds.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import real
from bids_dpn.attribution import behavior, events
from bids_dpn.attribution.contrast import contrast_tables
from bids_dpn.attribution.held_out import explain_run
from bids_dpn.attribution.regions import Collected, collect
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.splits import stratified
from bids_dpn.execution.executor import Executor
from bids_dpn.models.fit import fit, reproducible
from bids_dpn.models.spec import Spec
from bids_dpn.stats.groups import ALPHA, Design, distance_test
from bids_dpn.stats.linear import zscore

FAMILIES, REGIONS, VOLUMES, TR = 50, 24, 100, 0.8
SPEC = Spec.of("dualpath-conn", {"width": 8, "max_epochs": 2, "batch_size": 16})
LABELS = ("per person", "per family", "site and motion")
EVENT, PLANTED = (60, 76), 8
AMPLITUDES = (0.25, 0.5, 0.75, 1.0, 1.5)


def draw(folder: Path, rng: np.random.Generator, labels: str, amplitude: float) -> tuple[Cohort, np.ndarray]:
    """Return a cohort, and each person's motion at each volume. The effect, if any, is in the first regions."""
    everyone, series = real(folder)
    rows = everyone["family_id"].isin(rng.choice(everyone["family_id"].unique(), FAMILIES, replace=False)).to_numpy()
    start = rng.integers(series.shape[1] - VOLUMES)
    runs = series[rows, start : start + VOLUMES][..., rng.choice(series.shape[2], REGIONS, replace=False)]
    people, family = everyone[rows][["age", "sex"]], pd.factorize(everyone["family_id"][rows])[0]
    site, restless = rng.integers(3, size=FAMILIES)[family], rng.normal(size=len(family))
    motion = 0.12 * np.exp(0.4 * restless[:, None] + 0.5 * rng.normal(size=runs.shape[:2]))
    label = rng.permutation(len(family)) % 2 if labels == "per person" else rng.permutation(FAMILIES)[family] % 2
    if labels == "site and motion":  # both shape the series and the odds of being a case; the label itself adds nothing
        label = (rng.logistic(size=len(family)) < site - 1 + restless) * 1
        runs = runs + rng.normal(size=(*runs.shape[:2], 1)) * rng.normal(0, 0.5, (3, 1, REGIONS))[site]
        runs = runs + 3 * motion[..., None] * rng.normal(size=REGIONS)
    runs[label == 1, slice(*EVENT), :PLANTED] += amplitude
    people = people.assign(label=label, family=family, site=site.astype(str), mean_fd=motion.mean(1))
    return Cohort.of(
        [np.nan_to_num(zscore(run)) for run in runs], np.arange(len(runs)), people, people[["age", "sex", "site"]], TR
    ), motion


def held_out(cohort: Cohort, seed: int) -> tuple[Collected, pd.DataFrame]:
    """Cross-validate, and explain everyone with the model that held them out."""
    explained, folds = {}, np.empty(len(cohort), object)
    for fold, (train, test) in stratified(cohort.labels, cohort.families, 5, seed).items():
        model, folds[test] = fit(SPEC, cohort.subset(train), seed + int(fold)), fold
        explained |= {person: explain_run(model, cohort, person, 8) for person in test}
    runs = pd.DataFrame(
        {
            "fold": folds,
            "group": cohort.labels,
            "length": VOLUMES,
            "weight": 1.0,
            "run": "",
            "source": "",
            "time_locked": False,
        }
    )
    return collect((explained[person] for person in range(len(cohort))), runs), cohort.people.assign(fold=folds)


def scores_reject(found: Collected, people: pd.DataFrame, rng: np.random.Generator) -> Iterator[tuple[str, bool]]:
    """Test made-up scores, which run in families and follow site and motion, among the cases."""
    cases, shared = people["label"] == 1, rng.normal(size=(FAMILIES, 3))[people["family"]]
    background = 0.5 * (people["site"].astype(int) + zscore(people["mean_fd"].to_numpy())).to_numpy()[:, None]
    scores = pd.DataFrame(shared + background + rng.normal(size=shared.shape), people.index).mask(
        rng.random(shared.shape) < 0.05
    )
    scored = behavior.Scored(scores[cases], people[["age", "sex", "site", "mean_fd", "fold"]], people["family"])
    top = {path: size[:, np.argsort(-size[cases].mean(0))[:12]].mean(1) for path, size in found.size.items()}
    yield (
        "spearman",
        behavior.correlations(pd.DataFrame(found.median["fused"], people.index), scored, "spearman")[
            "significant"
        ].any(),
    )
    yield "partial", behavior.correlations(pd.DataFrame(top, people.index), scored, "partial")["significant"].any()
    networks = pd.DataFrame(found.size["fused"].reshape(len(people), 6, -1).mean(2), people.index)
    yield "plsc", behavior.plsc_tables(networks, scored, 0, 999)["plsc"]["significant"].any()


def located(candidates: pd.DataFrame) -> dict[str, bool]:
    """Say whether the planted event is found, whether within three volumes, and whether any other is."""
    found = candidates[candidates["significant"]]
    hit = (found["start"] < EVENT[1]) & (found["stop"] > EVENT[0])
    return {
        "found": hit.any(),
        "within 3": ((found[["start", "stop"]] - list(EVENT)).abs() <= 3).all(axis=1).any(),
        "others": len(found) > min(hit.sum(), 1),
    }


def trial(task: tuple[Path, int, str, float]) -> dict[tuple[str, str], bool]:
    """Analyse one dataset, and return what each test concluded."""
    folder, seed, labels, amplitude = task
    rng = np.random.default_rng(seed)
    with reproducible():
        cohort, motion = draw(folder, rng, labels, amplitude)
        found, people = held_out(cohort, seed)
        ours, attention = (
            Design.of(people, people[["age", "sex", "site", "mean_fd"]], seed, 999),
            np.array(found.traces["attention_weights"]),
        )
        regions = pd.DataFrame({"network": np.arange(REGIONS) // 4, "system": ""})
        rules, verdicts = {"paper's rule": events.by_paper(attention, ours.labels)[2]}, {}
        for form, design in {"ours": ours, "not widened": replace(ours, widening=1.0)}.items():
            rules[form] = events.by_cluster_mass(attention, design, events.motion_around(pd.DataFrame(motion), TR))[2]
            verdicts |= {
                (name, form): table["significant"].any()
                for name, table in contrast_tables(found.signed, design, regions).items()
            }
            verdicts["fingerprints", form] = distance_test(found.median["fused"], design)["p"] <= ALPHA
        if amplitude:
            return verdicts | {
                (f"event {name}", form): value
                for form, table in rules.items()
                for name, value in located(table).items()
            }
        verdicts |= {(name, "ours"): value for name, value in scores_reject(found, people, rng)}
    return verdicts | {("events", form): table["significant"].any() for form, table in rules.items()}


if __name__ == "__main__":
    counts = dict(zip(sys.argv[2::2], map(int, sys.argv[3::2]), strict=True)) or {"null": 500, "power": 100}
    for part, count in counts.items():
        cases = [(LABELS[n % 3], 0.0) if part == "null" else (LABELS[1], AMPLITUDES[n % 5]) for n in range(count)]
        tasks = [(Path(sys.argv[1]), seed, *case) for seed, case in enumerate(cases)]
        outcomes = pd.DataFrame(Executor().map(trial, tasks, part)).sort_index(axis=1)
        rates = (
            outcomes.groupby(np.array([case[part == "power"] for case in cases])).mean().T.assign(all=outcomes.mean())
        )
        print(f"\n{part}: share of {count} datasets\n{rates.round(3).to_string()}", flush=True)
