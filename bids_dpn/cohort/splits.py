"""Splits that keep each person, and each family, on one side."""

import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from bids_dpn.types import Array

Splits = dict[str, tuple[Array, Array]]  # fold name -> positions of the training and the held-out people


def seed_for(*numbers: int) -> int:
    """Derive an independent seed from a seed and a place, such as a repeat and a fold."""
    return int(np.random.SeedSequence(numbers, spawn_key=(len(numbers),)).generate_state(1)[0] >> 1)


def fewest_families(labels: Array, families: Array) -> int:
    """Count the families of the class that has fewer, which is the most folds that can each hold both classes."""
    return min(len(np.unique(families[labels == label])) for label in (0, 1))


def stratified(labels: Array, families: Array, folds: int, seed: int) -> Splits:
    """Split at random, with each fold's classes as near the cohort's proportions as families allow."""
    shuffled = np.random.default_rng(seed).permutation(families.max() + 1)[families]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return {
            str(fold): split
            for fold, split in enumerate(StratifiedGroupKFold(folds).split(labels, labels, shuffled), 1)
        }


def by_column(values: pd.Series, families: Array) -> Splits:
    """Hold out each level in turn. Relatives of the held-out people are left out of that fold's training."""
    splits = {}
    for level in sorted(values.dropna().unique(), key=lambda level: (len(level) if level.isdigit() else np.inf, level)):
        held_out = (values == level).to_numpy()
        splits[level] = np.flatnonzero(~np.isin(families, families[held_out])), np.flatnonzero(held_out)
    return splits
