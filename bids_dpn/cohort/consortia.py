"""What the tables of ABIDE and the Healthy Brain Network mean, which their files do not say."""

import numpy as np
import pandas as pd

from bids_dpn.io.numbers import to_numbers

ABIDE_COLUMNS = {"SITE_ID", "FILE_ID", "DX_GROUP"}
ABIDE_LEVELS = {"DX_GROUP": {"1": "autism", "2": "control"}, "SEX": {"1": "male", "2": "female"}}
HBN_PREFIX = "Diagnosis_ClinicianConsensus,"
HBN_GROUPS = ("autism", "control")
NEITHER = "neither"


def is_hbn_consensus(table: pd.DataFrame) -> bool:
    """Recognise the consensus diagnosis table, with or without its columns' prefix."""
    return {"DX_01", "DX_01_Confirmed"} <= {name.removeprefix(HBN_PREFIX) for name in table}


def hbn_groups(table: pd.DataFrame) -> pd.DataFrame:
    """Add `group` and `evaluation` by the DualPathNet paper's rule.

    A case has a current diagnosis of autism, Confirmed or Presumptive, in any slot. A control has no diagnosis in any.
    The table's Site is where people were assessed, not scanned, so it is renamed.
    """
    table = table.rename(columns=lambda name: name.removeprefix(HBN_PREFIX)).rename(
        columns={"Site": "assessment_location"}
    )
    slots = list(table.filter(regex=r"^DX_\d\d$"))

    def flagged(flag: str, value: int = 1) -> pd.DataFrame:
        columns = table.reindex(columns=[f"{slot}_{flag}" for slot in slots]).set_axis(slots, axis=1)
        return columns.apply(to_numbers) == value

    def saying(words: str) -> pd.DataFrame:
        return table[slots].map(lambda text: isinstance(text, str) and words in text.casefold())

    doubtful = flagged("RuleOut") | flagged("ByHx") | flagged("RC") | flagged("Time", 2)
    case = (saying("autism") & (flagged("Confirmed") | flagged("Presum")) & ~doubtful).any(axis=1)
    assessed = table[slots].notna().any(axis=1)
    control = (saying("no diagnosis given") | table[slots].isna()).all(axis=1)
    group = pd.Series(np.select([case, control], HBN_GROUPS, NEITHER), table.index, object).where(assessed)
    evaluation = saying("incomplete eval").any(axis=1).map({True: "incomplete", False: "complete"}).where(assessed)
    return table.copy().assign(group=group.to_numpy(), evaluation=evaluation.to_numpy(object))
