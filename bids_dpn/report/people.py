"""Who the report counts, and whom it names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bids_dpn.cohort.exclusions import kinds
from bids_dpn.cohort.selection import NOT_SELECTED
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables, rows_where
from bids_dpn.series.outcome import Cause


@dataclass(frozen=True)
class People:
    """`flow` counts those seen, those left out for each kind of reason, and those analysed.

    Only those whose data failed a check are named in `failed`, and only runs of included people in `failed_runs` and
    `unplaced_runs`. `pages` names those who have a quality page. A shared report names nobody.
    """

    flow: list[dict[str, Any]]
    selected: int
    failed: pd.DataFrame
    failed_runs: pd.DataFrame
    unplaced_runs: pd.DataFrame
    pages: list[str]


def _flow(people: pd.DataFrame, levels: list[str]) -> list[dict[str, Any]]:
    excluded = rows_where(people, included=False)
    by_reason = list(excluded.groupby(kinds(excluded["reason"])))
    by_reason.sort(key=lambda step: step[0] != NOT_SELECTED)
    steps = []
    for name, members in [("seen", people), *by_reason, ("analysed", rows_where(people, included=True))]:
        by_group = {level: int((members["group"] == level).sum()) for level in levels}
        steps.append({"name": name, "n": len(members), "groups": by_group})
    return steps


def listed(summary: Summary, tables: Tables, output: Path) -> People:
    """Sort the people of an analysis. Their quality pages, if any, lie in `output`."""
    people, runs = tables["cohort"], tables["runs"]
    flow = _flow(people, [] if summary.target.is_number else summary.study.levels)
    reasons = kinds(people["reason"])
    selected = int((reasons != NOT_SELECTED).sum())
    if summary.shared:
        return People(flow, selected, people.head(0), runs.head(0), runs.head(0), [])
    failed = reasons.isin(list(Cause))
    of_included = runs[runs["participant_id"].isin(people["participant_id"][people["included"]])]
    unplaced = of_included.head(0)
    if "not_time_locked" in runs and rows_where(runs, included=True)["not_time_locked"].isna().any():
        unplaced = of_included.dropna(subset="not_time_locked")
    checked = people["participant_id"][failed | people["included"]]
    pages = [name for name in checked if (output / f"{name}.html").exists()]
    return People(flow, selected, people[failed], rows_where(of_included, included=False), unplaced, pages)
