"""Permutations and bootstrap samples that respect blocks and families."""

from collections import defaultdict

import numpy as np
import pandas as pd

from bids_dpn.types import Array


def permutations(blocks: Array, families: Array, count: int, rng: np.random.Generator) -> Array:
    """Return (count, people) orders that keep everyone in their block.

    Whole families of equal size change places, and are shuffled within. A family that spans blocks is one family in
    each.
    """
    people = pd.DataFrame({"block": pd.factorize(blocks)[0], "family": families})
    exchangeable = defaultdict(list)  # the families of each block and size
    for (block, _), members in people.groupby(["block", "family"]).indices.items():
        exchangeable[block, len(members)].append(members)

    orders = np.empty((count, len(blocks)), int)
    for same_size in exchangeable.values():
        members = np.array(same_size)  # (families, size)
        family_orders = rng.permuted(np.tile(np.arange(len(members)), (count, 1)), axis=1)
        orders[:, members] = rng.permuted(members[family_orders], axis=2)
    return orders


def bootstrap_counts(families: int, count: int, rng: np.random.Generator) -> Array:
    """Return (count, families): how often each sample, drawn with replacement, holds each family."""
    return rng.multinomial(families, np.full(families, 1 / families), count)


def p_value(observed: Array | float, null: Array) -> Array:
    """Return the share of draws, the observed one included, that are at least as large as each observed value.

    The draws lie along the last axis of `null`. One that falls short only by rounding error counts as a tie.
    """
    cutoff = np.asarray(observed) - 1e-9 * np.abs(observed)
    as_large = null >= cutoff[..., None]
    return (1 + as_large.sum(axis=-1)) / (1 + null.shape[-1])
