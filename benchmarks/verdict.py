"""How often the report's first line is wrong, and its power, on real series, retraining on every draw.

python -m benchmarks.verdict QTAB_DIR [null DATASETS] [confounded DATASETS] [power DATASETS] [width CHANNELS]
    [target two|number|skewed|several]

The datasets and the narrow default model are those of `benchmarks.errors`. Beside the verdict stands the standard rule:
a plain bootstrap interval above chance, and a corrected t-test of the gain over the confounds baseline.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.errors import SPEC, cleaned, draw
from benchmarks.targets import retargeted
from bids_dpn.analyses.facts import flattened
from bids_dpn.analyses.performance import Performance, cross_validate
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.data import Cohort
from bids_dpn.evaluation.engine import Engine
from bids_dpn.evaluation.scheme import Scheme
from bids_dpn.execution.executor import Executor, Workspace
from bids_dpn.execution.interpreter import exempt_imports_from_collection, relax_garbage_collection
from bids_dpn.models.fit import reproducible
from bids_dpn.options import groups
from bids_dpn.stats.permutation import bootstrap_counts

DESIGNS = {
    "null": ("per person", "per family", "15% cases"),
    "confounded": ("site and motion", "site, 96:4", "sex, 85:15", "age, at both ends"),
    "power": ("effect 0.3", "effect 0.5", "effect 0.7", "effect 0.7 and sex"),
}
COUPLED = 8  # regions


def coupled(runs: np.ndarray, strength: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add to a few regions one real, smooth time course of each person's own, as strongly as their `strength` says."""
    regions = rng.permutation(runs.shape[2])
    common = runs[:, ::-1, regions[-1], None]
    changed = runs.copy()
    changed[..., regions[:COUPLED]] += strength[:, None, None] * common
    return changed


def dataset(folder: Path, design: str, kind: str, rng: np.random.Generator) -> Cohort:
    """Return a cohort of this design. Where a confound sets the odds of being a case, the series show it plainly."""
    runs, people, _ = draw(folder, rng, design if design in ("per person", "site and motion") else "per family", 0.0)
    count = len(people)
    if design == "15% cases":
        people["label"] = (rng.permutation(count) < 0.15 * count).astype(int)
    if design == "site, 96:4":
        people["site"] = (people["family"] % 2).astype(str)
        shown, odds = people["site"] == "1", 0.96
    elif "sex" in design:
        shown, odds = people["sex"] == "F", 0.85
    elif "age" in design:
        people["age"] = rng.uniform(8, 18, count)
        shown, odds = (people["age"] - 13).abs() > 2.5, 0.85
    else:
        shown = None
    if shown is not None:
        people["label"] = (shown ^ (rng.permutation(count) >= odds * count)).astype(int)
        strength = (people["age"] - 13).abs() / 2.5 if "age" in design else 1.5 * shown
        runs = coupled(runs, strength.to_numpy(), rng)
    if design.startswith("effect"):
        runs = coupled(runs, float(design.split()[1]) * people["label"].to_numpy(), rng)
    if kind == "two":
        return cleaned(runs, people)
    return cleaned(runs, *retargeted(people, kind, int(rng.integers(2**31))))


def standard_rule(performance: Performance, cohort: Cohort, rng: np.random.Generator) -> tuple[bool, bool]:
    """Say whether a plain bootstrap tells the groups apart, and whether the model then beats the confounds too."""
    counts = bootstrap_counts(cohort.families.max() + 1, 1000, rng)
    lead, chance = cohort.target.scoring.lead, cohort.target.scoring.chance
    by_fold = []
    for _, fold in performance.predictions.groupby("fold"):
        families = cohort.families[cohort.people.index.get_indexer(fold["participant_id"])]
        by_fold.append(cohort.target.metrics(fold, counts[:, families])[lead])
    apart = pd.DataFrame(by_fold).mean().quantile(0.025) > chance
    gain = performance.tables["comparisons"].query(f"metric == '{lead}'")["ci_low"].item()
    return apart, apart and gain > 0


def trial(task: tuple[Path, int, str, int, str]) -> dict[str, float]:
    """Cross-validate one dataset as the command does, and return what each rule concluded."""
    folder, seed, design, width, kind = task
    rng = np.random.default_rng(seed)
    exempt_imports_from_collection()
    with reproducible(), tempfile.TemporaryDirectory() as work:
        cohort = dataset(folder, design, kind, rng)
        regions = pd.DataFrame({"name": np.arange(cohort.n_regions).astype(str)})
        sample = Sample(cohort, cohort.people, pd.DataFrame(), regions, "", "", pd.DataFrame())
        options = groups.Model(model=SPEC.model).model_copy(update={"baselines": ["none", "confounds"]})
        training = groups.Training(width=width, max_epochs=SPEC.max_epochs, batch_size=SPEC.batch_size)
        engine = Engine(cohort, "", Workspace(Executor(1), Path(work)))
        performance = cross_validate(sample, Scheme(engine, options, training, seed))
    facts = flattened(performance.facts)
    apart, credited = standard_rule(performance, cohort, rng)
    return {
        "told apart": facts["Verdict"] != "none",
        "brain credited": facts["Verdict"] == "brain",
        "standard: told apart": apart,
        "standard: brain credited": credited,
        "score of the series alone": facts["BrainScore"],
    }


def measure(folder: Path, part: str, count: int, width: int, kind: str) -> None:
    """Print the share of datasets with each conclusion, by design."""
    designs = np.resize(DESIGNS[part], count)
    tasks = [(folder, seed, str(design), width, kind) for seed, design in enumerate(designs)]
    outcomes = pd.DataFrame(Executor().map(trial, tasks, part))
    rates = outcomes.groupby(designs, sort=False).mean().T.assign(all=outcomes.mean())
    print(f"\n{part}: share of {count} datasets\n{rates.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    relax_garbage_collection()
    given = dict(zip(sys.argv[2::2], sys.argv[3::2], strict=True))
    channels, target_kind = int(given.pop("width", SPEC.width)), given.pop("target", "two")
    for asked, datasets in (given or {"null": 500, "confounded": 400, "power": 80}).items():
        measure(Path(sys.argv[1]), asked, int(datasets), channels, target_kind)
