"""Splits that keep each person, and each family, on one side."""

import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from bids_dpn.types import Array

Splits = dict[str, tuple[Array, Array]]  # fold name -> positions of the training and the held-out people


def seed_for(*numbers: int) -> int:
    """Derive an independent seed from a seed and a place, such as a repeat and a fold."""
    # Without the spawn key, (1, 2) and (1, 2, 0) would give the same seed.
    sequence = np.random.SeedSequence(numbers, spawn_key=(len(numbers),))
    return int(sequence.generate_state(1)[0]) // 2  # so that it fits a signed 32-bit integer


def fewest_families(labels: Array, families: Array) -> int:
    """Count the families of the class that has fewer, which is the most folds that can each hold both classes."""
    return min(len(np.unique(families[labels == label])) for label in (0, 1))


def stratified(labels: Array, families: Array, folds: int, seed: int) -> Splits:
    """Split at random, with each fold's classes as near the cohort's proportions as families allow.

    `families` are numbered from 0, and the folds are named from "1".
    """
    renumbered = np.random.default_rng(seed).permutation(families.max() + 1)[families]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that a class has fewer people than folds
        splits = list(StratifiedGroupKFold(folds).split(labels, labels, groups=renumbered))
    return {str(number): split for number, split in enumerate(splits, 1)}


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
        related = np.isin(families, families[held_out])
        splits[level] = (np.flatnonzero(~related), np.flatnonzero(held_out))
    return splits
