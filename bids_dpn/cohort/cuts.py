"""Recognising the column that groups were cut from, such as age for age bins. It is the target, and no confound."""

import re

import numpy as np
import pandas as pd

from bids_dpn.cohort.levels import is_control
from bids_dpn.cohort.target import Target

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_BINS = "(group|grp|bin|band|cat|category|range|split|tertile|quartile)?s?"
_OTHER_NAMES = {"mean_fd": "fd|motion"}
FEWEST_IN_A_BIN = 4  # fewer could lie apart by chance


def _is_named_after(target: str, covariate: str) -> bool:
    stem = _OTHER_NAMES.get(covariate, re.escape(covariate.casefold()))
    return any(re.fullmatch(f"({stem}){_BINS}", word.casefold()) for word in _WORDS.findall(target))


def _was_cut_from(target: Target, groups: pd.Series, values: pd.Series) -> bool:
    """Tell whether the groups' ranges lie apart, and either their name says why or they lie end to end.

    Children and adults have a gap between them, and patients are no range of ages: age is a confound of both.
    """
    known = values.notna() & groups.notna()
    ranges = values[known].groupby(groups[known]).agg(["min", "max", "size"]).sort_values(["min", "max"])
    gaps = ranges["min"].to_numpy()[1:] - ranges["max"].to_numpy()[:-1]
    if len(ranges) < 2 or (gaps < 0).any() or values[known].nunique() < 2:
        return False
    if _is_named_after(target.name, str(values.name)):
        return True
    if any(map(is_control, ranges.index)) or ranges["size"].min() < FEWEST_IN_A_BIN:
        return False
    ordered = values[known].sort_values()
    widest_inside = ordered.groupby(groups[known]).diff().groupby(groups[known]).max()[ranges.index].to_numpy()
    finest_step = np.diff(ordered.unique()).min()
    usual_steps = np.minimum(widest_inside[1:], widest_inside[:-1]).clip(min=finest_step)
    return bool(ordered.nunique() > len(ranges) and np.all((gaps > 0) & (gaps <= 2 * usual_steps)))


def cut_from(target: Target, groups: pd.Series, candidates: pd.DataFrame) -> tuple[str, ...]:
    """Name the numeric columns among the `candidates` that everyone's `groups` were cut from."""
    numbers = candidates.select_dtypes("number")
    return tuple(str(name) for name, values in numbers.items() if _was_cut_from(target, groups, values))
