"""Summaries of attribution by region, network and connection."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.types import Array

PATHS = ("fused", "global", "attention", "connectivity")
TOP_REGIONS = 12
TOP_CELLS = 0.05
TOP_CONNECTIONS = 50


@dataclass(frozen=True)
class Collected:
    """What the summaries need of each run.

    By path, each (runs, regions): `size` is sum_t |IG|, `signed` is sum_t IG and `median` is T median_t IG. A cell's IG
    shrinks as 1/T, so these do not depend on run length. `cells` is the mean of T |IG| by (path, group, run label,
    fold), for time-locked runs. `traces` has each run's T |IG| summed over regions, by path, and T times its
    `attention_weights`.
    """

    size: dict[str, Array]
    signed: dict[str, Array]
    median: dict[str, Array]
    cells: dict[tuple[str, ...], Array]
    connections: dict[str, Array]
    completeness: pd.DataFrame
    traces: dict[str, list[Array]]


def usual_lengths(runs: pd.DataFrame) -> pd.Series:
    """Return, for each run, the median length of the runs with its label."""
    return runs.groupby("run")["length"].transform("median").astype(int)


def _median(values: Array) -> Array:
    """Return each column's median. A vectorised sort is five times faster than the partition in ``np.median``."""
    return np.sort(values.T.copy())[:, (len(values) - 1) // 2 : len(values) // 2 + 1].mean(1)


def collect(explanations: Iterable[Mapping[str, Array]], runs: pd.DataFrame) -> Collected:
    """Reduce each run's explanation as it streams by.

    `runs` has source, group, fold, run, length, weight and time_locked.
    """
    per_run: dict[str, dict[str, list[Array]]] = {
        measure: defaultdict(list) for measure in ("size", "signed", "median")
    }
    totals: dict[tuple[str, ...], Array] = {}
    connections: dict[str, Any] = defaultdict(float)
    traces = defaultdict(list)
    errors, group_weight = [], runs.groupby("group")["weight"].sum()
    for found, run, usual in zip(explanations, runs.itertuples(), usual_lengths(runs), strict=True):
        paths = [path for path in (*PATHS[1:], "fused") if path in found]
        for path, change in zip(paths, found["logit_change"], strict=True):
            values = found[path]
            size = np.abs(values)
            for measure, result in (
                ("size", size.sum(0)),
                ("signed", values.sum(0)),
                ("median", len(values) * _median(values)),
            ):
                per_run[measure][path].append(result)
            traces[path].append(len(size) * size.sum(1))
            errors.append((run.source, path, change, values.sum(dtype="f8") - change))
            if run.time_locked:  # the last column counts the weight that reaches each volume
                total = totals.setdefault((path, run.group, run.run, run.fold), np.zeros((usual, size.shape[1] + 1)))
                total[: len(size)] += run.weight * np.column_stack([len(size) * size, np.ones(len(size))])[:usual]
        if "attention_weights" in found:
            traces["attention_weights"].append(run.length * found["attention_weights"])
        if "connections" in found:
            connections[run.group] += run.weight / group_weight[run.group] * np.abs(found["connections"])
    sizes, signed, median = ({path: np.array(rows) for path, rows in by_path.items()} for by_path in per_run.values())
    cells = {key: total[:, :-1] / np.where(total[:, -1:] > 0, total[:, -1:], np.nan) for key, total in totals.items()}
    return Collected(
        sizes,
        signed,
        median,
        cells,
        dict(connections),
        pd.DataFrame(errors, columns=["source", "path", "logit_change", "error"]),
        dict(traces),
    )


def fold_means(values: Array, runs: pd.DataFrame) -> Array:
    """Return (folds, regions): the mean over each fold's participants."""
    return np.array([np.average(values[part.index], 0, part["weight"]) for _, part in runs.groupby("fold")])


def group_cells(cells: dict[tuple[str, ...], Array], path: str, group: str) -> dict[str, Array]:
    """Return, by run label, a group's (volumes, regions) as the median over folds."""
    by_label = defaultdict(list)
    for key, values in cells.items():
        if key[:2] == (path, group):
            by_label[key[2]].append(values)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # no run of the group reaches the end
        return {label: np.nanmedian(stack, 0) for label, stack in by_label.items()}


def _top_cells(cells: dict[tuple[str, ...], Array], path: str, group: str) -> Array | None:
    """Count each region's cells among the top 5%; runs with different labels lie end to end."""
    if not (maps := list(group_cells(cells, path, group).values())):
        return None
    whole = np.vstack(maps)
    return (whole > np.nanquantile(whole, 1 - TOP_CELLS)).sum(0)


def stability(repeats: Iterable[tuple[Collected, pd.DataFrame]], ranked: pd.DataFrame) -> Array:
    """Return, for each row of a region table, the share of all the repeats' fold models that put it in their top."""
    tops = []
    for found, runs in repeats:
        for fold, members in runs.groupby("fold"):
            own = replace(found, cells={key: values for key, values in found.cells.items() if key[3] == fold})
            tops.append(
                region_table(own, members, ranked.drop_duplicates("name")).set_index(["path", "group", "name"])["rank"]
                <= TOP_REGIONS
            )
    return (
        pd.concat(tops)
        .groupby(level=[0, 1, 2])
        .mean()[pd.MultiIndex.from_frame(ranked[["path", "group", "name"]])]
        .to_numpy()
    )


def region_table(found: Collected, runs: pd.DataFrame, regions: pd.DataFrame) -> pd.DataFrame:
    """Rank regions by path and group: by their top cells where runs are time-locked, and otherwise by attribution."""
    parts = []
    described = regions.reindex(columns=["index", "name", "description", "network", "system", "network_overlap"])
    for path in (path for path in PATHS if path in found.size):
        for group, members in runs.groupby("group", sort=False):
            size, signed = (np.median(fold_means(values[path], members), 0) for values in (found.size, found.signed))
            cells = _top_cells(found.cells, path, group)
            order = np.lexsort([-size] if cells is None else [-size, -cells])
            part = described.assign(
                attribution=size,
                signed_attribution=signed,
                top_cells=np.nan if cells is None else cells,
                rank=np.argsort(order) + 1,
            )
            parts.append(pd.DataFrame({"path": path, "group": group}, part.index).join(part))
    return pd.concat(parts, ignore_index=True)


def grouped_table(regions: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Total a region table by network or by system."""
    groups = regions.assign(top=regions["rank"] <= TOP_REGIONS).groupby(["path", "group", *keys], sort=False)
    table = groups.agg(
        attribution=("attribution", "sum"),
        mean_attribution=("attribution", "mean"),
        regions=("name", "size"),
        top_regions=("top", "sum"),
    )
    return table.reset_index().sort_values(["path", "group", *reversed(keys)], ignore_index=True)


def connection_tables(connections: dict[str, Array], regions: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return each group's strongest connections, and the mean connection between each two networks."""
    names, (first, second) = regions["name"].to_numpy(), np.triu_indices(len(regions), 1)
    strongest, between = [], []
    for group, matrix in connections.items():
        pairs = pd.DataFrame(
            {
                "group": group,
                "region_1": names[first],
                "region_2": names[second],
                "attribution": 2 * matrix[first, second],
            }
        )
        strongest.append(pairs.nlargest(TOP_CONNECTIONS, "attribution"))
        if "network" in regions:
            networks = regions["network"].to_numpy()
            both = pd.concat(
                [
                    pairs.assign(network_1=networks[a], network_2=networks[b])
                    for a, b in ((first, second), (second, first))
                ]
            )
            between.append(both.groupby(["group", "network_1", "network_2"], as_index=False)["attribution"].mean())
    return {
        name: pd.concat(parts, ignore_index=True)
        for name, parts in (("connections", strongest), ("networkpairs", between))
        if parts
    }
