"""Removing covariates or site from series or features, as learned from training participants."""

import contextlib
import io
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from bids_dpn.cohort.data import Cohort
from bids_dpn.stats.encoding import Encoding
from bids_dpn.types import Array

Adjust = Callable[[Array, pd.DataFrame], Array]  # (rows, features) and each row's covariates -> (rows, features)


def projection(values: Array, covariates: pd.DataFrame) -> Adjust:
    """Return X -> X - Z B, with B = pinv(Z) X from the training rows."""
    encoding = Encoding.fit(covariates)
    slopes = np.linalg.pinv(encoding.apply(covariates)).astype(values.dtype) @ values
    return lambda x, z: x - encoding.apply(z).astype(x.dtype) @ slopes


def combat(values: Array, covariates: pd.DataFrame) -> Adjust:
    """Return ComBat by the column site, preserving the other covariates.

    Rows of a site with under two training rows, and features that never vary, pass unchanged: ComBat would give NaN.
    """
    from neuroHarmonize import harmonizationApply, harmonizationLearn

    counts = covariates["site"].value_counts()
    sites = counts.index[counts > 1]
    if len(sites) < 2:
        return lambda x, _: x
    known = covariates["site"].isin(sites).to_numpy()
    values, covariates = values[known], covariates[known]
    encoding = Encoding.fit(covariates.drop(columns="site"))
    within = pd.DataFrame(encoding.apply(covariates))
    within -= within.groupby(covariates["site"].to_numpy()).transform("mean")
    spread, axes = np.linalg.eigh(within.to_numpy().T @ within.to_numpy())
    axes = axes[:, spread > 1e-6]  # one-hot columns are collinear with the sites' intercepts
    varying = (pd.DataFrame(values).groupby(covariates["site"].to_numpy()).std() > 1e-6).any().to_numpy()
    if varying.sum() < 2:
        return lambda x, _: x

    def design(z: pd.DataFrame) -> pd.DataFrame:
        return (
            pd.DataFrame(encoding.apply(z) @ axes)
            .add_prefix("z")
            .assign(SITE=z["site"].to_numpy(object))
            .astype({"SITE": object})
        )

    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        model, _ = harmonizationLearn(values[:, varying].astype("f8"), design(covariates), seed=0)
    first = ~covariates["site"].duplicated().to_numpy()  # neuroHarmonize needs a row of every training site
    anchors, anchor_design = values[first][:, varying], design(covariates[first])

    def adjust(x: Array, z: pd.DataFrame) -> Array:
        rows, x = z["site"].isin(sites).to_numpy(), x.copy()
        both = (
            np.vstack([anchors, x[rows][:, varying]]).astype("f8"),
            pd.concat([anchor_design, design(z[rows])], ignore_index=True),
        )
        harmonised = harmonizationApply(*both, model)[len(anchors) :]
        x[np.ix_(rows, varying)] = np.where(np.isfinite(harmonised), harmonised, x[np.ix_(rows, varying)])
        return x

    return adjust


def _known(cohort: Cohort, control: str) -> pd.DataFrame:
    return cohort.covariates if control == "projection" else cohort.covariates.assign(site=cohort.people["site"])


def for_features(control: str, features: Array, train: Cohort) -> Callable[[Array, Cohort], Array]:
    """Fit a control on (people, features)."""
    if not control:
        return lambda x, _: x
    adjust = (projection if control == "projection" else combat)(features, _known(train, control))
    return lambda x, cohort: adjust(x, _known(cohort, control))


def _projected_series(train: Cohort) -> Callable[[Cohort], Cohort]:
    """Project each volume and region, fitted on the training runs that reach that volume."""
    encoding = Encoding.fit(train.covariates)
    z = encoding.apply(train.covariates)[train.owners]
    ends = np.unique(train.lengths)
    slopes = np.zeros((encoding.width, ends[-1], train.series.shape[1]), "f4")
    for start, end in zip([0, *ends], ends, strict=False):
        reaching = np.flatnonzero(train.lengths >= end)
        stretch = np.stack([train.series[first + start : first + end] for first in train.starts[reaching]])
        slopes[:, start:end] = np.tensordot(np.linalg.pinv(z[reaching]).astype("f4"), stretch, 1)

    def apply(cohort: Cohort) -> Cohort:
        runs = list(cohort.runs())
        for run, row in zip(runs, encoding.apply(cohort.covariates)[cohort.owners].astype("f4"), strict=True):
            run[: ends[-1]] -= np.tensordot(row, slopes[:, : len(run)], 1) * run.any(0)
        return cohort.with_runs(runs)

    return apply


def _harmonised_series(train: Cohort) -> Callable[[Cohort], Cohort]:
    """Harmonise with regions as features and volumes as observations."""

    def volumes(cohort: Cohort) -> tuple[Array, pd.DataFrame]:
        return np.concatenate(list(cohort.runs())), _known(cohort, "combat").iloc[
            np.repeat(cohort.owners, cohort.lengths)
        ]

    adjust = combat(*volumes(train))

    def apply(cohort: Cohort) -> Cohort:
        adjusted = np.split(adjust(*volumes(cohort)), np.cumsum(cohort.lengths)[:-1])
        return cohort.with_runs([new * old.any(0) for new, old in zip(adjusted, cohort.runs(), strict=True)])

    return apply


def for_series(control: str, train: Cohort) -> Callable[[Cohort], Cohort]:
    """Fit a control on the series. Missing regions stay zero."""
    return _projected_series(train) if control == "projection" else _harmonised_series(train)
