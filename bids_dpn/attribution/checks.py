"""Two checks that the maps mean something: the top regions matter, and the maps depend on the labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_dpn.attribution.held_out import PEOPLE_PER_TASK, explain_run
from bids_dpn.attribution.regions import TOP_REGIONS
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.splits import seed_for
from bids_dpn.evaluation.engine import Engine, Fit
from bids_dpn.models.fit import reproducible
from bids_dpn.models.saved import SavedModel
from bids_dpn.stats.permutation import p_value
from bids_dpn.stats.separation import auc
from bids_dpn.types import Array

RANDOM_SETS = 19


def _without(task: tuple[SavedModel, Cohort, list[Array], str]) -> list[float]:
    saved, cohort, sets, device = task
    with reproducible():
        model, regions = saved.load(device), np.arange(cohort.series.shape[1])
        cohorts = (cohort.with_runs([run * ~np.isin(regions, removed) for run in cohort.runs()]) for removed in sets)
        return [auc(cohort.labels, model.predict(changed)["fused"].to_numpy()) for changed in cohorts]


def removal(engine: Engine, main: Sequence[Fit], size: Array) -> pd.DataFrame:
    """Score each fold with its top regions set to zero, and with as many random ones. `size` is (people, regions).

    A fold's top regions are its own model's, over both groups, so no held-out label has a say in them.
    """
    count, tasks = min(TOP_REGIONS, size.shape[1] // 2), []
    for job in main:
        rng, top = np.random.default_rng(job.seed), np.argsort(-size[job.test].mean(0))
        sets = [top[:0], top[:count], *(rng.permutation(top)[:count] for _ in range(RANDOM_SETS))]
        tasks.append((engine.saved(job), engine.cohort.subset(job.test), sets, engine.device))
    whole, without_top, *others = pd.DataFrame(engine.executor.map(_without, tasks, "Removing regions")).mean()
    values = {
        "auc_all_regions": whole,
        "auc_without_top_regions": without_top,
        "auc_without_random_regions": np.mean(others),
    }
    p = float(p_value(-without_top, -np.array(others))) if np.isfinite(whole) else np.nan
    return pd.DataFrame({"metric": list(values), "value": list(values.values()), "p": [np.nan, p, np.nan]})


def _maps(task: tuple[SavedModel, Cohort, int, str]) -> list[Array]:
    saved, cohort, steps, device = task
    with reproducible():
        model = saved.load(device)
        return [explain_run(model, cohort, run, steps)["fused"] for run in range(len(cohort.owners))]


def shuffled_labels(engine: Engine, job: Fit, steps: int) -> pd.DataFrame:
    """Correlate one fold's maps with those of a refit on shuffled labels and, for scale, on the true ones."""
    labels, again = job.labels.copy(), replace(job, seed=seed_for(job.seed, 1))
    labels[job.train] = np.random.default_rng(job.seed).permutation(labels[job.train])
    refits = {"another_seed": again, "shuffled_labels": replace(again, labels=labels)}
    engine.run(list(refits.values()), "Refitting on shuffled labels")
    people = engine.cohort.subset(job.test[:PEOPLE_PER_TASK])
    tasks = [(engine.saved(fit), people, steps, engine.device) for fit in (job, *refits.values())]
    original, *others = map(np.vstack, engine.executor.map(_maps, tasks, "Explaining the refits"))
    rows = [
        {"metric": f"{kind}_correlation_{name}", "value": np.corrcoef(reduce(original), reduce(maps))[0, 1]}
        for kind, reduce in (("cell", np.ravel), ("region", lambda values: np.abs(values).sum(0)))
        for name, maps in zip(refits, others, strict=True)
    ]
    return pd.DataFrame(rows)
