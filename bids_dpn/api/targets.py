"""Reading a target that is given from Python as one value for each person."""

from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.cohort.levels import MOST_GROUPS
from bids_dpn.cohort.target import Part
from bids_dpn.cohort.target_groups import groups_target
from bids_dpn.cohort.target_number import Number
from bids_dpn.errors import listing


def _check_known(values: pd.Series, name: str) -> None:
    if values.isna().any():
        raise ValueError(
            f"{name} is missing at positions {listing(np.flatnonzero(values.isna()))}. Leave those people out."
        )


def as_groups(values: pd.Series, name: str) -> tuple[Part, Any]:
    """Return the groups, and their values in sorted order. A person's label is the position of theirs."""
    _check_known(values, name)
    labels, ordered = pd.factorize(values, sort=True)
    if not 2 <= len(ordered) <= MOST_GROUPS:
        raise ValueError(f"{name} must have 2 to {MOST_GROUPS} groups, but has {len(ordered)}: {listing(ordered)}.")
    levels = tuple(str(level) for level in ordered[::-1])
    return Part(groups_target("target", levels), labels), np.array(ordered.tolist())


def as_number(values: pd.Series, name: str) -> Part:
    """Return a numeric target."""
    _check_known(values, name)
    numbers = pd.to_numeric(values, errors="coerce").to_numpy("f8")
    if not np.isfinite(numbers).all() or np.ptp(numbers) == 0:
        raise ValueError(f"{name} must hold finite numbers that vary, but has {listing(values.unique(), 5)}.")
    return Part(Number.named("target"), numbers)
