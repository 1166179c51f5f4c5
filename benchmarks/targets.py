"""Turning a benchmark's two groups into another kind of target, which follows the series no more than they do."""

import numpy as np
import pandas as pd

from bids_dpn.cohort.target import Target
from bids_dpn.cohort.target_groups import SeveralGroups, TwoGroups
from bids_dpn.cohort.target_number import Number

TARGETS = ("two", "number", "skewed", "several")
NOISE = 0.5  # beside a difference of 1 between the groups
OUTLIER = 50  # times the largest score


def retargeted(people: pd.DataFrame, kind: str, seed: int) -> tuple[pd.DataFrame, Target]:
    """Return the people with new labels, and the target. What is drawn is the same within a family.

    A number is the group plus noise. A skewed one is its exponential, with one outlier. For several groups, the larger
    group is split in two at random.
    """
    rng = np.random.default_rng([seed, len(people)])
    families = pd.factorize(people["family"])[0]
    labels = people["label"].to_numpy()
    if kind == "two":
        return people, TwoGroups()
    if kind == "several":
        in_larger = labels == np.bincount(labels).argmax()
        moved = rng.permutation(np.unique(families[in_larger]))[::2]
        labels = np.where(in_larger & np.isin(families, moved), 2, labels)
        return people.assign(label=labels), SeveralGroups("group", ("c", "b", "a"))
    values = labels + NOISE * rng.normal(size=families.max() + 1)[families]
    if kind == "skewed":
        values = np.exp(2 * values)
        values[rng.integers(len(values))] = OUTLIER * values.max()
    return people.assign(label=values), Number.named("score")
