"""Testing group differences in held-out outputs.

Permuting labels over pooled held-out outputs is not valid as it stands, because each fold's model learned the other
folds' labels. With d_k the chance difference between the groups in fold k, a model that is linear in the labels makes
the pooled difference a sum of <d_j, d_k> over j != k. Each pair of folds is in that sum twice, so its variance is twice
the permutations'. Outputs are therefore standardised within folds, and the permutation null is widened by the square
root of two.

``benchmarks/errors.py`` retrains on every draw of labels to check that this holds for the networks too.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bids_dpn.stats.encoding import Encoding
from bids_dpn.stats.linear import basis, residuals, unit, within
from bids_dpn.stats.permutation import p_value, permutations
from bids_dpn.types import Array

ALPHA = 0.05
PERMUTATIONS = 1999
WIDENING = 2**0.5
VALUES_AT_ONCE = 2**22  # limits the memory of a chunk of permutations


@dataclass(frozen=True)
class Design:
    """Who is in which group and fold, what is adjusted for, and the permutations.

    `tested` is the target's design column. `tests` counts the designs that share one error rate.
    `labels`, `folds` and `blocks` number each person's group, fold and block. A block is the people of one fold and
    site: it has its own mean, and permutations stay inside it. `nuisance`, (people, rank), is an orthonormal basis of
    the other covariates. `orders`, (permutations, people), are the permutations.
    """

    labels: Array
    tested: Array
    folds: Array
    blocks: Array
    nuisance: Array
    orders: Array
    adjusted_for: list[str]
    widening: float = WIDENING
    tests: int = 1

    @classmethod
    def of(cls, people: pd.DataFrame, covariates: pd.DataFrame, seed: int, count: int = PERMUTATIONS) -> Self:
        """Build from label, fold and family, adjusting for every covariate that varies.

        A column `tested` stands in for the labels in linear models. With a column `stratum`,
        people are compared only with others of their stratum.
        """
        labels = people["label"].to_numpy().astype(int)
        folds, _ = pd.factorize(people["fold"])
        families, _ = pd.factorize(people["family"])
        usable = [name for name, values in covariates.items() if values.nunique() > 1]

        blocks = folds
        if "site" in usable:
            sites, _ = pd.factorize(covariates["site"], use_na_sentinel=False)
            blocks, _ = pd.factorize(folds * len(people) + sites)
        if "stratum" in people:
            blocks, _ = pd.factorize(blocks * len(people) + pd.factorize(people["stratum"])[0])

        others = covariates[[name for name in usable if name != "site"]]
        encoded = Encoding.fit(others).apply(others)
        nuisance = basis(encoded - within(encoded, blocks))
        orders = permutations(blocks, families, count, np.random.default_rng(seed))
        tested = people["tested" if "tested" in people else "label"].to_numpy("f8")
        return cls(labels, tested, folds, blocks, nuisance, orders, usable)

    @property
    def degrees_of_freedom(self) -> int:
        """What is left after the blocks, the covariates and the group."""
        n_blocks = self.blocks.max() + 1
        return int(len(self.labels) - n_blocks - self.nuisance.shape[1] - 1)

    @property
    def testable(self) -> bool:
        """Whether the groups can still be compared after the adjustment."""
        return self.degrees_of_freedom > 2 and bool(self.group_column().any())

    def group_column(self) -> Array:
        """Return the tested column, adjusted and of length one, as (people, 1). It is zero if nothing of it is left."""
        return unit(self.adjusted(self.tested[:, None]))

    def adjusted(self, values: Array) -> Array:
        """Remove blocks and covariates from (people, columns). A missing value becomes its block's mean."""
        centred = np.nan_to_num(values - within(values, self.blocks))
        return residuals(centred, self.nuisance)

    def standardised(self, values: Array, *, by_column: bool = True) -> Array:
        """Adjust (people, columns) after scaling each fold to unit SD, since every fold's model has its own scale.

        Each column is scaled apart if `by_column`, and otherwise all by one factor.
        """
        squares = self.adjusted(values - within(values, self.folds)) ** 2
        if not by_column:
            squares = squares.mean(axis=1, keepdims=True)
        sd = np.sqrt(within(squares, self.folds))
        return self.adjusted(values / np.where(sd > 1e-12, sd, np.inf))


def t_statistics(values: Array, design: Design, local: Array | None = None) -> tuple[Array, Array]:
    """Return each column's t for positive minus negative, (columns,), and its null, (permutations, columns).

    The null is Freedman and Lane's: the residuals of the covariates are permuted and the whole model is fitted again.
    `local`, shaped like `values`, is one more covariate, which differs between columns.
    """
    group = design.group_column()
    y = design.standardised(values)
    df = design.degrees_of_freedom
    if local is None:
        local_unit = np.zeros((1, 1))
    else:
        local_unit = unit(design.adjusted(local))
        df -= 1
    y = unit(y - local_unit * (local_unit * y).sum(axis=0)).astype("f4")
    group_on_local = (local_unit * group).sum(axis=0)
    regressors = np.hstack([group, design.nuisance]).astype("f4")
    local_unit = local_unit.astype("f4")

    # Every column has length one, so a fit is only dot products, and permuting the regressors stands for permuting y.
    n_people, n_columns = y.shape
    orders = np.vstack([np.arange(n_people), design.orders])  # the first is the observed order
    values_per_order = regressors.size if local is None else y.size
    chunks = []
    for chunk in np.array_split(orders, math.ceil(len(orders) * values_per_order / VALUES_AT_ONCE)):
        products = regressors[chunk].mT.reshape(-1, n_people) @ y
        products = products.reshape(len(chunk), regressors.shape[1], n_columns)
        on_group, on_nuisance = products[:, 0], products[:, 1:]
        on_local = 0 if local is None else np.einsum("pnc,nc->pc", local_unit[chunk], y)
        effect = (on_group - group_on_local * on_local) / np.sqrt((1 - group_on_local**2).clip(min=1e-9))
        unexplained = 1 - effect**2 - (on_nuisance**2).sum(axis=1) - on_local**2
        chunks.append(effect / np.sqrt(unexplained.clip(min=1e-6) / df))
    t = np.vstack(chunks)
    return t[0], design.widening * t[1:]


def corrected(observed: Array, null: Array, tests: int = 1) -> Array:
    """Return p-values that hold the family-wise error, by each permutation's largest statistic, over `tests`."""
    return (tests * p_value(observed, null.max(axis=1))).clip(max=1)


def _sums(chosen: Array, values: Array) -> tuple[Array, Array, Array]:
    """Return the number, the sum and the summed squared lengths of the rows that each of (draws, people) chooses.

    Squared distances between two sets add up to a function of these, so no pair need be visited.
    """
    return chosen.sum(axis=1), chosen @ values, chosen @ np.vecdot(values, values)


def distance_test(values: Array, design: Design) -> dict[str, float]:
    """Test whether people lie farther from the other group than from their own.

    `values` is (people, columns). Only people of one fold are compared, since they share a model. Pairs are not
    independent, so labels are permuted. Returns the root mean square distances `within` and `between` the groups, and
    `p`. Both groups weigh the same in `within`, so one that is only noisier leaves the two equal.
    """
    values = design.standardised(values, by_column=False) / np.sqrt(values.shape[1])
    labels = np.vstack([design.labels, design.labels[design.orders]])  # the first row is the observed one

    # For pairs of positives, of negatives, and of one of each: (3, 1 + permutations)
    squares, pairs = np.zeros((2, 3, len(labels)))
    for fold in np.unique(design.folds):
        members = design.folds == fold
        positive = labels[:, members].astype("f8")
        sides = [_sums(side, values[members]) for side in (positive, 1 - positive)]
        for kind, (first, second) in enumerate([(0, 0), (1, 1), (0, 1)]):
            (n_1, total_1, length_1), (n_2, total_2, length_2) = sides[first], sides[second]
            squares[kind] += n_2 * length_1 + n_1 * length_2 - 2 * np.vecdot(total_1, total_2)
            pairs[kind] += n_1 * (n_2 - (first == second))
    squares = squares.clip(min=0)
    means = squares / pairs.clip(min=1)
    groups_with_pairs = (pairs[:2] > 0).sum(axis=0).clip(min=1)
    mean_within, mean_between = means[:2].sum(axis=0) / groups_with_pairs, means[2]

    gaps = mean_between - mean_within
    gaps -= gaps[1:].mean()  # so that the null is widened about its centre
    p = p_value(gaps[0], design.widening * gaps[1:])
    return {
        "within": np.sqrt(mean_within[0]),
        "between": np.sqrt(mean_between[0]),
        "p": min(design.tests * float(p), 1.0),
    }
