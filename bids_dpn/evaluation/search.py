"""Nested search: each outer fit's settings are chosen on inner folds of its own training set."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import optuna
import pandas as pd
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.splits import fewest_families, seed_for, stratified
from bids_dpn.cohort.target import Target
from bids_dpn.errors import DataError
from bids_dpn.evaluation.engine import Engine, Fit
from bids_dpn.evaluation.metrics import mean_score
from bids_dpn.models.kinds import KINDS, Choice, IntegerRange, SearchRange
from bids_dpn.models.spec import Spec

INNER_FOLDS = 5
PRUNED_RUNGS = 3  # inner folds that a pruned search uses
REDUCTION_FACTOR = 4  # one trial in this many goes on to the next inner fold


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
    """The search for one outer fit. A trial is one draw of `settings`, and is known by its position among them.

    `surviving` are the trials not yet pruned, and `predictions` holds each trial's for the inner folds run so far.
    """

    target: Target
    outer: Fit
    inner: list[Fit]
    settings: list[dict[str, Any]]
    surviving: list[int]
    predictions: dict[int, list[pd.DataFrame]] = field(default_factory=dict)

    def spec(self, trial: int) -> Spec:
        return replace(self.outer.spec, **self.settings[trial])

    def job(self, trial: int, fold: int) -> Fit:
        return replace(self.inner[fold], spec=self.spec(trial))

    def score(self, trial: int) -> float:
        return mean_score(self.predictions[trial], self.target)

    def ranked(self) -> list[int]:
        """Return the surviving trials, best first."""
        return sorted(self.surviving, key=lambda trial: -self.score(trial))

    def prune(self) -> None:
        n_surviving = max(2, round(len(self.surviving) / REDUCTION_FACTOR))
        self.surviving = self.ranked()[:n_surviving]

    def best_fit(self) -> Fit:
        """Return the outer fit with the best trial's settings."""
        return replace(self.outer, spec=self.spec(self.ranked()[0]))

    def rows(self) -> list[dict[str, Any]]:
        """Describe every trial."""
        best = self.ranked()[0]
        return [
            {
                "repeat": self.outer.repeat,
                "fold": self.outer.fold,
                "trial": trial + 1,
                **settings,
                "inner_folds": len(self.predictions[trial]),
                self.target.scoring.lead: self.score(trial),
                "chosen": trial == best,
            }
            for trial, settings in enumerate(self.settings)
        ]


def _inner_fits(cohort: Cohort, outer: Fit) -> list[Fit]:
    """Split an outer fit's training set into folds. One that lacks a class has no full score, and is left out."""
    strata = cohort.target.strata(outer.labels[outer.train])
    families = cohort.families[outer.train]
    n_folds = min(INNER_FOLDS, fewest_families(strata, families))
    if n_folds < 2:
        raise DataError(
            f"Fold {outer.fold} trains on one family of a class, too few for inner folds. Leave out --search-trials."
        )
    fits = []
    for index, (train, test) in enumerate(stratified(strata, families, n_folds, outer.seed).values()):
        if set(strata[test]) == set(strata):
            seed = seed_for(outer.seed, index)
            fits.append(replace(outer, train=outer.train[train], test=outer.train[test], seed=seed, keep_model=False))
    return fits


def _draw_settings(outer: Fit, trials: int, fixed: Collection[str]) -> list[dict[str, Any]]:
    """Draw each trial's settings at random, except those that are `fixed`."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(outer.seed))
    distributions = {name: values for name, values in space(outer.spec.model).items() if name not in fixed}
    return [study.ask(distributions).params for _ in range(trials)]


def _run_rung(engine: Engine, searches: list[_Search], folds: Sequence[int]) -> None:
    """Run the surviving trials of every search on these inner folds, all in one list of fits."""
    pending = []
    for search in searches:
        for trial in search.surviving:
            pending += [(search, trial, fold) for fold in folds if fold < len(search.inner)]
    results = engine.run([search.job(trial, fold) for search, trial, fold in pending], "Searching settings")
    for (search, trial, _), predictions in zip(pending, results, strict=True):
        search.predictions.setdefault(trial, []).append(predictions)


def tune(
    engine: Engine, outer: Sequence[Fit], trials: int, fixed: Collection[str], *, prune: bool
) -> tuple[list[Fit], pd.DataFrame]:
    """Return the outer fits with their best settings by their inner score, and a table of every trial.

    Pruning is successive halving over inner folds: all trials on the first, the best quarter on the second, the best of
    those on the third. Each of these rungs ends before the next starts, so the outcome does not depend on which worker
    finishes first. Settings named in `fixed` are not searched.
    """
    searches = [
        _Search(
            engine.cohort.target,
            job,
            _inner_fits(engine.cohort, job),
            _draw_settings(job, trials, fixed),
            list(range(trials)),
        )
        for job in outer
    ]
    if prune:
        for fold in range(PRUNED_RUNGS):
            _run_rung(engine, searches, [fold])
            for search in searches:
                search.prune()
    else:
        _run_rung(engine, searches, range(INNER_FOLDS))
    table = pd.DataFrame([row for search in searches for row in search.rows()])
    return [search.best_fit() for search in searches], table
