"""Testing from Python when, where and in which direction series differ with a target."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bids_dpn.analyses.findings.facts import FindingsFacts
from bids_dpn.analyses.findings.run import find_in_signal
from bids_dpn.api.targets import as_groups, as_number
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.levels import MOST_GROUPS
from bids_dpn.cohort.target import Part
from bids_dpn.errors import listing
from bids_dpn.stats.linear import zscore
from bids_dpn.types import Array

MIN_VOLUMES = 10


@dataclass(frozen=True)
class Differences:
    """The tables that the command writes under these names, and the `facts` of how they were tested."""

    moments: pd.DataFrame
    responses: pd.DataFrame
    synchrony: pd.DataFrame
    edges: pd.DataFrame
    signal: pd.DataFrame
    means: pd.DataFrame
    facts: FindingsFacts


def find_differences(
    series: Sequence[ArrayLike],
    target: ArrayLike,
    repetition_time: float,
    covariates: pd.DataFrame | ArrayLike | None = None,
    families: ArrayLike | None = None,
    seed: int = 0,
    target_type: Literal["groups", "continuous"] | None = None,
) -> Differences:
    """Test a target among people who saw the same film, given each person's clean (time, regions) series.

    `target` holds groups or numbers; three to ten distinct numbers need a `target_type`. The effect of two groups is
    the one that sorts last minus the other: 1 minus 0, or True minus False. A number's is the partial correlation.
    `covariates` are adjusted for; they have a row for each person, of numbers or text, with NaN where unknown. People
    with the same value in `families` are related. Everything is matched to `series` by position.

    Each series is z-scored. A region that is constant or NaN throughout is missing, and a volume that holds any other
    NaN is censored. A series under 90% of the usual length counts only for the edges. `index` counts regions from 1.
    """
    if not isinstance(repetition_time, Real) or not 0 < repetition_time < np.inf:
        raise ValueError(f"repetition_time must be a positive number of seconds, not {repetition_time!r}.")
    runs = _runs(series)
    tested, labels = _target(target, target_type, len(runs))
    people = pd.DataFrame({"label": labels, "family": _families(families, len(runs))})
    confounds = _confounds(covariates, len(runs))
    cohort = _cohort(runs, people, float(repetition_time))
    cohort = replace(cohort, target=tested)

    index = np.arange(1, cohort.n_regions + 1)
    result = find_in_signal(cohort, pd.DataFrame({"index": index, "name": index.astype(str)}), confounds, {}, seed)
    (facts,) = result.facts
    assert isinstance(facts, FindingsFacts)
    for name in ("moments", "edges"):
        if name not in result.tables:
            raise ValueError(f"The {name} cannot be tested: {facts.skipped_findings[name]}.")
    if facts.inseparable_confounds:
        warnings.warn(
            f"The target's groups or halves do not overlap in {listing(facts.inseparable_confounds)}, which was not "
            "adjusted for. "
            "Every finding is one of the target or of that.",
            stacklevel=2,
        )
    tables = {name: table.drop(columns="run", errors="ignore") for name, table in result.tables.items()}
    return Differences(**tables, facts=facts)


def _runs(series: Sequence[ArrayLike]) -> list[Array]:
    """Return the series as arrays, after checking their shapes."""
    runs = [np.asarray(run) for run in series]
    if not runs:
        raise ValueError("series is empty. Give one (time, regions) array for each person.")
    for position, run in enumerate(runs):
        if run.ndim != 2 or run.dtype.kind not in "fiu":
            raise ValueError(
                f"series[{position}] has shape {run.shape} and type {run.dtype}. "
                "Give one (time, regions) array of numbers for each person."
            )
        if run.shape[1] != runs[0].shape[1]:
            raise ValueError(
                f"series[{position}] has {run.shape[1]} regions, but series[0] has {runs[0].shape[1]}. "
                "Give (time, regions) arrays of one atlas."
            )
        if len(run) < MIN_VOLUMES:
            raise ValueError(f"series[{position}] has {len(run)} volumes, and at least {MIN_VOLUMES} are needed.")
        if np.isinf(run).any():
            raise ValueError(f"series[{position}] holds infinite values. Use NaN for what is missing.")
    return runs


def _one_each(name: str, values: Any, people: int) -> pd.Series:
    """Return an argument that must have one value for each person."""
    if np.shape(values) != (people,):
        raise ValueError(f"{name} has shape {np.shape(values)}. Give one value for each of the {people} series.")
    return pd.Series(list(values))


def _target(target: ArrayLike, target_type: str | None, people: int) -> Part:
    """Return the target and the labels. Stop where a few numbers could be either codes or amounts."""
    values = _one_each("target", target, people)
    if target_type not in (None, "groups", "continuous"):
        raise ValueError(f"target_type is {target_type!r}. Give 'groups' or 'continuous'.")
    if target_type is None and values.dtype.kind in "fiu" and values.nunique() > 2:
        if values.nunique() <= MOST_GROUPS:
            raise ValueError(
                f"target has the {values.nunique()} values {listing(sorted(values.dropna().unique()))}, which could be "
                "codes of groups or amounts. Give target_type='groups' or 'continuous'."
            )
        target_type = "continuous"
    return as_number(values, "target") if target_type == "continuous" else as_groups(values, "target")[0]


def _families(families: ArrayLike | None, people: int) -> Array:
    """Return a number for each family. Anyone without one is a family of their own."""
    alone = np.arange(people)
    if families is None:
        return alone
    numbers = pd.factorize(_one_each("families", families, people))[0]
    return np.where(numbers < 0, people + alone, numbers)


def _confounds(covariates: pd.DataFrame | ArrayLike | None, people: int) -> pd.DataFrame:
    """Return the covariates as a table of numbers and text."""
    if covariates is None:
        return pd.DataFrame(index=range(people))
    table = pd.DataFrame(covariates).reset_index(drop=True).infer_objects()
    if len(table) != people:
        raise ValueError(f"covariates has {len(table)} rows. Give one for each of the {people} series.")
    for name, values in table.select_dtypes("number").items():
        if np.isinf(values).any():
            raise ValueError(f"The covariate {name} holds infinite values. Use NaN for what is unknown.")
    return table


def _cohort(runs: list[Array], people: pd.DataFrame, repetition_time: float) -> Cohort:
    """Pack the runs, and z-score them where they lie, so that a large cohort is copied only once."""
    cohort = Cohort.of(runs, np.arange(len(runs)), people, people[[]], repetition_time)
    for position, (run, start) in enumerate(zip(runs, cohort.starts, strict=True)):
        unknown = np.isnan(run)
        censored = unknown[:, ~unknown.all(axis=0)].any(axis=1)
        cohort.volumes["repaired"][start : start + len(run)] = censored
        packed = cohort.series[start : start + len(run)]
        packed[:] = 0
        if (~censored).sum() >= MIN_VOLUMES:
            packed[~censored] = np.nan_to_num(zscore(run[~censored].astype("f8")))
        if not packed.any():
            raise ValueError(f"series[{position}] has no region that varies over {MIN_VOLUMES} volumes. Leave it out.")
    return cohort
