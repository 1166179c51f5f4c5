"""What is asked: the target, who qualifies, and what the tables say of them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bids_dpn.cohort import covariates, values
from bids_dpn.cohort.levels import resolve_target
from bids_dpn.cohort.phenotypes import Phenotypes
from bids_dpn.cohort.target import Target
from bids_dpn.errors import UsageError
from bids_dpn.io.tables import simplified
from bids_dpn.options import groups


@dataclass(frozen=True)
class Question:
    """`people` has everyone seen: label, group, family, site, sex, age, fold, and a reason to exclude them or ''.

    `covariates` are what a model may be given, and `scores` what --behavior names. Tests adjust for the table
    `confounds`, and for the columns of the screened people that `measured_confounds` names.
    """

    target: Target
    people: pd.DataFrame
    covariates: pd.DataFrame
    scores: pd.DataFrame
    confounds: pd.DataFrame
    measured_confounds: list[str]

    @property
    def qualifying(self) -> pd.DataFrame:
        """The people whom nothing has excluded so far."""
        return self.people[self.people["reason"] == ""]

    def excluding(self, people: pd.Index, reason: str) -> Self:
        """Return the same question with these people left out."""
        table = self.people.copy()
        table.loc[people, "reason"] = reason
        return replace(self, people=table)


def _include_reasons(tables: Phenotypes, include: list[str]) -> pd.Series:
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
        levels = values.levels(column)
        left_out = ~levels.isin([values.level_named(column, value, "--include") for value in accepted])
        reasons[left_out] = f"left out by --include: {name} is " + levels[left_out].fillna("missing")
    return reasons


def _folds(tables: Phenotypes, fold_column: str, site: pd.Series) -> pd.Series:
    if simplified(fold_column) == "site" and site.notna().any():
        return site
    return values.levels(tables.column(fold_column, "--fold-column"))


def resolve_question(
    tables: Phenotypes,
    options: groups.Cohort,
    *,
    fold_column: str | None = None,
    behavior: Sequence[str] = (),
    known_target: Target | None = None,
) -> Question:
    """Settle the question, stopping where it has more than one reading.

    With the `known_target` of saved models, people need not have a label.
    """
    reasons = _include_reasons(tables, options.include)
    if known_target:
        target = known_target
        column = tables.find(target.name)
        group = values.matched(column, *target.levels) if column else pd.Series(np.nan, tables.ids, dtype=object)
    else:
        candidates = reasons.index[(reasons == "") & reasons.index.isin(list(tables.sessions))]
        target, group = resolve_target(tables, options, candidates)
        listed = reasons.index.isin([name for table in tables.tables for name in table.frame.index])
        reasons[(reasons == "") & ~listed] = "missing label: not in the participants table"
        reasons[(reasons == "") & group.isna()] = f"missing label: {target.name} is n/a"
    in_neither = (reasons == "") & group.notna() & ~group.isin(target.levels)
    reasons[in_neither] = f"in neither group: {target.name} is " + group[in_neither]

    usual = covariates.usual_covariates(tables, options)
    people = usual.assign(
        group=group,
        label=target.encode(group),
        reason=reasons,
        family=covariates.families(tables, options.family_column),
        **covariates.scan_details(tables),
    )
    if fold_column:
        people["fold"] = _folds(tables, fold_column, usual["site"])
        people.loc[(people["reason"] == "") & people["fold"].isna(), "reason"] = f"missing fold: {fold_column} is n/a"
    scores = {name: values.numbers(tables.column(name, "--behavior", numeric=True)) for name in behavior}
    model_inputs = covariates.model_covariates(tables, options, usual, target.name)
    confounds, measured = covariates.confounds(tables, options, usual, model_inputs, target.name)
    people = people.rename_axis("participant_id")
    return Question(target, people, model_inputs, pd.DataFrame(scores, tables.ids), confounds, measured)
