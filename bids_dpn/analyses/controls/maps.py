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
from bids_dpn.evaluation.metrics import mean_score
from bids_dpn.models.fit import reproducible
from bids_dpn.models.saved import SavedModel
from bids_dpn.stats.permutation import p_value
from bids_dpn.types import Array

RANDOM_SETS = 19


def _score_without(task: tuple[SavedModel, Cohort, list[Array], str]) -> list[float]:
    """Return a model's AUC, or r, with each set of regions at zero."""
    saved, cohort, region_sets, device = task
    scores = []
    with reproducible():
        model = saved.load(device)
        for removed in region_sets:
            remaining = ~np.isin(np.arange(cohort.n_regions), removed)
            reduced = cohort.with_runs([run * remaining for run in cohort.runs()])
            predictions = cohort.target.decided(model.predict(reduced)).assign(label=cohort.labels)
            scores.append(mean_score([predictions], cohort.target))
    return scores


def removal(engine: Engine, fits: Sequence[Fit], size: Array) -> pd.DataFrame:
    """Score each fold with its top regions set to zero, and with as many random ones. `size` is (people, regions).

    A fold's top regions are its own model's, over both groups, so no held-out label has a say in them.
    """
    count = min(TOP_REGIONS, size.shape[1] // 2)
    tasks = []
    for fit in fits:
        rng = np.random.default_rng(fit.seed)
        ranking = np.argsort(-size[fit.test].mean(axis=0))
        random_sets = [rng.permutation(ranking)[:count] for _ in range(RANDOM_SETS)]
        region_sets = [np.empty(0, int), ranking[:count], *random_sets]
        tasks.append((engine.saved(fit), engine.cohort.subset(fit.test), region_sets, engine.workspace.device))
    by_fold = engine.workspace.executor.map(_score_without, tasks, "Removing regions")
    intact, without_top, *without_random = pd.DataFrame(by_fold).mean()
    p = float(p_value(-without_top, -np.array(without_random))) if np.isfinite(intact) else np.nan
    lead = engine.cohort.target.scoring.lead
    return pd.DataFrame(
        [
            {"metric": f"{lead}_all_regions", "value": intact},
            {"metric": f"{lead}_without_top_regions", "value": without_top, "p": p},
            {"metric": f"{lead}_without_random_regions", "value": np.mean(without_random)},
        ]
    )


def _fused_maps(task: tuple[SavedModel, Cohort, int, str]) -> Array:
    """Return a model's maps of a few people, for each output, end to end."""
    saved, cohort, steps, device = task
    with reproducible():
        outputs, runs = saved.load(device).outputs, range(len(cohort.owners))
        return np.vstack([explain_run(model, cohort, run, steps)["fused"] for model in outputs for run in runs])


def _region_sizes(maps: Array) -> Array:
    return np.abs(maps).sum(axis=0)


def shuffled_labels(engine: Engine, fit: Fit, steps: int) -> pd.DataFrame:
    """Correlate one fold's maps with those of a refit on shuffled labels and, for scale, on the true ones."""
    shuffled = fit.labels.copy()
    shuffled[fit.train] = np.random.default_rng(fit.seed).permutation(shuffled[fit.train])
    reseeded = replace(fit, seed=seed_for(fit.seed, 1))
    refits = {"another_seed": reseeded, "shuffled_labels": replace(reseeded, labels=shuffled)}
    engine.run(list(refits.values()), "Refitting on shuffled labels")
    people = engine.cohort.subset(fit.test[:PEOPLE_PER_TASK])
    tasks = [(engine.saved(one), people, steps, engine.workspace.device) for one in (fit, *refits.values())]
    original, *others = engine.workspace.executor.map(_fused_maps, tasks, "Explaining the refits")
    rows = []
    for level, reduced in (("cell", np.ravel), ("region", _region_sizes)):
        for name, maps in zip(refits, others, strict=True):
            r = np.corrcoef(reduced(original), reduced(maps))[0, 1]
            rows.append({"metric": f"{level}_correlation_{name}", "value": r})
    return pd.DataFrame(rows)
