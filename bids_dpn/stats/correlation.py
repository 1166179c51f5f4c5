"""Partial correlations, allowing for relatives."""

import numpy as np
import pandas as pd
from scipy import stats

from bids_dpn.stats.linear import basis, residuals, unit, with_intercept
from bids_dpn.types import Array

FEWEST_DEGREES_OF_FREEDOM = 3


def _design_effect(x: Array, y: Array, families: Array) -> Array:
    """Return, for each column of x, how much the likeness of relatives widens the variance of its correlation with y.

        design effect = 1 + (pairs / n) rho_x rho_y,  and at least 1

    with `pairs` the ordered pairs of relatives among the n people, and rho a column's correlation over those pairs.
    The columns of x, (people, columns), and y, (people, 1), have mean zero and length one.
    """
    _, family_sizes = np.unique(families, return_counts=True)
    n_pairs = family_sizes @ (family_sizes - 1)
    if n_pairs == 0:
        return np.ones(x.shape[1])
    values = np.column_stack([x, y])
    family_sums = pd.DataFrame(values).groupby(families).sum().to_numpy()
    products_of_relatives = (family_sums**2).sum(axis=0) - (values**2).sum(axis=0)
    rho = products_of_relatives * len(x) / n_pairs
    rho_x, rho_y = rho[:-1], rho[-1]
    return (1 + n_pairs / len(x) * rho_x * rho_y).clip(min=1)


def partial_correlation(x: Array, y: Array, covariates: Array, families: Array) -> tuple[Array, Array]:
    """Correlate each column of x (people, columns) with y, given the covariates. Return r and its two-sided p.

        t = r sqrt(df / (1 - r^2)),  df = (n - 2 - rank of the covariates) / design effect

    Both are NaN where nothing varies, or under three degrees of freedom remain.
    """
    nuisance = basis(with_intercept(covariates))
    x = unit(residuals(x, nuisance))
    y = unit(residuals(y[:, None], nuisance))
    residual_df = len(x) - nuisance.shape[1] - 1
    defined = x.any(axis=0) & y.any() & (residual_df >= FEWEST_DEGREES_OF_FREEDOM)
    r = np.where(defined, (x * y).sum(axis=0), np.nan)
    df = max(residual_df, 1) / _design_effect(x, y, families)
    t = np.abs(r) * np.sqrt(df / (1 - r**2).clip(min=1e-15))
    return r, 2 * stats.t.sf(t, df)


def fdr(p: pd.Series) -> pd.Series:
    """Correct p-values by Benjamini and Hochberg's method. A missing one stays missing, and is not counted."""
    known = p.dropna()
    p_corrected = stats.false_discovery_control(known.to_numpy("f8"))
    return pd.Series(p_corrected, index=known.index).reindex(p.index)
