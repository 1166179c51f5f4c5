"""What --dry-run says of a group analysis."""

import pandas as pd

from bids_dpn.evaluation.controls import applicable
from bids_dpn.options.config import Config
from bids_dpn.workflows.evaluation import baselines

# Core-seconds per million volumes of 246 regions, from the benchmarks.
TRAINING = {
    "dualpath-conn": 380,
    "dualpath": 330,
    "global": 330,
    "attention": 330,
    "lstm": 400,
    "stdnn": 450,
    "majority": 0,
    "confounds": 0,
}
CLASSICAL = 50
ATTRIBUTION = {"dualpath-conn": 1100, "dualpath": 650}
CAPTUM = 800
PRUNED_FITS, UNPRUNED_FITS = 1.4, 5  # for each trial


def forecast(
    people: pd.DataFrame, runs: pd.DataFrame, covariates: pd.DataFrame, regions: int, config: Config, workers: int
) -> str:
    """List the exclusions, and estimate the time and disk space of the analysis itself."""
    lines = [f"Would exclude {name}: {reason}" for name, reason in people["reason"][~people["included"]].items()]
    partly = runs[~runs["included"] & runs["participant_id"].isin(people.index[people["included"]])]
    lines += [f"Would exclude run {run.source}: {run.reason}" for run in partly.itertuples()]
    people, millions = people[people["included"]], runs["volumes"][runs["included"]].sum() / 1e6
    folds = people["fold"].nunique() if "fold" in people else config.folds
    controls = applicable(config, people, covariates)[0]
    search = 1 + config.search_trials * (PRUNED_FITS if config.search_pruning == "yes" else UNPRUNED_FITS)
    fits = folds * (
        (config.repeats + config.permutations) * search + ("projection" in controls) + 2 * ("combat" in controls)
    )
    fits += people["site"].nunique() * search * ("site" in controls)
    cost = fits * TRAINING[config.model] + folds * config.repeats * sum(
        TRAINING.get(name, CLASSICAL) for name in baselines(config)
    )
    cost = 0 if config.trained_model else cost * (1 - 1 / folds)
    if not config.skip_attribution:
        cost += ATTRIBUTION.get(config.model, CAPTUM) * config.ig_steps / 50 * (folds if config.trained_model else 1)
    megabytes = 7 * folds + millions * regions * 4 * (1 if config.skip_attribution else 6)
    lines.append(
        f"Analysis of {len(people)} participants: expect about {0.5 + cost * millions / workers / 60:.1f} min on "
        f"{workers} cores, and {megabytes:.0f} MB of disk space."
    )
    return "\n".join(lines)
