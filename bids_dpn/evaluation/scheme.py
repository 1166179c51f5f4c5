"""How one study is cross-validated: its splits, each model's recipe, and any search."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_dpn.cohort.splits import Splits, by_column, seed_for, stratified
from bids_dpn.evaluation.engine import Engine, Fit, folds
from bids_dpn.models import kinds
from bids_dpn.models.spec import Spec
from bids_dpn.options import groups
from bids_dpn.types import Array

SIZE_OPTIONS = ("max_epochs", "width")  # these reach every network, and the others only the main model


def baselines(options: groups.Model) -> list[str]:
    """List the models that the main one is compared with."""
    named = list(options.baselines)
    if "all" in named:
        named = [*kinds.networks(), *kinds.classical()]
    if "none" not in named:
        named = [*kinds.references(), *named]
    return [name for name in dict.fromkeys(named) if name not in (options.model, "none")]


@dataclass(frozen=True)
class Scheme:
    """Lays out fits for the `engine` to run.

    `given_folds` is each person's value of --fold-column. `screen_covariates` withholds any covariate that nearly gives
    the class away; it is off where the user named them.
    """

    engine: Engine
    options: groups.Model
    training: groups.Training
    seed: int
    given_folds: pd.Series | None = None
    screen_covariates: bool = True

    def spec(self, model: str) -> Spec:
        """Return a model's recipe, with the options that apply to it."""
        overrides = self.training.model_dump()
        if model != self.options.model:
            shared = SIZE_OPTIONS if kinds.KINDS[model].is_network else ()
            overrides = {name: overrides[name] for name in shared}
        return Spec.of(model, overrides | {"screen": self.screen_covariates})

    def random_splits(self, repeat: int = 1) -> Splits:
        """Split at random, by family and in proportion to the classes."""
        cohort = self.engine.cohort
        count = min(self.options.folds, np.bincount(cohort.strata).max())
        splits = stratified(cohort.strata, cohort.families, count, seed_for(self.seed, repeat))
        return {name: (train, test) for name, (train, test) in splits.items() if len(test)}

    def splits(self, repeat: int = 1) -> Splits:
        """Return the folds that were given, or else random ones."""
        if self.given_folds is not None:
            return by_column(self.given_folds, self.engine.cohort.families)
        return self.random_splits(repeat)

    def fits(self, model: str, splits: Splits, repeat: int = 1, labels: Array | None = None) -> list[Fit]:
        """List a model's fits on these splits, with the true labels unless others are given."""
        if labels is None:
            labels = self.engine.cohort.labels
        return folds(self.spec(model), splits, labels, self.seed, repeat)

    def tuned(self, fits: list[Fit]) -> tuple[list[Fit], pd.DataFrame]:
        """Return the fits with the settings that a search chooses for each, and its trials. Without one, no trials."""
        if not self.options.search_trials:
            return fits, pd.DataFrame()
        from bids_dpn.evaluation.search import tune

        fixed = self.training.model_dump(exclude_none=True)
        return tune(self.engine, fits, self.options.search_trials, fixed, prune=self.options.search_pruning == "yes")
