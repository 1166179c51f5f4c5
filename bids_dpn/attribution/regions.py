"""Tables of attribution by region, network and connection."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bids_dpn.attribution.summaries import PATHS, Attributions
from bids_dpn.types import Array

TOP_REGIONS = 12
TOP_CELLS = 0.05
TOP_CONNECTIONS = 50
REGION_COLUMNS = ["index", "name", "description", "network", "system", "network_overlap"]


def _median_over_folds(values: Array, missing: Array, runs: pd.DataFrame) -> Array:
    """Reduce (runs, regions) to the median over folds of the mean among those who have each region; 0 if none does."""
    means = []
    for _, fold in runs.groupby("fold"):
        weights = fold["weight"].to_numpy()[:, None] * ~missing[fold.index]
        total = weights.sum(axis=0)
        means.append((weights * values[fold.index]).sum(axis=0) / np.where(total > 0, total, np.nan))
    return pd.DataFrame(means).median().fillna(0).to_numpy()


def _top_cells(attributions: Attributions, path: str, group: str) -> Array | None:
    """Count each region's cells among the top ones, with all films end to end. Return None if there is no film."""
    maps = list(attributions.group_maps(path, group).values())
    if not maps:
        return None
    whole = np.vstack(maps)
    return (whole > np.nanquantile(whole, 1 - TOP_CELLS)).sum(axis=0)


def region_table(attributions: Attributions, regions: pd.DataFrame) -> pd.DataFrame:
    """Rank regions by path and group: by their top cells where runs are time-locked, and otherwise by attribution."""
    described = regions.reindex(columns=REGION_COLUMNS)
    parts = []
    for path in [path for path in PATHS if path in attributions.size]:
        for group, runs in attributions.runs.groupby("group", sort=False):
            size = _median_over_folds(attributions.size[path], attributions.missing, runs)
            cells = _top_cells(attributions, path, group)
            order = np.lexsort([-size] if cells is None else [-size, -cells])
            part = described.assign(
                attribution=size,
                signed_attribution=_median_over_folds(attributions.signed[path], attributions.missing, runs),
                top_cells=np.nan if cells is None else cells,
                rank=np.argsort(order) + 1,
            )
            parts.append(pd.DataFrame({"path": path, "group": group}, part.index).join(part))
    return pd.concat(parts, ignore_index=True)


def stability(repeats: Iterable[Attributions], ranked: pd.DataFrame) -> Array:
    """Return, for each row of a region table, the share of all the repeats' fold models that put it in their top."""
    keys = ["path", "group", "name"]
    regions = ranked.drop_duplicates("name")
    in_top = []
    for attributions in repeats:
        for fold in attributions.runs["fold"].unique():
            ranks = region_table(attributions.of_fold(fold), regions).set_index(keys)["rank"]
            in_top.append(ranks <= TOP_REGIONS)
    shares = pd.concat(in_top).groupby(level=keys).mean()
    return shares[pd.MultiIndex.from_frame(ranked[keys])].to_numpy()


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
    names = regions["name"].to_numpy()
    first, second = np.triu_indices(len(regions), 1)
    strongest, between = [], []
    for group, matrix in connections.items():
        pairs = pd.DataFrame({"group": group, "region_1": names[first], "region_2": names[second]})
        pairs["attribution"] = 2 * matrix[first, second]  # a connection is in the matrix twice
        strongest.append(pairs.nlargest(TOP_CONNECTIONS, "attribution"))
        if "network" in regions:
            networks = regions["network"].to_numpy()
            one_way = pairs.assign(network_1=networks[first], network_2=networks[second])
            other_way = pairs.assign(network_1=networks[second], network_2=networks[first])
            both = pd.concat([one_way, other_way])
            between.append(both.groupby(["group", "network_1", "network_2"], as_index=False)["attribution"].mean())
    tables = {"connections": strongest, "networkpairs": between}
    return {suffix: pd.concat(parts, ignore_index=True) for suffix, parts in tables.items() if parts}
