"""One slope, adjusted for nuisance columns, in many columns of values that may each lack different people.

With x the tested column and y a column of values, both less their projection on the nuisance columns,

    slope = total / information,  total = sum_i x_i y_i,  information = sum_i x_i^2

A family's *score* is its part of the total. Families are independent, so the squared scores add up to the total's
variance, whatever each person's own variance is, and however alike relatives are.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy

from bids_dpn.types import Array

MIN_FAMILIES = 4  # effective number, below which a column is not tested
MIN_DEGREES_OF_FREEDOM = 3
MAX_LEVERAGE = 0.9
RIDGE = 1e-9  # lets a nuisance column vanish, as a site does when all its people lack a region


@dataclass(frozen=True)
class Model:
    """The `tested` column (people,), orthonormal `nuisance` columns (people, k), and families numbered from 0.

    With `correlates`, effects are partial correlations.
    """

    tested: Array
    nuisance: Array
    families: Array
    correlates: bool = False

    @cached_property
    def membership(self) -> scipy.sparse.csr_array:
        """A (families, people) matrix whose product with values sums them by family."""
        people = np.arange(len(self.families))
        return scipy.sparse.csr_array((np.ones(len(people), "f4"), (self.families, people)))

    @property
    def testable(self) -> bool:
        """Whether the nuisance columns leave enough families to compare, if everyone has a value."""
        return bool(fit(self, np.zeros((len(self.tested), 1))).information[0] > 0)


@dataclass(frozen=True)
class Fit:
    """A model's fit to each column. In one that cannot be tested, `information` and the scores are zero.

    `tested` and `residuals` are x and y, (people, columns), and zero where a person has no value. `leverage` is the
    share of a family's variance that the nuisance columns absorb, (families, columns).
    """

    model: Model
    tested: Array
    residuals: Array
    leverage: Array
    information: Array
    degrees_of_freedom: Array

    @cached_property
    def products(self) -> Array:
        """Each person's part of the total, (people, columns)."""
        return self.tested * self.residuals

    @property
    def total(self) -> Array:
        """The slope times the information, (columns,)."""
        return self.products.sum(axis=0, dtype="f8")

    @property
    def scores(self) -> Array:
        """Each family's part of the total, widened by what the fit took from it, (families, columns)."""
        return self.model.membership @ self.products / np.sqrt(1 - self.leverage)


def fit(model: Model, values: Array, local: Array | None = None) -> Fit:
    """Fit (people, columns) of values, NaN where there is none. `local` holds more nuisance columns, of unit length.

    Columns that lack the same people share one solution of the normal equations.
    """
    nuisance = model.nuisance if local is None else np.hstack([model.nuisance, local])
    known = ~np.isnan(values)
    present, pattern = _patterns(known)
    size = nuisance.shape[1]

    gram = (present[:, None, :] * nuisance.T) @ nuisance
    inverse = np.linalg.inv(gram + RIDGE * np.eye(size))
    on_nuisance = np.matvec(inverse, (present * model.tested) @ nuisance)
    tested = (present * (model.tested - on_nuisance @ nuisance.T)).T

    filled = np.where(known, values, 0).astype("f8")
    coefficients = np.matvec(inverse[pattern], filled.T @ nuisance)
    residuals = (filled - nuisance @ coefficients.T).astype("f4") * known

    by_family = model.membership @ tested**2
    information = by_family.sum(axis=0)
    effective_families = information**2 / (by_family**2).sum(axis=0).clip(1e-30)
    rank = np.einsum("pij,pji->p", inverse, gram).round()
    degrees_of_freedom = present.sum(axis=1) - rank - 1
    testable = information > 1e-6 * np.mean(model.tested**2)
    testable &= (effective_families >= MIN_FAMILIES - 1e-6) & (degrees_of_freedom >= MIN_DEGREES_OF_FREEDOM)

    leverage = _absorbed(model, tested, nuisance, inverse) / by_family.clip(1e-12)
    columns = values.shape[1:]
    return Fit(
        model=model,
        tested=(tested * testable).astype("f4")[:, pattern],
        residuals=residuals,
        leverage=leverage.clip(0, MAX_LEVERAGE).astype("f4")[:, pattern],
        information=np.broadcast_to((information * testable)[pattern], columns),
        degrees_of_freedom=np.broadcast_to(degrees_of_freedom[pattern], columns),
    )


def _patterns(known: Array) -> tuple[Array, Array]:
    """Return the distinct columns of `known` as rows, and which one each column is: only [0], if all are alike."""
    if (known == known[:, :1]).all():
        return known[:, :1].T, np.zeros(1, int)
    packed = np.ascontiguousarray(np.packbits(known, axis=0).T)
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, pattern = np.unique(keys, return_index=True, return_inverse=True)
    return known[:, first].T, pattern


def _absorbed(model: Model, tested: Array, nuisance: Array, inverse: Array) -> Array:
    """Return the squared length of the projection of each family's x on the nuisance columns, (families, patterns)."""
    products = tested[:, :, None] * nuisance[:, None, :]
    summed = model.membership @ products.reshape(len(tested), -1)
    summed = summed.reshape(-1, *products.shape[1:]).swapaxes(0, 1)
    return np.vecdot(summed @ inverse, summed).T


def residual_sd(fitted: Fit) -> Array:
    """Return each column's standard deviation about the whole model; NaN if it cannot be tested or does not vary."""
    information = np.where(fitted.information > 0, fitted.information, np.nan)
    squares = np.square(fitted.residuals, dtype="f8").sum(axis=0) - fitted.total**2 / information
    return np.sqrt(np.where(squares > 1e-12, squares, np.nan) / fitted.degrees_of_freedom.clip(1))


def as_effect(ratio: Array, fitted: Fit) -> Array:
    """Turn each column's slope over its residual SD into the model's effect: itself, or r = t / sqrt(t^2 + df)."""
    if not fitted.model.correlates:
        return ratio
    t = ratio * np.sqrt(fitted.information)
    return t / np.sqrt(t**2 + fitted.degrees_of_freedom.clip(1))


def effect_sizes(fitted: Fit) -> pd.DataFrame:
    """Return each column's `effect`, the slope over the residual SD, with its 95% interval `ci_low` to `ci_high`.

    For two groups this is Cohen's d after adjustment. The slope's variance is the sandwich estimate over families,
    and the interval also allows for the error of the SD.
    """
    information = np.where(fitted.information > 0, fitted.information, np.nan)
    slope = fitted.total / information
    sd = residual_sd(fitted)
    effect = slope / sd

    weights = fitted.model.membership @ fitted.tested**2
    scores = fitted.model.membership @ fitted.products - weights * slope
    leverage = (fitted.leverage + weights / information).clip(max=MAX_LEVERAGE)
    slope_variance = (scores**2 / (1 - leverage)).sum(axis=0) / information**2
    error = np.sqrt(slope_variance / sd**2 + effect**2 / (2 * fitted.degrees_of_freedom.clip(1)))

    effective_families = information**2 / (weights**2).sum(axis=0)
    freedom = np.minimum(effective_families - 1, fitted.degrees_of_freedom).round(2)
    distinct, position = np.unique(freedom, return_inverse=True)
    margin = scipy.special.stdtrit(distinct, 0.975)[position] * error
    columns = {"effect": effect, "ci_low": effect - margin, "ci_high": effect + margin}
    return pd.DataFrame({name: as_effect(values, fitted) for name, values in columns.items()})
