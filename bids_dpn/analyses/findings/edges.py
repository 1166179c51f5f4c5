"""Correlations between regions, and their means within and between networks. These need no film."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_dpn.analyses.findings.columns import Comparison, compare, fisher, known_mean
from bids_dpn.analyses.findings.design import Design
from bids_dpn.cohort.data import Cohort
from bids_dpn.stats.linear import unit
from bids_dpn.types import Array

MIN_VOLUMES = 4


def connectivity(cohort: Cohort) -> Array:
    """Return Fisher's z of each pair of regions, (people, edges), in the order of `np.triu_indices`.

    Repaired volumes are left out. A person's runs weigh by their usable volumes; an edge that none of them has is NaN.
    """
    first, second = np.triu_indices(cohort.n_regions, 1)
    cells = first * cohort.n_regions + second
    result = np.empty((len(cohort), len(cells)), "f4")
    for person in range(len(cohort)):
        total, weight = np.zeros((2, len(cells)), "f4")
        for run in np.flatnonzero(cohort.owners == person).tolist():
            values = cohort.run(run)[~cohort.repaired_volumes(run)]
            if len(values) < MIN_VOLUMES:
                continue
            varies = np.ptp(values, axis=0) > 0
            standardised = unit(values - values.mean(axis=0))
            volumes = np.float32(len(values)) * np.outer(varies, varies).take(cells)
            total += volumes * fisher((standardised.T @ standardised).take(cells))
            weight += volumes
        result[person] = total / np.where(weight > 0, weight, np.nan)
    return result


def network_means(edges: Array, networks: Array) -> tuple[Array, Array]:
    """Average (people, edges) by pair of networks, given each region's network number, or -1 for none.

    Return the pairs, (pairs, 2), and (people, pairs). A person's mean is that of their departures from everyone's
    edges, plus everyone's, so that it does not matter which regions they lack.
    """
    ends = np.sort(networks[np.column_stack(np.triu_indices(len(networks), 1))], axis=1)
    pairs, pair_of_edge = np.unique(ends, axis=0, return_inverse=True)
    means = np.empty((len(edges), len(pairs)), "f4")
    for pair in range(len(pairs)):
        values = edges[:, pair_of_edge == pair]
        values = values[:, ~np.isnan(values).all(axis=0)]
        usual = known_mean(values)
        means[:, pair] = known_mean(values - usual, axis=1) + known_mean(usual)
    assigned = pairs[:, 0] >= 0
    return pairs[assigned], means[:, assigned]


def compare_edges(cohort: Cohort, designs: Sequence[Design], regions: pd.DataFrame) -> dict[str, list[Comparison]]:
    """Test `edges` by each design, and `networkedges` if the regions have networks."""
    values = connectivity(cohort)
    pairs = np.column_stack(np.triu_indices(cohort.n_regions, 1))
    comparisons = {"edges": _compare(values, cohort.people.index, designs, _rows(regions, pairs))}
    if "network" in regions:
        numbers, names = pd.factorize(regions["network"], sort=True)
        pairs, means = network_means(values, numbers)
        if len(pairs):
            networks = pd.DataFrame({"index": range(1, len(names) + 1), "name": names})
            comparisons["networkedges"] = _compare(means, cohort.people.index, designs, _rows(networks, pairs))
    return comparisons


def _rows(nodes: pd.DataFrame, pairs: Array) -> pd.DataFrame:
    """Name both ends of each pair. `pairs` holds positions in `nodes`, which has index and name."""
    return pd.DataFrame(
        {f"{column}_{end + 1}": nodes[column].array[pairs[:, end]] for column in ("index", "name") for end in (0, 1)}
    )


def _compare(values: Array, people: pd.Index, designs: Sequence[Design], rows: pd.DataFrame) -> list[Comparison]:
    """Test (people, pairs) values. They are not copied for a design that holds everyone."""
    comparisons = []
    for design in designs:
        own = values if design.people.equals(people) else values[people.get_indexer(design.people)]
        comparisons.append(compare(own, design, rows))
    return comparisons
