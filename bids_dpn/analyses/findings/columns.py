"""Testing values that each person has one of: a coefficient, a correlation. One table shares one error rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_dpn.analyses.findings.design import Design
from bids_dpn.stats import wild
from bids_dpn.stats.adjusted import Model, effect_sizes, fit
from bids_dpn.stats.groups import ALPHA
from bids_dpn.types import Array

VALUES_AT_ONCE = 1 << 18
VERDICT = ["higher_in", "effect", "ci_low", "ci_high", "p_corrected", "significant"]


@dataclass(frozen=True)
class Comparison:
    """A `table` with a row for each column of values, each one's `z` (NaN if untested), and each draw's largest |z|.

    `values` are what was compared, by `design`.
    """

    table: pd.DataFrame
    z: Array
    largest: Array
    values: Array
    design: Design


def compare(values: Array, design: Design, rows: pd.DataFrame) -> Comparison:
    """Test each column of (people, columns) values, which are NaN where missing. `rows` say what each column is.

    The table gains each group's unadjusted mean, the effect with its interval, and its direction.
    """
    scores = np.empty((len(design.signs), values.shape[1]), "f4")
    total, information = np.empty((2, values.shape[1]))
    parts = []
    for block in _blocks(values):
        fitted = fit(design.model, values[:, block])
        scores[:, block], total[block], information[block] = fitted.scores, fitted.total, fitted.information
        means = {f"mean_{name}": known_mean(values[members, block]) for name, members in design.groups.items()}
        parts.append(effect_sizes(fitted).assign(**means))
    effects = pd.concat(parts, ignore_index=True)
    table = pd.DataFrame(design.naming, effects.index).join([rows.reset_index(drop=True), effects])
    table = table.assign(higher_in=design.higher_in(effects["effect"]))

    tested = effects["effect"].notna().to_numpy()
    z = _standardise(scores, total, information * tested, design.model)
    return Comparison(table, np.where(tested, z, np.nan), wild.largest_z(scores, design.flips), values, design)


def _blocks(values: Array) -> list[slice]:
    """Split the columns, so that what is computed from a large table is never as large."""
    step = max(VALUES_AT_ONCE // len(values), 1)
    return [slice(start, start + step) for start in range(0, values.shape[1], step)]


def _standardise(scores: Array, total: Array, information: Array, model: Model) -> Array:
    """Turn (families, columns) scores into parts of z, in place, and return z. Columns without information become 0."""
    squares = np.zeros((len(scores), 1))
    for block in _blocks(scores):
        squares += np.square(scores[:, block]).sum(axis=1, keepdims=True)
    lost = wild.lost_shares(model, squares)

    power_sums = np.empty((2, len(total)))
    for block in _blocks(scores):
        scores[:, block] += lost * total[block].astype("f4")
        power_sums[:, block] = wild.power_sums(scores[:, block])
    own, fourth_powers = np.where(information > 0, power_sums, 0)
    typical = information * own.sum() / max(information.sum(), 1e-12)
    scale = wild.reciprocal(np.sqrt(wild.moderated(own, typical, fourth_powers, len(scores))))
    scores *= scale.astype("f4")
    return total * scale


def corrected(comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """Join the tables, with p-values that hold the family-wise error over all of them."""
    largest = np.max([comparison.largest for comparison in comparisons], axis=0)
    p = wild.corrected_p(np.abs(np.concatenate([comparison.z for comparison in comparisons])), largest)
    table = pd.concat([comparison.table for comparison in comparisons], ignore_index=True)
    table = table.assign(p_corrected=p, significant=p <= ALPHA)
    return table[[*table.columns.drop(VERDICT), *VERDICT]]


def as_correlations(table: pd.DataFrame) -> pd.DataFrame:
    """Turn the groups' means of Fisher's z back into correlations, r_positive and r_negative."""
    means = [name for name in table.columns if name.startswith("mean_")]
    table = table.assign(**{name: np.tanh(table[name]) for name in means})
    return table.rename(columns={name: name.replace("mean_", "r_") for name in means})


def fisher(correlations: Array) -> Array:
    """Return Fisher's z, which stays finite for two copies of one region."""
    return np.arctanh(correlations.clip(-0.9999, 0.9999))


def known_mean(values: Array, axis: int = 0) -> Array:
    """Average the values that are not NaN. Where there are none, the mean is NaN, with no warning."""
    known = ~np.isnan(values)
    if known.all() and values.size:
        return values.mean(axis)
    with np.errstate(invalid="ignore"):
        return np.where(known, values, 0).sum(axis) / known.sum(axis, dtype=values.dtype)
