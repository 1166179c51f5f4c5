"""Nested search: each outer fit's settings are chosen on inner folds of its own training set."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import optuna
import pandas as pd
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from bids_dpn.cohort.splits import fewest_families, seed_for, stratified
from bids_dpn.errors import DataError
from bids_dpn.evaluation.engine import Engine, Fit
from bids_dpn.evaluation.metrics import mean_auc
from bids_dpn.models.kinds import KINDS, Choice, IntegerRange, SearchRange

INNER_FOLDS = 5
PRUNED_RUNGS = 3
SURVIVING = 4  # one trial in this many goes on to the next inner fold


def _distribution(values: SearchRange) -> BaseDistribution:
    if isinstance(values, Choice):
        return CategoricalDistribution(values.values)
    if isinstance(values, IntegerRange):
        return IntDistribution(values.low, values.high)
    return FloatDistribution(values.low, values.high, log=values.log)


def space(model: str) -> dict[str, BaseDistribution]:
    """Return the distributions that a model's settings are drawn from."""
    return {setting: _distribution(values) for setting, values in KINDS[model].search_space.items()}


@dataclass
class _Search:
    """The search for one outer fit."""

    outer: Fit
    inner: list[Fit]
    draws: list[dict[str, Any]]
    alive: list[int]
    results: dict[int, list[pd.DataFrame]] = field(default_factory=dict)

    def job(self, trial: int, fold: int) -> Fit:
        return replace(self.inner[fold], spec=replace(self.outer.spec, **self.draws[trial]))

    def ranked(self) -> list[int]:
        return sorted(self.alive, key=lambda trial: -mean_auc(self.results[trial]))

    def rows(self) -> list[dict[str, Any]]:
        place, best = {"repeat": self.outer.repeat, "fold": self.outer.fold}, self.ranked()[0]
        return [
            {
                **place,
                "trial": trial + 1,
                **draw,
                "inner_folds": len(self.results[trial]),
                "auc": mean_auc(self.results[trial]),
                "chosen": trial == best,
            }
            for trial, draw in enumerate(self.draws)
        ]


def _start(engine: Engine, outer: Fit, trials: int, fixed: Collection[str]) -> _Search:
    labels, families = outer.labels[outer.train], engine.cohort.families[outer.train]
    if (count := min(INNER_FOLDS, fewest_families(labels, families))) < 2:
        raise DataError(
            f"Fold {outer.fold} trains on one family of a class, too few for inner folds. Leave out --search-trials."
        )
    splits = stratified(labels, families, count, outer.seed).values()
    inner = [
        replace(outer, train=outer.train[a], test=outer.train[b], seed=seed_for(outer.seed, i), keep_model=False)
        for i, (a, b) in enumerate(splits)
    ]
    inner = [job for job in inner if len(set(outer.labels[job.test])) == 2]
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(outer.seed))
    ranges = {name: distribution for name, distribution in space(outer.spec.model).items() if name not in fixed}
    return _Search(outer, inner, [study.ask(ranges).params for _ in range(trials)], list(range(trials)))


def tune(
    engine: Engine, outer: Sequence[Fit], trials: int, fixed: Collection[str], *, prune: bool
) -> tuple[list[Fit], pd.DataFrame]:
    """Return the outer fits with their best settings by inner AUC, and a table of every trial.

    Pruning is successive halving over inner folds: all trials on the first, the best quarter on the second, the best of
    those on the third. Each rung ends before the next starts, so the outcome does not depend on which worker finishes
    first.
    """
    searches = [_start(engine, job, trials, fixed) for job in outer]
    for rung in [[fold] for fold in range(PRUNED_RUNGS)] if prune else [list(range(INNER_FOLDS))]:
        todo = [
            (search, trial, fold)
            for search in searches
            for trial in search.alive
            for fold in rung
            if fold < len(search.inner)
        ]
        results = engine.run([search.job(trial, fold) for search, trial, fold in todo], "Searching settings")
        for (search, trial, _), result in zip(todo, results, strict=True):
            search.results.setdefault(trial, []).append(result[["label", "fused"]])
        for search in searches:
            search.alive = search.ranked()[: max(2, round(len(search.alive) / SURVIVING))]
    tuned = [
        replace(search.outer, spec=replace(search.outer.spec, **search.draws[search.ranked()[0]]))
        for search in searches
    ]
    return tuned, pd.DataFrame([row for search in searches for row in search.rows()])
