"""The controls: removing covariates or site from series or features, as learned from training participants.

Each function takes the training data, and returns the function that adjusts any data alike.
"""

import contextlib
import io
import warnings
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd

from bids_dpn.cohort.data import Cohort
from bids_dpn.stats.encoding import Encoding
from bids_dpn.types import Array

Adjust = Callable[[Array, pd.DataFrame], Array]  # (rows, features) and each row's covariates -> (rows, features)


def _unchanged(values: Array, _: object) -> Array:
    return values


def projection(values: Array, covariates: pd.DataFrame) -> Adjust:
    """Return X -> X - Z B, with Z the encoded covariates and B = pinv(Z) X from the training rows."""
    encoding = Encoding.fit(covariates)
    slopes = np.linalg.pinv(encoding.apply(covariates)).astype(values.dtype) @ values

    def adjust(new_values: Array, new_covariates: pd.DataFrame) -> Array:
        return new_values - encoding.apply(new_covariates).astype(new_values.dtype) @ slopes

    return adjust


def _combat_design(covariates: pd.DataFrame) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Return the function that gives neuroHarmonize's design: the covariates to preserve, and SITE.

    One-hot columns are collinear with the sites' intercepts, so the encoded covariates are replaced by those of their
    principal axes that vary within sites.
    """
    encoding = Encoding.fit(covariates.drop(columns="site"))
    encoded = pd.DataFrame(encoding.apply(covariates))
    encoded -= encoded.groupby(covariates["site"].to_numpy()).transform("mean")
    variances, axes = np.linalg.eigh(encoded.to_numpy().T @ encoded.to_numpy())
    axes = axes[:, variances > 1e-6]

    def design(new_covariates: pd.DataFrame) -> pd.DataFrame:
        table = pd.DataFrame(encoding.apply(new_covariates) @ axes).add_prefix("z")
        table["SITE"] = pd.Series(new_covariates["site"].to_numpy(object), dtype=object)
        return table

    return design


def combat(values: Array, covariates: pd.DataFrame) -> Adjust:
    """Return ComBat by the column site, preserving the other covariates.

    Rows of a site with under two training rows, and features that never vary, pass unchanged: ComBat would give NaN.
    """
    from neuroHarmonize import harmonizationApply, harmonizationLearn

    site_sizes = covariates["site"].value_counts()
    sites = site_sizes.index[site_sizes > 1]
    if len(sites) < 2:
        return _unchanged
    usable = covariates["site"].isin(sites).to_numpy()
    values, covariates = values[usable], covariates[usable]
    sd_by_site = pd.DataFrame(values).groupby(covariates["site"].to_numpy()).std()
    varying = (sd_by_site > 1e-6).any().to_numpy()
    if varying.sum() < 2:
        return _unchanged

    design = _combat_design(covariates)
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        model, _ = harmonizationLearn(values[:, varying].astype("f8"), design(covariates), seed=0)

    # neuroHarmonize can only be applied to rows that include every training site, so one row of each goes along.
    first_of_site = ~covariates["site"].duplicated().to_numpy()
    site_rows = values[first_of_site][:, varying]
    site_design = design(covariates[first_of_site])

    def adjust(new_values: Array, new_covariates: pd.DataFrame) -> Array:
        rows = new_covariates["site"].isin(sites).to_numpy()
        original = new_values[rows][:, varying]
        all_rows = np.vstack([site_rows, original]).astype("f8")
        all_design = pd.concat([site_design, design(new_covariates[rows])], ignore_index=True)
        harmonised = harmonizationApply(all_rows, all_design, model)[len(site_rows) :]
        adjusted = new_values.copy()
        adjusted[np.ix_(rows, varying)] = np.where(np.isfinite(harmonised), harmonised, original)
        return adjusted

    return adjust


def _covariates_and_site(cohort: Cohort) -> pd.DataFrame:
    return cohort.covariates.assign(site=cohort.people["site"])


def for_features(control: str, features: Array, train: Cohort) -> Callable[[Array, Cohort], Array]:
    """Fit a control on the training cohort's features, (people, features)."""
    if not control:
        return _unchanged
    if control == "projection":
        project = projection(features, train.covariates)
        return lambda values, cohort: project(values, cohort.covariates)
    harmonise = combat(features, _covariates_and_site(train))
    return lambda values, cohort: harmonise(values, _covariates_and_site(cohort))


def _projected_series(train: Cohort) -> Callable[[Cohort], Cohort]:
    """Regress the covariates out of each volume and region, as fitted on the training runs that reach that volume."""
    encoding = Encoding.fit(train.covariates)
    design = encoding.apply(train.covariates)[train.owners]
    longest = train.lengths.max()
    slopes = np.zeros((encoding.width, longest, train.n_regions), "f4")
    for start, stop in pairwise([0, *np.unique(train.lengths)]):
        long_enough = np.flatnonzero(train.lengths >= stop)
        stretches = np.stack([train.series[first + start : first + stop] for first in train.starts[long_enough]])
        slopes[:, start:stop] = np.tensordot(np.linalg.pinv(design[long_enough]).astype("f4"), stretches, 1)

    def adjust(cohort: Cohort) -> Cohort:
        run_covariates = encoding.apply(cohort.covariates)[cohort.owners].astype("f4")
        runs = list(cohort.runs())
        for index, run in enumerate(runs):
            explained = np.tensordot(run_covariates[index], slopes[:, : len(run)], 1)
            run[:longest] -= explained * ~cohort.missing_regions(index)
        return cohort.with_runs(runs)

    return adjust


def _as_observations(cohort: Cohort) -> tuple[Array, pd.DataFrame]:
    """Return the volumes of all runs, (volumes, regions), and the covariates and site of each volume's owner."""
    owners = np.repeat(cohort.owners, cohort.lengths)
    return np.concatenate(list(cohort.runs())), _covariates_and_site(cohort).iloc[owners]


def _harmonised_series(train: Cohort) -> Callable[[Cohort], Cohort]:
    """Harmonise by ComBat, with regions as features and volumes as observations."""
    harmonise = combat(*_as_observations(train))

    def adjust(cohort: Cohort) -> Cohort:
        volumes = harmonise(*_as_observations(cohort))
        runs = np.split(volumes, np.cumsum(cohort.lengths)[:-1])
        return cohort.with_runs([run * ~cohort.missing_regions(index) for index, run in enumerate(runs)])

    return adjust


def for_series(control: str, train: Cohort) -> Callable[[Cohort], Cohort]:
    """Fit a control on the training cohort's series. Missing regions stay zero."""
    if control == "projection":
        return _projected_series(train)
    return _harmonised_series(train)
