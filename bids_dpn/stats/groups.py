"""Testing group differences in held-out outputs.

Permuting labels over pooled held-out outputs is not valid as it stands, because each fold's model learned the other
folds' labels. With d_k the chance difference between the groups in fold k, a model that is linear in the labels makes
the pooled difference a sum of <d_j, d_k> over j != k. Each pair of folds is in that sum twice, so its variance is twice
the permutations'. Outputs are therefore standardised within folds, and the permutation null is widened by the square
root of two.

``benchmarks/errors.py`` retrains on every draw of labels to check that this holds for the networks too.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from bids_dpn.stats.encoding import Encoding
from bids_dpn.stats.linear import basis, residuals, unit, within
from bids_dpn.stats.permutation import p_value, permutations
from bids_dpn.stats.separation import separates
from bids_dpn.types import Array

ALPHA = 0.05
PERMUTATIONS = 1999
WIDENING = 2**0.5
VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Design:
    """Who is in which group and fold, what is adjusted for, and the permutations.

    `blocks` are the cells of fold by site, which have their own means and which permutations keep. `nuisance` is an
    orthonormal basis of the other covariates.
    """

    labels: Array
    folds: Array
    blocks: Array
    nuisance: Array
    orders: Array
    adjusted_for: list[str]
    widening: float = WIDENING

    @classmethod
    def of(cls, people: pd.DataFrame, covariates: pd.DataFrame, seed: int, count: int = PERMUTATIONS) -> Self:
        """Build from label, fold and family. A covariate that nearly separates the groups is not adjusted for."""
        labels, folds = people["label"].to_numpy().astype(int), pd.factorize(people["fold"])[0]
        usable = [name for name, values in covariates.items() if values.nunique() > 1 and not separates(values, labels)]
        sites = pd.factorize(covariates["site"], use_na_sentinel=False)[0] if "site" in usable else 0
        blocks = pd.factorize(folds * len(people) + sites)[0]
        others = covariates[[name for name in usable if name != "site"]]
        encoded = Encoding.fit(others).apply(others)
        orders = permutations(blocks, pd.factorize(people["family"])[0], count, np.random.default_rng(seed))
        return cls(labels, folds, blocks, basis(encoded - within(encoded, blocks)), orders, usable)

    @property
    def degrees_of_freedom(self) -> int:
        """What is left after the blocks, the covariates and the group."""
        return int(len(self.labels) - (self.blocks.max() + 1) - self.nuisance.shape[1] - 1)

    @property
    def testable(self) -> bool:
        """Whether the groups can still be compared after the adjustment."""
        return self.degrees_of_freedom > 2 and bool(unit(self.adjusted(self.labels[:, None])).any())

    def adjusted(self, values: Array) -> Array:
        """Remove blocks and covariates from (people, columns). A missing value becomes its block's mean."""
        return residuals(np.nan_to_num(values - within(values, self.blocks)), self.nuisance)

    def standardised(self, values: Array, *, by_column: bool = True) -> Array:
        """Adjust, with every fold's model on one scale."""
        squares = self.adjusted(values - within(values, self.folds)) ** 2
        spread = np.sqrt(within(squares if by_column else squares.mean(1, keepdims=True), self.folds))
        return self.adjusted(values / np.where(spread > 1e-12, spread, np.inf))


def t_statistics(values: Array, design: Design, local: Array | None = None) -> tuple[Array, Array]:
    """Return each column's t for positive minus negative, (columns,), and its null, (permutations, columns).

    The null is Freedman and Lane's: the residuals of the covariates are permuted and the whole model is fitted again.
    `local`, shaped like `values`, is one more covariate, which differs between columns.
    """
    group, y = unit(design.adjusted(design.labels[:, None])), design.standardised(values)
    extra = np.zeros((1, 1)) if local is None else unit(design.adjusted(local))
    y = unit(y - extra * (extra * y).sum(0)).astype("f4")
    shared = (extra * group).sum(0)
    spanning, extra = np.hstack([group, design.nuisance]).astype("f4"), extra.astype("f4")
    orders = np.vstack([np.arange(len(y)), design.orders])
    parts = []
    for chunk in np.array_split(orders, -(-len(orders) * (spanning if local is None else y).size // VALUES_AT_ONCE)):
        fitted = (spanning[chunk].mT.reshape(-1, len(y)) @ y).reshape(len(chunk), spanning.shape[1], y.shape[1])
        on_extra = 0 if local is None else np.einsum("pnc,nc->pc", extra[chunk], y)
        effect = (fitted[:, 0] - shared * on_extra) / np.sqrt((1 - shared**2).clip(1e-9))
        error = 1 - effect**2 - (fitted[:, 1:] ** 2).sum(1) - on_extra**2
        parts.append(effect / np.sqrt(error.clip(1e-6) / (design.degrees_of_freedom - (local is not None))))
    t = np.vstack(parts)
    return t[0], design.widening * t[1:]


def corrected(observed: Array, null: Array) -> Array:
    """Return p-values that hold the family-wise error, by each permutation's largest statistic."""
    return p_value(observed, null.max(1))


def distance_test(values: Array, design: Design) -> dict[str, float]:
    """Test whether people lie farther from the other group than from their own.

    Only people of one fold are compared, since they share a model. Pairs are not independent, so labels are permuted.
    """
    values = design.standardised(values, by_column=False) / np.sqrt(values.shape[1])
    signs = 2.0 * np.vstack([design.labels, design.labels[design.orders]]) - 1
    total = pairs = 0.0
    signed = balance = np.zeros(len(signs))
    for fold in np.unique(design.folds):
        distances, sign = squareform(pdist(values[design.folds == fold])), signs[:, design.folds == fold]
        total, signed = total + distances.sum(), signed + ((sign @ distances) * sign).sum(1)
        pairs, balance = pairs + distances.size - len(distances), balance + sign.sum(1) ** 2 - len(distances)
    same, other = (total + signed) / (pairs + balance).clip(1), (total - signed) / (pairs - balance).clip(1)
    gaps = other - same
    gaps -= gaps[1:].mean()
    return {"within": same[0], "between": other[0], "p": float(p_value(gaps[0], design.widening * gaps[1:]))}
