"""Reducing each run's attribution, as it streams by, to what the tables and tests need."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bids_dpn.cohort.data import Cohort
from bids_dpn.types import Array

PATHS = ("fused", "global", "attention", "connectivity", "response")


class MapKey(NamedTuple):
    """Which runs a mean map is of."""

    path: str
    group: str
    film: str
    fold: str


@dataclass(frozen=True)
class Attributions:
    """The attribution (IG) of a cohort's runs, in brief.

    `runs` has each run's source, group, fold and weight, with the cohort's timing. `missing`, (runs, regions), marks
    the regions that a run lacks, whose attribution is zero. By path, and (runs, regions):

        size     sum over time of |IG|
        signed   sum over time of IG
        median   T times the median over time of IG, for a run of T volumes

    A cell's IG shrinks as 1/T, so none of these depends on run length. `maps` has the mean of T |IG|, (volumes,
    regions), for time-locked runs. `traces` has, by path, each run's T |IG| summed over regions. `attention` has T
    times each run's attention weights, if the model has any. `connections` has each group's mean |IG| matrix.
    """

    runs: pd.DataFrame
    missing: Array
    size: dict[str, Array]
    signed: dict[str, Array]
    median: dict[str, Array]
    maps: dict[MapKey, Array]
    traces: dict[str, list[Array]]
    attention: list[Array]
    connections: dict[str, Array]
    completeness: pd.DataFrame

    def of_fold(self, fold: str) -> Self:
        """Keep the runs and maps of one fold. The runs keep their numbers, which index the arrays."""
        maps = {key: values for key, values in self.maps.items() if key.fold == fold}
        return replace(self, runs=self.runs[self.runs["fold"] == fold], maps=maps)

    def group_maps(self, path: str, group: str) -> dict[str, Array]:
        """Return, by film, a group's (volumes, regions) as the median over folds."""
        by_film = defaultdict(list)
        for key, values in self.maps.items():
            if key.path == path and key.group == group:
                by_film[key.film].append(values)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # no run of the group reaches the end
            return {film: np.nanmedian(folds, axis=0) for film, folds in by_film.items()}


class _MeanMap:
    """A weighted mean of (volumes, regions) maps, over the runs that have data in each cell."""

    def __init__(self, volumes: int, regions: int) -> None:
        self.total = np.zeros((volumes, regions))
        self.weight = np.zeros((volumes, regions))

    def add(self, values: Array, weights: Array) -> None:
        volumes = min(len(values), len(self.total))
        self.total[:volumes] += weights[:volumes] * values[:volumes]
        self.weight[:volumes] += weights[:volumes]

    def mean(self) -> Array:
        return self.total / np.where(self.weight > 0, self.weight, np.nan)


def _median(values: Array) -> Array:
    """Return each column's median. A vectorised sort is five times faster than the partition in ``np.median``."""
    middle = slice((len(values) - 1) // 2, len(values) // 2 + 1)
    return np.sort(values.T.copy())[:, middle].mean(axis=1)


def _stacked(by_path: dict[str, list[Array]]) -> dict[str, Array]:
    return {path: np.array(rows) for path, rows in by_path.items()}


def summarise(explanations: Iterable[Mapping[str, Array]], runs: pd.DataFrame, cohort: Cohort) -> Attributions:
    """Reduce the explanations of a cohort's runs. `runs` is the cohort's timing, with group, fold and weight."""
    size, signed, median, traces = (defaultdict[str, list[Array]](list) for _ in range(4))
    maps: dict[MapKey, _MeanMap] = {}
    connections: dict[str, Any] = defaultdict(float)
    attention, errors, missing = [], [], []
    connection_weights: dict[str, Any] = defaultdict(float)
    for explanation, run in zip(explanations, runs.itertuples(), strict=True):
        paths = [path for path in (*PATHS[1:], "fused") if path in explanation]  # the order of logit_change
        missing.append(cohort.missing_regions(run.Index))
        real_cells = np.outer(~cohort.repaired_volumes(run.Index), ~missing[-1])
        for path, change in zip(paths, explanation["logit_change"], strict=True):
            values = explanation[path]
            volumes, absolute = len(values), np.abs(values)
            size[path].append(absolute.sum(axis=0))
            signed[path].append(values.sum(axis=0))
            median[path].append(volumes * _median(values))
            traces[path].append(volumes * absolute.sum(axis=1))
            errors.append((run.source, path, change, values.sum(dtype="f8") - change))
            if run.time_locked:
                key = MapKey(path, run.group, run.run, run.fold)
                if key not in maps:
                    maps[key] = _MeanMap(run.usual_length, values.shape[1])
                maps[key].add(volumes * absolute, run.weight * real_cells)
        if "attention_weights" in explanation:
            weights = explanation["attention_weights"]
            attention.append(len(weights) * weights)
        if "connections" in explanation:
            connections[run.group] += run.weight * np.abs(explanation["connections"])
            connection_weights[run.group] += run.weight * np.outer(~missing[-1], ~missing[-1])
    return Attributions(
        runs=runs,
        missing=np.array(missing),
        size=_stacked(size),
        signed=_stacked(signed),
        median=_stacked(median),
        maps={key: total.mean() for key, total in maps.items()},
        traces=dict(traces),
        attention=attention,
        connections={group: total / connection_weights[group].clip(1e-12) for group, total in connections.items()},
        completeness=pd.DataFrame(errors, columns=["source", "path", "logit_change", "error"]),
    )
