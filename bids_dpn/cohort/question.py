"""What is asked: the target and its two levels, who qualifies, and their covariates, site and family."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_dpn.cohort import values
from bids_dpn.cohort.phenotypes import Column, Phenotypes, no_table
from bids_dpn.errors import DataError, UsageError, listing
from bids_dpn.io.tables import simplified
from bids_dpn.options.config import Config

GROUP_LIKE = re.compile(r"group|diagnos|^dx$|^cohort$")
CONTROL_LIKE = re.compile(
    r"(healthy|normal|neurotypical|typical)?(control|ctrl|ctl|con|comparison)s?|hc|tdc?|nt|nc|cn|healthy|normal|(neuro)?typical(lydeveloping)?|unaffected|no|none|false|0"
)
AGE = ("age", "age_at_scan", "age_years", "interview_age")
SITE = ("site", "site_id")
FAMILY = ("family_id", "family", "fam_id", "rel_family_id")
MEAN_FD = ("mean_fd", "func_mean_fd")


@dataclass(frozen=True)
class Question:
    """`people` has everyone seen: label, group, family, site, sex, age, fold, and a reason to exclude them or ''."""

    target: str
    positive: str
    negative: str
    people: pd.DataFrame
    covariates: pd.DataFrame
    scores: pd.DataFrame


def _two_valued(tables: Phenotypes, names: list[str], among: pd.Index) -> list[Column]:
    columns = (tables.column(name, "--target") for name in dict.fromkeys(map(simplified, names)))
    return [column for column in columns if column.contrast or values.levels(column)[among].nunique() == 2]


def _target(tables: Phenotypes, config: Config, among: pd.Index) -> Column:
    if config.target:
        return tables.column(config.target, "--target")
    if not tables.tables:
        raise no_table()
    likely = [
        [name for name in tables.names(given=given) if GROUP_LIKE.search(simplified(name))] for given in (True, False)
    ]
    names = likely[0] or likely[1]
    found = _two_valued(tables, names, among)
    if len(found) == 1 or (len(names) == 1 and tables.column(names[0], "--target").values.count()):
        return found[0] if found else tables.column(names[0], "--target")
    frame = tables.tables[0].frame
    options = [c.name for c in found] or [
        name for name, count in frame.nunique().items() if count == 2 or (name in names and count)
    ]
    raise UsageError(
        f"{tables.tables[0].path} has no single two-valued column named like group or diagnosis. "
        f"Choose with --target; candidates: {listing(options)}."
    )


def _contrast(column: Column, config: Config, among: pd.Index) -> tuple[str, str]:
    """Return the positive and the negative level."""
    counts = values.levels(column)[among].value_counts().sort_index()
    shown = f"{column.name} in {column.path} has the levels {listing(f'{level} ({n})' for level, n in counts.items())}"
    positive = values.level_named(column, config.positive, "--positive") if config.positive else None
    negative = values.level_named(column, config.negative, "--negative") if config.negative else None
    if positive and positive == negative:
        raise UsageError(f"--positive and --negative are both {positive}. {shown}.")
    if positive and negative:
        return positive, negative
    present = list(column.contrast or counts.index)
    if len(present) < 2:
        raise DataError(
            f"{shown} among the selected participants, so there are not two groups to compare. "
            "Check --target, --include and the table's ids."
        )
    if len(present) > 2 or not {positive, negative} <= {None, *present}:
        raise UsageError(f"{shown}. Choose two with --positive and --negative.")
    if not positive and not negative:
        controls = [
            level
            for level in present
            if any(CONTROL_LIKE.fullmatch(simplified(word)) for word in (level, column.levels.get(level, "")))
        ]
        if len(controls) != 1:
            raise UsageError(f"{shown}. Say which are the cases with --positive.")
        negative = controls[0]
    (other,) = set(present) - {positive, negative}
    return positive or other, negative or other


def _filtered(tables: Phenotypes, include: list[str]) -> pd.Series:
    """Return why --include leaves each participant out, or ''."""
    wanted = defaultdict(list)
    for item in include:
        name, equals, value = item.partition("=")
        if not equals:
            raise UsageError(f"--include {item} has no '='. Write COLUMN=VALUE, such as sex=F.")
        wanted[name.strip()].append(value)
    reasons = pd.Series("", tables.ids, dtype=object)
    for name, accepted in wanted.items():
        column = tables.column(name, "--include")
        found = values.levels(column)
        left_out = ~found.isin([values.level_named(column, value, "--include") for value in accepted])
        reasons[left_out] = f"left out by --include: {name} is " + found[left_out].fillna("missing")
    return reasons


def _site(tables: Phenotypes, config: Config) -> pd.Series:
    if column := tables.column(config.site_column, "--site-column") if config.site_column else tables.find(*SITE):
        return values.levels(column)
    labels = {
        person: [m[1] for s in sorted(sessions) if (m := re.search(r"(?i)site(.+)", s))]
        for person, sessions in tables.sessions.items()
    }
    return pd.Series({person: sites[0] for person, sites in labels.items() if sites}, dtype=object).reindex(tables.ids)


def _covariate(tables: Phenotypes, config: Config, name: str, site: pd.Series) -> tuple[str, pd.Series]:
    """Return a named covariate, under its usual name if it is age, sex or site."""
    if site.notna().any() and simplified(name) in map(
        simplified, [config.site_column, "site"] if config.site_column else SITE
    ):
        return "site", site
    column = tables.column(name, "--covariates", numeric=True)
    if simplified(name) in values.SEX_COLUMNS:
        return "sex", values.sexes(column)
    if simplified(name) in map(simplified, AGE):
        return "age", values.numbers(column)
    return name, values.numbers(column) if values.is_numeric(column) else values.levels(column)


def _usual(tables: Phenotypes, config: Config, site: pd.Series) -> pd.DataFrame:
    """Return age, sex and site, where present.

    With --covariates they only describe the cohort, so a fault in them is no reason to stop.
    """
    found = {"site": site}
    for name, aliases, read in (("age", AGE, values.numbers), ("sex", values.SEX_COLUMNS, values.sexes)):
        try:
            if column := tables.find(*aliases, numeric=name == "age"):
                found[name] = read(column)
        except DataError:
            if not config.covariates:
                raise
    return pd.DataFrame(found).reindex(columns=["age", "sex", "site"])


def is_target(covariate: str, target: str, config: Config) -> bool:
    """Tell whether a covariate is the target under its usual name."""
    aliases = {"age": AGE, "sex": values.SEX_COLUMNS, "site": [config.site_column] if config.site_column else SITE}
    return simplified(target.rpartition(",")[2]) in map(simplified, aliases.get(covariate, [covariate]))


def _covariates(tables: Phenotypes, config: Config, usual: pd.DataFrame, target: str) -> pd.DataFrame:
    if not config.covariates:
        return usual.dropna(axis=1, how="all").drop(
            columns=[name for name in usual if is_target(name, target, config)], errors="ignore"
        )
    named = dict(
        _covariate(tables, config, name, usual["site"]) for name in config.covariates if name.casefold() != "none"
    )
    if any(is_target(name, target, config) for name in named):
        raise UsageError(f"--covariates includes the target, {target}, which would give the answer away. Remove it.")
    return pd.DataFrame(named, index=usual.index)


def _extras(tables: Phenotypes, config: Config, site: pd.Series) -> dict[str, pd.Series | float]:
    """Return each participant's family and fold, and the motion and repetition time that a table may give."""
    alone = pd.Series(tables.ids, tables.ids)
    family = tables.column(config.family_column, "--family-column") if config.family_column else tables.find(*FAMILY)
    extras: dict[str, pd.Series | float] = {
        "family": ("family " + values.levels(family)).fillna(alone) if family else alone
    }
    for name, column in {
        "mean_fd": tables.find(*MEAN_FD, numeric=True),
        "repetition_time": tables.find("repetition_time"),
        "evaluation": tables.find("evaluation"),
    }.items():
        extras[name] = (
            np.nan if not column else values.levels(column) if name == "evaluation" else values.numbers(column)
        )
    if config.fold_column:
        by_site = simplified(config.fold_column) == "site" and site.notna().any()
        extras["fold"] = site if by_site else values.levels(tables.column(config.fold_column, "--fold-column"))
    return extras


def pose(tables: Phenotypes, config: Config, with_runs: Collection[str], *, labels_needed: bool = True) -> Question:
    """Settle the question, stopping where it has more than one reading.

    Without `labels_needed`, people may have no label.
    """
    reasons = _filtered(tables, config.include)
    among = reasons.index[(reasons == "") & reasons.index.isin(list(with_runs))]
    target, positive, negative = str(config.target), str(config.positive), str(config.negative)
    group = pd.Series(np.nan, tables.ids, dtype=object)
    if labels_needed:
        column = _target(tables, config, among)
        target, group, (positive, negative) = column.name, values.levels(column), _contrast(column, config, among)
        listed = reasons.index.isin([name for table in tables.tables for name in table.frame.index])
        reasons[(reasons == "") & ~listed] = "missing label: not in the participants table"
        reasons[(reasons == "") & group.isna()] = f"missing label: {target} is n/a"
    elif known := tables.find(target):
        group = values.matched(known, positive, negative)
    other = (reasons == "") & group.notna() & ~group.isin([positive, negative])
    reasons[other] = f"in neither group: {target} is " + group[other]
    site = _site(tables, config)
    usual = _usual(tables, config, site)
    people = usual.assign(
        group=group,
        label=group.map({positive: 1, negative: 0}).astype("f8"),
        reason=reasons,
        **_extras(tables, config, site),
    )
    if config.fold_column:
        people.loc[(people["reason"] == "") & people["fold"].isna(), "reason"] = (
            f"missing fold: {config.fold_column} is n/a"
        )
    scores = pd.DataFrame(
        {name: values.numbers(tables.column(name, "--behavior", numeric=True)) for name in config.behavior}, tables.ids
    )
    return Question(
        target,
        positive,
        negative,
        people.rename_axis("participant_id"),
        _covariates(tables, config, usual, target),
        scores,
    )
