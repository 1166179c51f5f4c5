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
    """Time-locked runs that show the same thing. Row t of each is at ``times[t]`` seconds of scan time.

    `runs` are their positions in the cohort, and `owners` their participants. A run may end a little before `times`
    does, or after.
    """

    label: str
    runs: Array
    owners: pd.Index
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
    """Return each run's source, `run` label, that label's `usual_length`, and whether it is `time_locked`.

    `runs` has source, run and `aligned`, which says that a row is the same moment as in other runs of that label.
    """
    timing = runs[["source", "run"]].reset_index(drop=True)
    usual = pd.Series(lengths).groupby(timing["run"]).transform("median").astype(int)
    long_enough = lengths >= FULL_LENGTH * usual
    return timing.assign(usual_length=usual, time_locked=runs["aligned"].to_numpy() & long_enough)


def overlapping(stimuli: pd.DataFrame, onset: float, duration: float) -> pd.DataFrame:
    """Return the rows whose response, LAG seconds after their onset, falls in a stretch of the scan."""
    start = stimuli["onset"] + LAG
    stop = start + stimuli["duration"]
    reaches_it = (stop > onset) | (start >= onset)  # an event may have no duration
    return stimuli[reaches_it & (start < onset + duration)]
