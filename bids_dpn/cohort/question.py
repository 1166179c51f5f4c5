"""What is asked: the target, who qualifies, and what the tables say of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bids_dpn.cohort import covariates, values
from bids_dpn.cohort.cuts import cut_from
from bids_dpn.cohort.levels import read_labels, resolve_target
from bids_dpn.cohort.phenotypes import Phenotypes
from bids_dpn.cohort.selection import include_reasons
from bids_dpn.cohort.target import Target
from bids_dpn.errors import UsageError
from bids_dpn.io.tables import simplified
from bids_dpn.options import groups


@dataclass(frozen=True)
class Question:
    """`people` has everyone seen: label, group, family, site, sex, age, fold, and a reason to exclude them or ''.

    `covariates` are what a model may be given, and `scores` what --behavior names. Tests adjust for the table
    `confounds`, and for the columns of the screened people that `measured_confounds` names. The groups are matched on
    `matching` and `measured_matching`, likewise.
    """

    target: Target
    people: pd.DataFrame
    covariates: pd.DataFrame
    scores: pd.DataFrame
    confounds: pd.DataFrame
    measured_confounds: list[str]
    matching: pd.DataFrame
    measured_matching: list[str]

    @property
    def qualifying(self) -> pd.DataFrame:
        """The people whom nothing has excluded so far."""
        return self.people[self.people["reason"] == ""]

    def excluding(self, people: pd.Index, reason: str) -> Self:
        """Return the same question with these people left out."""
        table = self.people.copy()
        table.loc[people, "reason"] = reason
        return replace(self, people=table)


def _folds(tables: Phenotypes, fold_column: str, site: pd.Series) -> pd.Series:
    if simplified(fold_column) == "site" and site.notna().any():
        return site
    return values.levels(tables.column(fold_column, "--fold-column"))


def _labels(
    tables: Phenotypes, options: groups.Cohort, reasons: pd.Series, known: Target | None
) -> tuple[Target, pd.DataFrame]:
    """Return the target, and everyone's label and group. Those who have no label it needs get a reason, in place."""
    if known:
        target, column = known, tables.find(known.name, numeric=known.is_number)
        if not column:
            return target, pd.DataFrame({"label": np.nan, "group": None}, tables.ids)
    else:
        candidates = reasons.index[(reasons == "") & reasons.index.isin(list(tables.sessions))]
        target, column = resolve_target(tables, options, candidates)
    labels = read_labels(column, target)
    unlabelled = (reasons == "") & labels["label"].isna()
    if not known:
        listed = reasons.index.isin([name for table in tables.tables for name in table.frame.index])
        reasons[unlabelled] = f"missing label: {target.name} is n/a"
        reasons[unlabelled & ~listed] = "missing label: not in the participants table"
    in_neither = unlabelled & labels["group"].notna()
    reasons[in_neither] = f"in neither group: {target.name} is " + labels["group"][in_neither]
    return target, labels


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
    reasons = include_reasons(tables, options.include)
    target, labels = _labels(tables, options, reasons, known_target)
    if options.match and target.is_number:
        raise UsageError(f"--match needs groups, and {target.name} is a number. Use --adjust or --include instead.")
    usual = covariates.usual_covariates(tables, options)
    people = usual.assign(
        **labels,
        reason=reasons,
        family=covariates.families(tables, options.family_column),
        **covariates.scan_details(tables),
    )
    if fold_column:
        people["fold"] = _folds(tables, fold_column, usual["site"])
        people.loc[(people["reason"] == "") & people["fold"].isna(), "reason"] = f"missing fold: {fold_column} is n/a"
    scores = {name: values.numbers(tables.column(name, "--behavior", numeric=True)) for name in behavior}

    if not known_target:
        candidates = people[["age", "mean_fd"]]
        others = [name for name in candidates if not covariates.is_target(name, target, options.site_column)]
        target = replace(target, cut_from=cut_from(target, people["group"], candidates[others]))
    model_inputs = covariates.model_covariates(tables, options, usual, target)
    confounds, measured = covariates.confounds(tables, options, usual, model_inputs, target)
    matching, measured_matching = covariates.named_or_measured(tables, options.match, "--match", options, usual, target)
    return Question(
        target=target,
        people=people.rename_axis("participant_id"),
        covariates=model_inputs,
        scores=pd.DataFrame(scores, tables.ids),
        confounds=confounds,
        measured_confounds=measured,
        matching=matching,
        measured_matching=measured_matching,
    )
