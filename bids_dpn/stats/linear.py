"""Standardising columns, and removing covariates from them."""

import numpy as np
import pandas as pd

from bids_dpn.types import Array

DECILES_APART = 2.563  # SD between a normal distribution's 10th and 90th percentiles


def basis(design: Array) -> Array:
    """Return orthonormal columns that span those of `design`, whose entries are of order one."""
    vectors, singular_values, _ = np.linalg.svd(design, full_matrices=False)
    return vectors[:, singular_values > 1e-6]


def residuals(values: Array, spanning: Array) -> Array:
    """Remove from each column its projection on the orthonormal columns `spanning`."""
    return values - spanning @ (spanning.T @ values)


def unit(values: Array) -> Array:
    """Scale each column to length one. One that holds nothing but rounding error becomes zero."""
    length = np.linalg.norm(values, axis=0)
    return values / np.where(length > 1e-9, length, np.inf)


def within(values: Array, groups: Array) -> Array:
    """Return, for each row, its group's mean of each column."""
    return pd.DataFrame(values).groupby(groups).transform("mean").to_numpy()


def with_intercept(covariates: Array) -> Array:
    """Put a column of ones before the covariates."""
    return np.column_stack([np.ones(len(covariates)), covariates])


def zscore(series: Array, ddof: int = 0) -> Array:
    """Standardise each column. One that is constant or holds a NaN becomes all NaN."""
    sd = series.std(axis=0, ddof=ddof)
    varies = sd > 1e-10 * np.abs(series).max(axis=0)
    return (series - series.mean(axis=0)) / np.where(varies, sd, np.nan)


def winsorised(values: Array, limit: float) -> Array:
    """Pull values in to `limit` robust SD from their median. That SD comes from the 10th and 90th percentiles.

    Where four fifths of the values are one and the same, there is no such SD, and they stay as they are.
    """
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9], method="nearest")
    reach = limit * (high - low) / DECILES_APART
    return values.clip(median - reach, median + reach) if reach > 0 else values
