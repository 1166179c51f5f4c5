"""What --dry-run says of a group analysis: who would be excluded, and the time and disk space."""

import pandas as pd

from bids_dpn.cohort.target import Target
from bids_dpn.evaluation.scheme import baselines
from bids_dpn.models.kinds import KINDS
from bids_dpn.options import groups

FITS_FOR_A_TRIAL = {"yes": 1.4, "no": 5}  # by --search-pruning
REFITS = {"projection": 1, "combat": 2}  # cross-validations that each control adds
FINDINGS_COST = 60  # seconds for a million volumes
COSTED_STEPS = 50  # of the attribution cost in a ModelKind
MEGABYTES_A_MODEL = 8
COPIES_WITH_ATTRIBUTION = 7  # of the series: the cohort, and a map for each path


def exclusions(people: pd.DataFrame, runs: pd.DataFrame) -> list[str]:
    """List the people who are left out, and the runs that are left out of those who are not."""
    lines = [f"Would exclude {name}: {reason}" for name, reason in people["reason"][~people["included"]].items()]
    owner_is_included = runs["participant_id"].isin(people.index[people["included"]])
    for run in runs[owner_is_included & ~runs["included"]].itertuples():
        lines.append(f"Would exclude run {run.source}: {run.reason}")
    return lines


def _training_cost(
    options: groups.Model, target: Target, controls: list[str], folds: int, sites: int, volumes: float
) -> float:
    """Return core-seconds for each million volumes of the cohort."""
    with_search = 1 + options.search_trials * FITS_FOR_A_TRIAL[options.search_pruning]
    fits = folds * (options.repeats + options.permutations) * with_search
    fits += folds * sum(REFITS.get(name, 0) for name in controls)
    if "site" in controls:
        fits += sites * with_search
    of_baselines = folds * options.repeats * sum(KINDS[name].training_cost for name in baselines(options, target))
    training_share = 1 - 1 / folds
    kind = KINDS[options.model]
    of_model = fits * kind.training_cost * max(1, kind.fewest_costed_volumes / max(volumes, 1))
    return (of_model + of_baselines) * training_share


def forecast(
    people: pd.DataFrame,
    volumes: float,
    regions: int,
    options: groups.Model,
    target: Target,
    controls: list[str],
    ig_steps: int | None,
    workers: int,
) -> str:
    """Estimate the time and disk space for the included `people`. `ig_steps` is None without attribution."""
    folds = people["fold"].nunique() if "fold" in people else options.folds
    cost, copies = 0.0, 1
    if options.model == groups.NO_MODEL:
        folds = 0
    elif not options.trained_model:
        cost = _training_cost(options, target, controls, folds, people["site"].nunique(), volumes)
    if ig_steps:
        models_a_person = folds if options.trained_model else 1
        cost += KINDS[options.model].attribution_cost * ig_steps / COSTED_STEPS * models_a_person
        copies = COPIES_WITH_ATTRIBUTION
    outputs = len(target.suffixes)
    cost, copies = outputs * cost, 1 + outputs * (copies - 1)
    minutes = 0.5 + (FINDINGS_COST + cost / workers) * volumes / 1e6 / 60
    megabytes = MEGABYTES_A_MODEL * folds * outputs + copies * volumes * regions * 4 / 1e6
    return (
        f"Analysis of {len(people)} participants: expect about {minutes:.1f} min on {workers} cores, "
        f"and {megabytes:.0f} MB of disk space."
    )
