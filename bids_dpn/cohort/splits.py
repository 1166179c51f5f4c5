"""Splits that keep each person, and each family, on one side."""

import warnings

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet
from sklearn.model_selection import StratifiedGroupKFold

from bids_dpn.types import Array

Splits = dict[str, tuple[Array, Array]]  # fold name -> positions of the training and the held-out people


def seed_for(*numbers: int) -> int:
    """Derive an independent seed from a seed and a place, such as a repeat and a fold."""
    # Without the spawn key, (1, 2) and (1, 2, 0) would give the same seed.
    sequence = np.random.SeedSequence(numbers, spawn_key=(len(numbers),))
    return int(sequence.generate_state(1)[0]) // 2  # so that it fits a signed 32-bit integer


def fewest_families(strata: Array, families: Array) -> int:
    """Count the families of the stratum that has fewest, which is the most folds that can each hold all strata."""
    count = max(strata.max(initial=0) + 1, 2)
    return min(len(np.unique(families[strata == stratum])) for stratum in range(count))


def stratified(labels: Array, families: Array, folds: int, seed: int) -> Splits:
    """Split at random, with each fold's classes as near the cohort's proportions as families allow.

    `families` are numbered from 0, and the folds are named from "1".
    """
    renumbered = np.random.default_rng(seed).permutation(families.max() + 1)[families]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that a class has fewer people than folds
        splits = list(StratifiedGroupKFold(folds).split(labels, labels, groups=renumbered))
    return {str(number): split for number, split in enumerate(splits, 1)}


def without_relatives(splits: Splits, families: Array) -> Splits:
    """Leave the relatives of each fold's held-out people out of its training set."""
    return {name: (train[~np.isin(families[train], families[test])], test) for name, (train, test) in splits.items()}


def joined_by_family(sets: Array, families: Array, largest: int) -> Array:
    """Return the units that folds keep whole: matched sets, joined wherever they hold relatives.

    Among twins, such a chain can run through most of a cohort, so no unit grows past `largest` people.
    """
    units = DisjointSet(range(len(sets)))
    for kinship, limit in ((sets, len(sets)), (families, largest)):
        for first, *others in pd.Series(kinship).groupby(kinship).indices.values():
            for other in others:
                if units.subset_size(first) + units.subset_size(other) <= limit:
                    units.merge(first, other)
    return pd.factorize(np.array([units[person] for person in range(len(sets))]))[0]


def _numbers_first(level: str) -> tuple[float, str]:
    """Sort whole numbers by their size, so that 2 comes before 10, and then any other text."""
    if level.isdigit():
        return len(level), level
    return np.inf, level


def by_column(values: pd.Series, families: Array) -> Splits:
    """Hold out each level in turn. Relatives of the held-out people are left out of that fold's training."""
    splits = {}
    for level in sorted(values.dropna().unique(), key=_numbers_first):
        held_out = (values == level).to_numpy()
        splits[level] = (np.flatnonzero(~held_out), np.flatnonzero(held_out))
    return without_relatives(splits, families)
