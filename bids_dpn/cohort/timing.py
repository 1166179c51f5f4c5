"""The cohort's time axis: which runs show the same thing at the same time, and which moment each row is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_dpn.types import Array

FULL_LENGTH = 0.9  # of the usual duration. A shorter run is left out, so that everyone else is not cut short.
LAG = 4.0  # seconds from the screen to the BOLD response


@dataclass(frozen=True)
class Film:
    """Time-locked runs that show the same thing. Row t of each is volume ``volumes[t]``, at ``times[t]`` seconds.

    `runs` are their positions in the cohort, and `owners` their participants. A run may end a little before `times`
    does, or after.
    """

    label: str
    runs: Array
    owners: pd.Index
    volumes: Array
    times: Array

    def by_person(self, trace_of: Callable[[int], Array]) -> pd.DataFrame:
        """Return (people, volumes), given a function from a run's position to its value at each volume.

        A person's runs are averaged. Past the end of a short run there is NaN.
        """
        rows = np.full((len(self.runs), len(self.times)), np.nan)
        for row, run in zip(rows, self.runs, strict=True):
            trace = trace_of(run)[: len(row)]
            row[: len(trace)] = trace
        return pd.DataFrame(rows).groupby(self.owners.to_numpy()).mean()


def run_timing(runs: pd.DataFrame, lengths: Array) -> pd.DataFrame:
    """Return each run's source, `run` label, that film's `usual_length`, and whether it is `time_locked`.

    `runs` has source, run and `unplaced`, which says why a run's rows are not the same moments as everyone else's, or
    is ''. The result has that too, with runs that are too short added.
    """
    timing = runs[["source", "run", "unplaced"]].reset_index(drop=True)
    placed = timing["unplaced"] == ""
    usual = pd.Series(lengths).where(placed).groupby(timing["run"]).transform("median").fillna(0).astype(int)
    timing.loc[placed & (lengths < FULL_LENGTH * usual), "unplaced"] = (
        f"it is under {FULL_LENGTH:.0%} of the usual length"
    )
    return timing.assign(usual_length=usual, time_locked=timing["unplaced"] == "")


def overlapping(stimuli: pd.DataFrame, onset: float, duration: float) -> pd.DataFrame:
    """Return the rows whose response, LAG seconds after their onset, falls in a stretch of the scan."""
    start = stimuli["onset"] + LAG
    stop = start + stimuli["duration"]
    reaches_it = (stop > onset) | (start >= onset)  # an event may have no duration
    return stimuli[reaches_it & (start < onset + duration)]
