"""How one study is cross-validated: its splits, each model's recipe, and any search."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_dpn.cohort.splits import Splits, by_column, joined_by_family, seed_for, stratified, without_relatives
from bids_dpn.cohort.target import Target
from bids_dpn.errors import UsageError
from bids_dpn.evaluation.engine import Engine, Fit, folds
from bids_dpn.models import kinds
from bids_dpn.models.spec import Spec
from bids_dpn.options import groups
from bids_dpn.types import Array

UNITS_IN_A_FOLD = 3  # at least, so that matched sets which are joined by family leave the folds even
SIZE_OPTIONS = ("max_epochs", "width")  # these reach every network, and the others only the main model


def baselines(options: groups.Model, target: Target) -> list[str]:
    """List the models that the main one is compared with."""

    def suits(name: str) -> bool:
        return not target.is_number or kinds.KINDS[name].predicts_numbers

    named = [name for name in options.baselines if name not in ("all", "none")]
    if unsuited := [name for name in named if not suits(name)]:
        raise UsageError(f"--baselines {unsuited[0]} needs groups, and {target.name} is a number. Use ridge instead.")
    if "all" in options.baselines:
        named = list(filter(suits, [*kinds.networks(), *kinds.classical()]))
    if "none" not in options.baselines or "all" in options.baselines:
        named = [*kinds.references(), *named]
    named = [target.scoring.constant if name in ("majority", "mean") else name for name in named]
    return [name for name in dict.fromkeys(named) if name != options.model]


@dataclass(frozen=True)
class Scheme:
    """Lays out fits for the `engine` to run.

    `given_folds` is each person's value of --fold-column, and `matched_sets` their set under --match.
    `screen_covariates` withholds any covariate that nearly gives
    the class away; it is off where the user named them.
    """

    engine: Engine
    options: groups.Model
    training: groups.Training
    seed: int
    given_folds: pd.Series | None = None
    screen_covariates: bool = True
    matched_sets: pd.Series | None = None

    def spec(self, model: str) -> Spec:
        """Return a model's recipe, with the options that apply to it."""
        overrides = self.training.model_dump()
        if model != self.options.model:
            shared = SIZE_OPTIONS if kinds.KINDS[model].is_network else ()
            overrides = {name: overrides[name] for name in shared}
        return Spec.of(model, overrides | {"screen": self.screen_covariates})

    def random_splits(self, repeat: int = 1) -> Splits:
        """Split at random, by family and matched set, and in proportion to the strata."""
        cohort = self.engine.cohort
        count = min(self.options.folds, int(np.bincount(cohort.strata).max()))
        units = cohort.families
        if self.matched_sets is not None:
            sets = self.matched_sets[cohort.people.index].to_numpy()
            units = joined_by_family(sets, cohort.families, len(cohort) // (UNITS_IN_A_FOLD * count))
        splits = without_relatives(
            stratified(cohort.strata, units, count, seed_for(self.seed, repeat)), cohort.families
        )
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
