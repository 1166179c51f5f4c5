"""Applying --match to the people who passed screening."""

import logging
from dataclasses import replace

import pandas as pd

from bids_dpn.cohort.matching import LARGEST_DIFFERENCE, balance, matched_sets
from bids_dpn.cohort.question import Question
from bids_dpn.errors import DataError, listing

log = logging.getLogger(__name__)

NOT_MATCHED = "not matched"


def with_matching(question: Question, screened: pd.DataFrame) -> tuple[Question, pd.DataFrame]:
    """Return the question with the unmatched left out and each other's `matched_set`, and the table of balance.

    Where a column assigns the folds, people are matched within their fold, so that no set straddles two.
    """
    people = screened[screened["included"]]
    columns = question.matching.loc[people.index].assign(**people[question.measured_matching])
    known = columns.assign(**{question.target.name: people["label"]}).notna()
    for name, has_value in known.items():
        question = question.excluding(people.index[~has_value], f"{NOT_MATCHED}: {name} is n/a")
    complete = known.all(axis=1)
    people, columns = people[complete], columns[complete]

    levels = question.target.levels
    sets = pd.Series(dtype=int)
    if set(levels) <= set(people["group"]):
        sets = matched_sets(people["group"], levels, columns.assign(**people.filter(["fold"])))
    if sets.empty:
        raise DataError(
            f"The groups of {question.target.name} cannot be matched on {listing(columns)}: among the {len(people)} "
            f"usable participants who have those values, no subsample has every standardised difference under "
            f"{LARGEST_DIFFERENCE:g}. Match on fewer columns, or leave out --match."
        )
    log.info("Matched %d sets on %s, from %d participants.", sets.max(), listing(columns), len(people))
    question = question.excluding(people.index.difference(sets.index), f"{NOT_MATCHED}: no match on {listing(columns)}")
    question = replace(question, people=question.people.assign(matched_set=sets.astype("Int64")))
    return question, balance(people["group"], levels, columns, sets.index)
