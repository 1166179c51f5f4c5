"""The parts of a report that explain one output of the model. Of several groups, each has its own."""

from dataclasses import dataclass, replace

import pandas as pd

from bids_dpn.analyses.outputs import EXPLAINED_GROUP
from bids_dpn.cohort.target_groups import OTHERS
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables

OF_THE_SIGNAL = ("moments", "signal")


@dataclass(frozen=True)
class Output:
    """The results as an analysis of that output alone would have them. `prefix` begins its figures' names."""

    summary: Summary
    tables: Tables
    prefix: str = ""

    @property
    def groups(self) -> list[str]:
        """The groups that have maps, in the order shown: positive, negative, unlabelled."""
        levels, regions = self.summary.study.levels, self.tables["regions"]
        if regions.empty:
            return levels
        mapped = list(regions["group"].unique())
        return [level for level in levels if level in mapped] + [group for group in mapped if group not in levels]


def _of_group(table: pd.DataFrame, level: str) -> pd.DataFrame:
    if EXPLAINED_GROUP not in table:
        return table
    return table[table[EXPLAINED_GROUP] == level].drop(columns=EXPLAINED_GROUP).reset_index(drop=True)


def outputs_of(summary: Summary, tables: Tables) -> list[Output]:
    """Return each output that was explained."""
    if not summary.attribution:
        return []
    tables = tables | dict.fromkeys(OF_THE_SIGNAL, pd.DataFrame())
    if not summary.target.is_several:
        return [Output(summary, tables)]
    outputs = []
    for number, level in enumerate(summary.study.levels, 1):
        study = summary.study.model_copy(update={"levels": [level, OTHERS], "positive": level, "negative": OTHERS})
        own = {name: _of_group(table, level) for name, table in tables.items()}
        own["metrics"] = pd.DataFrame()
        groups = tables["cohort"]["group"]
        own["cohort"] = tables["cohort"].assign(group=groups.where(groups.isna() | (groups == level), OTHERS))
        outputs.append(Output(replace(summary, study=study), own, f"class{number}x"))
    return outputs


def of_the_signal(tables: Tables) -> Tables:
    """Return the tables of the findings' timelines, which leave the model out."""
    return tables | {"timecourse": pd.DataFrame(), "events": pd.DataFrame()}
