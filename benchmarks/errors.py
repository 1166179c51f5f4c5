"""Error rates and power of the group tests, on real series with random labels, retraining on every draw.

python -m benchmarks.errors QTAB_DIR [null DATASETS] [power DATASETS]

A dataset is 100 twins, 24 regions and 100 volumes drawn from the cohort, analysed by a narrow default model in five
folds.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import real
from benchmarks.findings.datasets import BAND
from bids_dpn.attribution import behavior, events
from bids_dpn.attribution.contrast import contrast_tables
from bids_dpn.attribution.held_out import explain_run
from bids_dpn.attribution.summaries import Attributions, summarise
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.splits import stratified
from bids_dpn.cohort.target import Target
from bids_dpn.execution.executor import Executor
from bids_dpn.models.fit import fit, reproducible
from bids_dpn.models.spec import Spec
from bids_dpn.series.cleaning import clean
from bids_dpn.stats.groups import ALPHA, Design, distance_test
from bids_dpn.stats.linear import zscore

FAMILIES, REGIONS, VOLUMES, TR = 50, 24, 100, 0.8
SPEC = Spec.of("dualpath-conn", {"width": 8, "max_epochs": 2, "batch_size": 16})
LABELS = ("per person", "per family", "site and motion")
COVARIATES = ["age", "sex", "site"]
EVENT, PLANTED = (60, 76), 8
AMPLITUDES = (0.25, 0.5, 0.75, 1.0, 1.5)


def draw(
    folder: Path, rng: np.random.Generator, labels: str, amplitude: float
) -> tuple[np.ndarray, pd.DataFrame, np.ndarray]:
    """Return series, people, and their motion at each volume. The effect, if any, is in the first regions."""
    everyone, series = real(folder)
    chosen = rng.choice(everyone["family_id"].unique(), FAMILIES, replace=False)
    rows = everyone["family_id"].isin(chosen).to_numpy()
    start = rng.integers(series.shape[1] - VOLUMES)
    regions = rng.choice(series.shape[2], REGIONS, replace=False)
    runs = series[rows, start : start + VOLUMES][..., regions]
    family, _ = pd.factorize(everyone["family_id"][rows])
    site = rng.integers(3, size=FAMILIES)[family]
    restlessness = rng.normal(size=len(family))
    motion = 0.12 * np.exp(0.4 * restlessness[:, None] + 0.5 * rng.normal(size=runs.shape[:2]))
    order = rng.permutation(len(family)) if labels == "per person" else rng.permutation(FAMILIES)[family]
    label = order % 2
    if labels == "site and motion":  # both shape the series and the odds of being a case; the label itself adds nothing
        label = (rng.logistic(size=len(family)) < site - 1 + restlessness).astype(int)
        runs = runs + rng.normal(size=(*runs.shape[:2], 1)) * rng.normal(0, 0.5, (3, 1, REGIONS))[site]
        runs = runs + 3 * motion[..., None] * rng.normal(size=REGIONS)
    runs[label == 1, slice(*EVENT), :PLANTED] += amplitude
    people = everyone[rows][["age", "sex"]]
    people = people.assign(label=label, family=family, site=site.astype(str), mean_fd=motion.mean(axis=1))
    return runs, people, motion


def cleaned(runs: np.ndarray, people: pd.DataFrame, target: Target | None = None) -> Cohort:
    """Pass (people, volumes, regions) through the default cleaning, which spreads whatever was planted in them."""
    volumes = runs.shape[1]
    side_by_side = clean(np.hstack(runs, dtype="f8"), np.empty((volumes, 0)), np.zeros(volumes, bool), TR, BAND)
    clean_runs = np.hsplit(side_by_side, len(runs))
    return Cohort.of(
        list(np.nan_to_num(clean_runs)), np.arange(len(runs)), people, people[COVARIATES], TR, target=target
    )


def held_out(cohort: Cohort, seed: int) -> tuple[Attributions, pd.DataFrame]:
    """Cross-validate, and explain everyone with the model that held them out. Also return the people, with folds."""
    explanations = {}
    folds = np.empty(len(cohort), object)
    for fold, (train, test) in stratified(cohort.labels, cohort.families, 5, seed).items():
        model = fit(SPEC, cohort.subset(train), seed + int(fold))
        folds[test] = fold
        for person in test:
            explanations[person] = explain_run(model, cohort, person, 8)
    # No test here needs the groups' mean maps, which only time-locked runs give.
    runs = cohort.timing.assign(fold=folds, group=cohort.labels, weight=1.0, time_locked=False)
    in_order = [explanations[person] for person in range(len(cohort))]
    return summarise(in_order, runs, cohort), cohort.people.assign(fold=folds)


def null_scores(people: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Make up three scores that run in families and follow site and motion. A few are missing."""
    by_family = rng.normal(size=(FAMILIES, 3))[people["family"]]
    background = 0.5 * (people["site"].astype(int).to_numpy() + zscore(people["mean_fd"].to_numpy()))
    scores = pd.DataFrame(by_family + background[:, None] + rng.normal(size=by_family.shape), people.index)
    return scores.mask(rng.random(scores.shape) < 0.05)


def behavior_verdicts(attributions: Attributions, people: pd.DataFrame, scores: pd.DataFrame) -> dict[str, bool]:
    """Say whether each test relates attribution to the scores, among the cases."""
    cases = people["label"] == 1
    scored = behavior.Scored(scores[cases], people[["age", "sex", "site", "mean_fd", "fold"]], people["family"])
    top_means = pd.DataFrame(index=people.index)
    for path, size in attributions.size.items():
        top = np.argsort(-size[cases].mean(axis=0))[:12]
        top_means[path] = size[:, top].mean(axis=1)
    fingerprints = pd.DataFrame(attributions.median["fused"], people.index)
    by_network = attributions.size["fused"].reshape(len(people), 6, -1)
    networks = pd.DataFrame(by_network.mean(axis=2), people.index)
    tables = {
        "spearman": behavior.correlations(fingerprints, scored, "spearman"),
        "partial": behavior.correlations(top_means, scored, "partial"),
        "plsc": behavior.plsc_tables(networks, scored, 0, 999)["plsc"],
    }
    return {name: table["significant"].any() for name, table in tables.items()}


def contrast_verdicts(attributions: Attributions, design: Design) -> dict[str, bool]:
    """Say whether each test finds that the groups differ in attribution, and where the fused path does."""
    regions = pd.DataFrame({"network": np.arange(REGIONS) // 4, "system": ""})
    tables = contrast_tables(attributions.signed, design, regions)
    verdicts = {name: table["significant"].any() for name, table in tables.items()}
    named = tables["contrast"].query("path == 'fused'")["significant"].to_numpy()
    verdicts |= {"planted region": named[:PLANTED].any(), "untouched region": named[PLANTED:].any()}
    verdicts["fingerprints"] = distance_test(attributions.median["fused"], design)["p"] <= ALPHA
    return verdicts


def event_verdicts(candidates: pd.DataFrame, *, planted: bool) -> dict[str, bool]:
    """Say whether any event is found. Of a planted one: whether it is, whether within three volumes, and any other."""
    significant = candidates[candidates["significant"]]
    if not planted:
        return {"events": len(significant) > 0}
    overlaps = (significant["start"] < EVENT[1]) & (significant["stop"] > EVENT[0])
    offsets = (significant[["start", "stop"]] - list(EVENT)).abs()
    return {
        "event found": overlaps.any(),
        "event within 3": (offsets <= 3).all(axis=1).any(),
        "event others": len(significant) > min(overlaps.sum(), 1),
    }


def trial(task: tuple[Path, int, str, float]) -> dict[tuple[str, str], bool]:
    """Analyse one dataset, and return what each test concluded, by the test's name and its form."""
    folder, seed, labels, amplitude = task
    rng, planted = np.random.default_rng(seed), amplitude > 0
    with reproducible():
        runs, people, motion = draw(folder, rng, labels, amplitude)
        attributions, people = held_out(cleaned(runs, people), seed)
        ours = Design.of(people, people[["age", "sex", "site", "mean_fd"]], seed, 999)
        attention = np.array(attributions.attention)
        nearby_motion = events.motion_around(pd.DataFrame(motion), TR)

        _, _, candidates = events.by_paper(attention, ours.labels)
        by_form = {"paper's rule": event_verdicts(candidates, planted=planted)}
        for form, design in {"ours": ours, "not widened": replace(ours, widening=1.0)}.items():
            _, _, candidates = events.by_cluster_mass(attention, design, nearby_motion)
            by_form[form] = contrast_verdicts(attributions, design) | event_verdicts(candidates, planted=planted)
        if not planted:
            by_form["ours"] |= behavior_verdicts(attributions, people, null_scores(people, rng))
    return {(name, form): verdict for form, verdicts in by_form.items() for name, verdict in verdicts.items()}


def measure(folder: Path, part: str, count: int) -> None:
    """Print the share of datasets in which each test rejects: by kind of label for null, by amplitude for power."""
    if part == "null":
        conditions = [LABELS[seed % len(LABELS)] for seed in range(count)]
        tasks = [(folder, seed, labels, 0.0) for seed, labels in enumerate(conditions)]
    else:
        conditions = [AMPLITUDES[seed % len(AMPLITUDES)] for seed in range(count)]
        tasks = [(folder, seed, "per family", amplitude) for seed, amplitude in enumerate(conditions)]
    outcomes = pd.DataFrame(Executor().map(trial, tasks, part)).sort_index(axis=1)
    rates = outcomes.groupby(np.array(conditions)).mean().T
    rates["all"] = outcomes.mean()
    print(f"\n{part}: share of {count} datasets\n{rates.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    counts = dict(zip(sys.argv[2::2], sys.argv[3::2], strict=True)) or {"null": 500, "power": 100}
    for asked, datasets in counts.items():
        measure(Path(sys.argv[1]), asked, int(datasets))
