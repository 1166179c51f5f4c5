"""Sorting people into blocks within which the confounds hardly predict the target."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge

from bids_dpn.cohort.data import Cohort
from bids_dpn.stats.encoding import Encoding
from bids_dpn.types import Array

PEOPLE_IN_A_BLOCK = 12  # at least, where a cell is cut by propensity


def _propensity(encoded: Array, cohort: Cohort) -> Array:
    """Return what the confounds say of each label: a number, or log odds; of several groups, along their main axis."""
    if cohort.target.is_number:
        return Ridge().fit(encoded, cohort.target.design_column(cohort.labels)).predict(encoded)
    odds = LogisticRegression(max_iter=1000).fit(encoded, cohort.labels).decision_function(encoded)
    return PCA(1).fit_transform(odds)[:, 0] if cohort.target.is_several else odds


def alike_in_confounds(cohort: Cohort) -> Array:
    """Return a number that people share if their categorical confounds are equal and their odds of being a case alike.

    Permuting labels within them keeps what the confounds say of the label. Relatives get their family's mean odds.
    """
    confounds = cohort.confounds.assign(**cohort.covariates)
    varying = confounds.loc[:, confounds.nunique() > 1]
    if varying.empty:
        return np.zeros(len(cohort), int)
    categorical = [name for name, values in varying.items() if values.dtype.kind not in "fiu" or values.nunique() == 2]
    cells = pd.Series(0, varying.index)
    if categorical:
        cells = varying.groupby(categorical, dropna=False).ngroup()
    if len(categorical) == varying.shape[1]:
        return cells.to_numpy()

    odds = _propensity(Encoding.fit(varying).apply(varying), cohort)
    by_cell = pd.Series(odds, varying.index).groupby(cohort.families).transform("mean").groupby(cells)
    slices = (by_cell.transform("size") // PEOPLE_IN_A_BLOCK).clip(lower=1)
    return pd.factorize(cells * len(cohort) + np.ceil(by_cell.rank(pct=True) * slices))[0]
