"""Stretches of a film that are analysed on their own."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bids_dpn.cohort.timing import FULL_LENGTH
from bids_dpn.errors import UsageError
from bids_dpn.series.outcome import Cause, Reason
from bids_dpn.series.reading import MIN_VOLUMES
from bids_dpn.stats.linear import zscore
from bids_dpn.types import Array


class Segment(NamedTuple):
    """Volumes `start` up to but not including `stop`, at the cohort's repetition time."""

    start: int
    stop: int

    @classmethod
    def of(cls, text: str) -> Self:
        """Read START-STOP."""
        start, stop = map(int, text.split("-"))
        if stop - start < MIN_VOLUMES:
            raise UsageError(
                f"--segments {text} is under {MIN_VOLUMES} volumes long. Give a longer stretch, as START-STOP."
            )
        return cls(start, stop)

    def __str__(self) -> str:
        """Spell it as the option does."""
        return f"{self.start}-{self.stop}"

    def screened(self, runs: pd.DataFrame, tr: float) -> pd.DataFrame:
        """Give a reason to each run that does not cover the segment, or whose place in the film is unknown."""
        reached = (runs["volumes"] * runs["repetition_time"] / tr).round() - self.start
        short = reached < max(MIN_VOLUMES, FULL_LENGTH * (self.stop - self.start))
        if reached.notna().any() and short[reached.notna()].all():
            raise UsageError(
                f"--segments {self} counts volumes, and the longest run has {reached.max() + self.start:.0f}. "
                "Give a stretch inside the runs."
            )
        reasons = runs["unplaced"].map(lambda why: why and str(Reason(Cause.TIMING_LOST, why)))
        reasons[short] = str(Reason(Cause.TOO_SHORT, f"it ends before volume {self.stop}"))
        return runs.assign(reason=runs["reason"].where(runs["reason"] != "", reasons))

    def cut(self, series: Array) -> Array:
        """Return the segment of a run, z-scored again."""
        return np.nan_to_num(zscore(series[self.start : self.stop]))
