"""What the tables say of each person besides the target: age, sex, site, named covariates, family and motion."""

import re

import numpy as np
import pandas as pd

from bids_dpn.cohort import values
from bids_dpn.cohort.phenotypes import Phenotypes
from bids_dpn.cohort.target import Target
from bids_dpn.errors import DataError, UsageError
from bids_dpn.io.tables import simplified
from bids_dpn.options import groups

AGE = ("age", "age_at_scan", "age_years", "interview_age")
SITE = ("site", "site_id")
FAMILY = ("family_id", "family", "fam_id", "rel_family_id")
MEAN_FD = ("mean_fd", "func_mean_fd")
MEASURED = ("mean_fd", "scan_time", "duration", "missing_regions", "repaired")  # confounds that the runs give
USUALLY_MEASURED = ("mean_fd", "scan_time", "duration", "missing_regions")
SITE_IN_SESSION = re.compile(r"site(.+)", re.IGNORECASE)  # as in HBNsiteRU


def _is_one_of(name: str, aliases: tuple[str, ...]) -> bool:
    return simplified(name) in map(simplified, aliases)


def sites(tables: Phenotypes, site_column: str | None) -> pd.Series:
    """Return each person's site: from the column named, else from one called site, else from their session's label."""
    column = tables.column(site_column, "--site-column") if site_column else tables.find(*SITE)
    if column:
        return values.levels(column)
    by_person: dict[str, str] = {}
    for person, sessions in tables.sessions.items():
        for session in sorted(sessions):
            if match := SITE_IN_SESSION.search(session):
                by_person.setdefault(person, match[1])
    return pd.Series(by_person, dtype=object).reindex(tables.ids)


def usual_covariates(tables: Phenotypes, options: groups.Cohort) -> pd.DataFrame:
    """Return age, sex and site, with NaN where they are absent.

    With --covariates they only describe the cohort, so a fault in them is no reason to stop.
    """
    columns = {"site": sites(tables, options.site_column)}
    for name, aliases, read in (("age", AGE, values.numbers), ("sex", values.SEX_COLUMNS, values.sexes)):
        try:
            if column := tables.find(*aliases, numeric=name == "age"):
                columns[name] = read(column)
        except DataError:
            if not options.covariates:
                raise
    return pd.DataFrame(columns).reindex(columns=["age", "sex", "site"])


def is_age(name: str) -> bool:
    """Tell whether a column is named as age usually is."""
    return _is_one_of(name.rpartition(",")[2], AGE)


def is_target(covariate: str, target: Target, site_column: str | None) -> bool:
    """Tell whether a covariate is the target under its usual name, or what the target's groups were cut from."""
    aliases = {"age": AGE, "sex": values.SEX_COLUMNS, "site": (site_column,) if site_column else SITE}
    aliases["mean_fd"] = MEAN_FD
    is_itself = _is_one_of(target.name.rpartition(",")[2], aliases.get(covariate, (covariate,)))
    return is_itself or covariate in target.cut_from


def _named_covariate(
    tables: Phenotypes, name: str, flag: str, site: pd.Series, site_column: str | None
) -> tuple[str, pd.Series]:
    """Return a covariate that the user named, under its usual name if it is age, sex or site."""
    if site.notna().any() and _is_one_of(name, (site_column, "site") if site_column else SITE):
        return "site", site
    column = tables.column(name, flag, numeric=True)
    if _is_one_of(name, values.SEX_COLUMNS):
        return "sex", values.sexes(column)
    if _is_one_of(name, AGE):
        return "age", values.numbers(column)
    if values.is_numeric(column):
        return name, values.numbers(column)
    return name, values.levels(column)


def _named(
    tables: Phenotypes, names: list[str], flag: str, options: groups.Cohort, usual: pd.DataFrame, target: Target
) -> pd.DataFrame:
    """Return the columns that a flag names."""
    names = [name for name in names if name.casefold() != "none"]
    columns = dict(_named_covariate(tables, name, flag, usual["site"], options.site_column) for name in names)
    for name in columns:
        if name in target.cut_from:
            raise UsageError(f"{flag} includes {name}, which the groups of {target.name} were cut from. Remove it.")
        if is_target(name, target, options.site_column):
            raise UsageError(f"{flag} includes the target, {target.name}, which would give the answer away. Remove it.")
    return pd.DataFrame(columns, index=usual.index)


def _besides_the_target(usual: pd.DataFrame, target: Target, site_column: str | None) -> pd.DataFrame:
    others = [name for name in usual if not is_target(name, target, site_column)]
    return usual[others].dropna(axis=1, how="all")


def model_covariates(tables: Phenotypes, options: groups.Cohort, usual: pd.DataFrame, target: Target) -> pd.DataFrame:
    """Return what a model may be given: the covariates named, or else the `usual` ones that are present."""
    if options.covariates:
        return _named(tables, options.covariates, "--covariates", options, usual, target)
    return _besides_the_target(usual, target, options.site_column)


def confounds(
    tables: Phenotypes, options: groups.Cohort, usual: pd.DataFrame, covariates: pd.DataFrame, target: Target
) -> tuple[pd.DataFrame, list[str]]:
    """Return what to adjust for: the columns of tables, and the names of what is measured on the runs."""
    if not options.adjust:
        listed = _besides_the_target(usual, target, options.site_column).assign(**covariates)
        return listed, [name for name in USUALLY_MEASURED if not is_target(name, target, options.site_column)]
    return named_or_measured(tables, options.adjust, "--adjust", options, usual, target)


def named_or_measured(
    tables: Phenotypes, names: list[str], flag: str, options: groups.Cohort, usual: pd.DataFrame, target: Target
) -> tuple[pd.DataFrame, list[str]]:
    """Return the columns of tables that a flag names, and the names among them of what is measured on the runs."""
    measured = {simplified(name): name for name in MEASURED}
    in_tables = [name for name in names if simplified(name) not in measured]
    of_runs = [measured[simplified(name)] for name in names if simplified(name) in measured]
    return _named(tables, in_tables, flag, options, usual, target), of_runs


def families(tables: Phenotypes, family_column: str | None) -> pd.Series:
    """Return each person's family. Someone without one is a family of their own."""
    alone = pd.Series(tables.ids, tables.ids)
    column = tables.column(family_column, "--family-column") if family_column else tables.find(*FAMILY)
    if not column:
        return alone
    return ("family " + values.levels(column)).fillna(alone)


def scan_details(tables: Phenotypes) -> dict[str, pd.Series | float]:
    """Return the mean FD, repetition time and state of evaluation that a table may give, and NaN where none does."""
    mean_fd = tables.find(*MEAN_FD, numeric=True)
    repetition_time = tables.find("repetition_time")
    evaluation = tables.find("evaluation")
    return {
        "mean_fd": values.numbers(mean_fd) if mean_fd else np.nan,
        "repetition_time": values.numbers(repetition_time) if repetition_time else np.nan,
        "evaluation": values.levels(evaluation) if evaluation else np.nan,
    }
