"""Choosing a subsample in which the groups are alike: sets of one person from each group.

Categories are matched exactly, and numbers by the assignment with the least total distance. If that leaves the groups
unbalanced, an integer program first finds the largest subsample that is balanced (cardinality matching).
"""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, sparse
from scipy.spatial.distance import cdist

from bids_dpn.types import Array

LARGEST_DIFFERENCE = 0.1  # standardised
MARGIN = 0.99  # keeps a difference under the limit, and not at it
MOST_NODES = 200  # of the integer program's search. A limit on time would let the result depend on the machine.
CLOSE_ENOUGH = 0.002  # of the largest possible subsample, which is less than one pair up to 1,000 people
UNMATCHED = -1


def standardised_difference(first: Array, second: Array) -> Array:
    """Return the difference of each column's means over the root of its mean variance; 0 if both are one constant."""
    difference = first.mean(axis=0) - second.mean(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(np.abs(difference) < 1e-12, 0, difference / _pooled_sd(first, second))


def _pooled_sd(first: Array, second: Array) -> Array:
    variances = [values.var(axis=0, ddof=min(len(values) - 1, 1)) for values in (first, second)]
    return np.sqrt(np.mean(variances, axis=0))


@dataclass(frozen=True)
class _Candidates:
    """Each person's group and cell, both numbered from 0, and their (people, columns) numbers, in SD."""

    groups: Array
    cells: Array
    numbers: Array
    n_groups: int

    @property
    def pairs(self) -> list[tuple[Array, Array]]:
        """Who is in each of two groups, for every pair of groups."""
        return list(itertools.combinations([self.groups == group for group in range(self.n_groups)], 2))

    def assigned(self, allowed: Array) -> Array:
        """Return each person's set, or UNMATCHED. In each cell, the others are assigned to its smallest group."""
        sets = np.full(len(self.groups), UNMATCHED)
        for cell in np.unique(self.cells):
            in_cell = allowed & (self.cells == cell)
            members = [np.flatnonzero(in_cell & (self.groups == group)) for group in range(self.n_groups)]
            anchors = min(members, key=len)
            for others in members:
                rows, columns = optimize.linear_sum_assignment(self._distances(anchors, others))
                sets[others[columns]] = anchors[rows]
            sets[anchors] = anchors
        return sets

    def _distances(self, first: Array, second: Array) -> Array:
        return cdist(self.numbers[first], self.numbers[second])

    def differences(self, kept: Array) -> Array:
        """Return (pairs, columns): the standardised differences among the people kept."""
        by_pair = [standardised_difference(self.numbers[kept & a], self.numbers[kept & b]) for a, b in self.pairs]
        return np.abs(by_pair)

    def _remoteness(self) -> Array:
        """Return each person's distance to the nearest one of another group in their cell, as a share of its total."""
        nearest = np.zeros(len(self.groups))
        for (cell, group), members in pd.Series(nearest).groupby([self.cells, self.groups]).indices.items():
            others = np.flatnonzero((self.cells == cell) & (self.groups != group))
            nearest[members] = self._distances(members, others).min(axis=1) if len(others) else 0
        return nearest / (nearest.sum() or 1.0)

    def most_balanced(self, limits: Array) -> Array:
        """Choose the most people, as many of each group in every cell, whose means differ by at most the `limits`.

        `limits` are (pairs, columns). Among equally large choices, those who have a near match are preferred.
        """
        n_people = len(self.groups)
        in_cell = sparse.csr_array((np.ones(n_people), (self.cells, np.arange(n_people))))
        constraints = []
        for (first, second), limit in zip(self.pairs, limits, strict=True):
            signs = first.astype("f8") - second
            difference, allowed = signs * self.numbers.T, np.outer(limit, first)
            constraints.append(optimize.LinearConstraint(in_cell * signs, 0, 0))
            constraints.append(
                optimize.LinearConstraint(np.vstack([difference - allowed, -difference - allowed]), ub=0)
            )
        solution = optimize.milp(
            self._remoteness() - 1,
            constraints=constraints,
            integrality=np.ones(n_people),
            bounds=optimize.Bounds(0, 1),
            options={"node_limit": MOST_NODES, "mip_rel_gap": CLOSE_ENOUGH},
        )
        return np.zeros(n_people, bool) if solution.x is None else solution.x > 0.5


def matched_sets(groups: pd.Series, levels: tuple[str, ...], columns: pd.DataFrame) -> pd.Series:
    """Return the set, numbered from 1, of each person who is matched. `columns` have no missing values."""
    numbers = columns.select_dtypes("number")
    categories = columns.drop(columns=numbers.columns).assign(**{"": 0})
    candidates = _Candidates(
        groups=pd.Index(levels).get_indexer(groups),
        cells=categories.groupby(list(categories)).ngroup().to_numpy(),
        numbers=((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy("f8"),
        n_groups=len(levels),
    )
    sets = candidates.assigned(np.ones(len(groups), bool))
    if (sets != UNMATCHED).any() and (candidates.differences(sets != UNMATCHED) >= LARGEST_DIFFERENCE).any():
        sets = candidates.assigned(_largest_balanced(candidates))
    matched = sets != UNMATCHED
    return pd.Series(pd.factorize(sets[matched])[0] + 1, groups.index[matched])


def _largest_balanced(candidates: _Candidates) -> Array:
    """Return who is kept. A difference is in the SD of those kept, so its limit tightens as their SD shrinks."""
    numbers = candidates.numbers
    limits = MARGIN * LARGEST_DIFFERENCE * np.array([_pooled_sd(numbers[a], numbers[b]) for a, b in candidates.pairs])
    while (kept := candidates.most_balanced(limits)).any():
        if (candidates.differences(kept) < LARGEST_DIFFERENCE).all():
            break
        sds = np.array([_pooled_sd(numbers[kept & a], numbers[kept & b]) for a, b in candidates.pairs])
        too_large = candidates.differences(kept) >= LARGEST_DIFFERENCE
        limits = np.where(too_large, MARGIN * np.minimum(limits, LARGEST_DIFFERENCE * sds), limits)
        if (limits[too_large] < 1e-6).any():
            return np.zeros_like(kept)
    return kept


def balance(groups: pd.Series, levels: tuple[str, ...], columns: pd.DataFrame, matched: pd.Index) -> pd.DataFrame:
    """Compare each pair of groups before and after matching. A category has a row for each level, with its share."""
    encoded = pd.get_dummies(columns, prefix_sep=": ").astype("f8")
    parts = []
    for positive, negative in itertools.combinations(levels, 2):
        part = pd.DataFrame({"variable": ["n", *encoded], "positive": positive, "negative": negative})
        for stage, people in (("before", groups.index), ("after", matched)):
            first, second = (encoded.loc[people][groups[people] == level].to_numpy() for level in (positive, negative))
            part[f"positive_{stage}"] = [len(first), *first.mean(axis=0)]
            part[f"negative_{stage}"] = [len(second), *second.mean(axis=0)]
            part[f"smd_{stage}"] = [np.nan, *standardised_difference(first, second)]
        parts.append(part)
    return pd.concat(parts, ignore_index=True)
