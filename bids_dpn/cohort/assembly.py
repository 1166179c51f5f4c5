"""From screened runs to the cohort."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from bids_dpn.cohort.alignment import Alignment
from bids_dpn.cohort.bursts import with_motion_spread
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.missingness import MISSING_PREFIX, missingness
from bids_dpn.cohort.question import Question
from bids_dpn.cohort.resampling import commonest, resample, resample_volumes, shift
from bids_dpn.cohort.segments import Segment
from bids_dpn.cohort.timing import run_timing
from bids_dpn.errors import listing
from bids_dpn.execution.cache import is_intact, seal
from bids_dpn.io.files import digest, writing
from bids_dpn.series.loading import Loaded
from bids_dpn.types import Array

log = logging.getLogger(__name__)

SAME_START = 0.05  # of a repetition time


@dataclass(frozen=True)
class Sample:
    """The cohort, with the tables of all people and runs seen, and of the regions.

    `key` identifies all that a fit can see, except labels. `not_time_locked` says why no runs are, or is ''.
    `stimuli` has the task's events in each film, with its `run` label. Each of `copies` lists runs that are one scan.
    `balance` compares the groups before and after matching.
    `siblings` counts the samples, this one included, that share one error rate (see `by_output`).
    """

    cohort: Cohort
    people: pd.DataFrame
    runs: pd.DataFrame
    regions: pd.DataFrame
    key: str
    not_time_locked: str
    stimuli: pd.DataFrame
    copies: list[list[str]] = field(default_factory=list)
    balance: pd.DataFrame | None = None
    siblings: int = 1

    @property
    def members(self) -> pd.DataFrame:
        """The rows of the cohort's people, in its order."""
        return self.people.loc[self.cohort.people.index]

    @property
    def classes(self) -> pd.Series:
        """The class of each of the cohort's people, or NaN; for a number, its half."""
        labels = self.cohort.people["label"]
        return pd.Series(self.cohort.target.classes(labels.to_numpy("f8")), labels.index)

    def by_output(self) -> list[Self]:
        """Return the sample once for each output of a model: of several groups, each against the others."""
        if not self.cohort.target.is_several:
            return [self]
        cohorts, samples = self.cohort.by_output(), []
        for cohort in cohorts:
            labels = cohort.people["label"]
            groups = pd.Series(cohort.target.level_of(labels.to_numpy()), labels.index)
            people = self.people.assign(label=labels, group=groups)
            samples.append(replace(self, cohort=cohort, people=people, siblings=len(cohorts)))
        return samples

    @property
    def used_runs(self) -> pd.DataFrame:
        """The rows of the cohort's runs, in its order."""
        return self.runs[self.runs["included"]].reset_index(drop=True)

    @cached_property
    def missingness(self) -> pd.DataFrame:
        """How much of each person's data is filler, and which regions they lack that one group lacks more."""
        table = missingness(self.cohort)
        names = {position: MISSING_PREFIX + name for position, name in enumerate(self.regions["name"])}
        return table.rename(columns=names).loc[:, table.nunique().to_numpy() > 1]

    def by_person(self, values: Array) -> pd.DataFrame:
        """Average (runs, regions) into a table of people by named regions. A run has no say in a region it lacks."""
        present = ~self._missing_by_run
        total, share = self.cohort.per_person(np.where(present, values, 0)), self.cohort.per_person(present)
        means = total / np.where(share > 0, share, np.nan)
        return pd.DataFrame(means, self.cohort.people.index, self.regions["name"].tolist())

    @cached_property
    def _missing_by_run(self) -> Array:
        return np.array([self.cohort.missing_regions(run) for run in range(len(self.cohort.owners))])


def _mapped(runs: Sequence[Array], folder: Path) -> np.memmap:
    """Lay runs end to end in a file named by their content, without a second copy in memory, and map it."""
    shape = (sum(map(len, runs)), *runs[0].shape[1:])
    path = folder / f"{digest(shape, *runs)}.npy"
    if not is_intact(path):
        header = {"descr": np.lib.format.dtype_to_descr(runs[0].dtype), "fortran_order": False, "shape": shape}
        with writing(path) as partial, partial.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(np.ascontiguousarray(run).data for run in runs)
        seal(path)
    return np.load(path, mmap_mode="r")


def with_placement(runs: pd.DataFrame, alignment: Alignment) -> pd.DataFrame:
    """Add each run's film as `run`, and `unplaced`: why its rows are not the same moments as others', or ''."""
    labels, unplaced = [], []
    for run in runs.itertuples():
        labels.append(alignment.labels.get(run.source, ""))
        reason = alignment.why_not or alignment.unplaced.get(run.source, "")
        if not reason and run.timing_lost:
            reason = "its rows cannot be given their times"
        unplaced.append(reason)
    return runs.assign(run=labels, unplaced=unplaced)


def _on_common_axis(
    runs: pd.DataFrame, loaded: Loaded, tr: float, start: float, segment: Segment | None
) -> tuple[list[Array], list[Array]]:
    """Return each run's series, `tr` seconds apart from the scan time `start`, and what is known of each volume."""
    signals = loaded.signals
    first = segment.start if segment else 0
    series, volumes = [], []
    for run in runs.itertuples():
        values = resample(signals[run.source].values, run.repetition_time, tr)
        delay = start - run.start_time
        if run.unplaced or abs(delay) < SAME_START * tr:
            delay = 0.0
        else:
            values = shift(values, delay / tr)
        if segment:
            values = segment.cut(values)
        times = delay + first * tr + np.arange(len(values)) * tr
        series.append(values)
        volumes.append(resample_volumes(signals[run.source], run.repetition_time, times))
    return series, volumes


def _why_not_time_locked(timing: pd.DataFrame, alignment: Alignment) -> str:
    """Name the runs that analyses over time leave out. If that is all of them, return why."""
    if alignment.why_not:
        log.info("Analyses over time are skipped: %s.", alignment.why_not)
        return alignment.why_not
    for reason, runs in timing[~timing["time_locked"]].groupby("unplaced"):
        log.warning("Left out of analyses over time, since %s: %s.", reason.removesuffix("."), listing(runs["source"]))
    if timing["time_locked"].any():
        return ""
    return f"no run can be placed in time ({timing['unplaced'].mode().iloc[0]})"


def _confounds(question: Question, members: pd.DataFrame) -> pd.DataFrame:
    """Return what to adjust for. Where everyone has as many runs, scan time says all that their duration does."""
    measured = members[question.measured_confounds].round({"duration": 3, "scan_time": 3})
    if "scan_time" in measured and members["runs"].nunique() == 1:
        measured = measured.drop(columns="duration", errors="ignore")
    return question.confounds.loc[members.index].assign(**measured).dropna(axis=1, how="all")


def _key(cohort: Cohort, *mapped: np.memmap) -> str:
    return digest(
        [Path(str(array.filename)).name for array in mapped],
        cohort.lengths,
        cohort.owners,
        cohort.tr,
        cohort.start,
        cohort.stimulus,
        cohort.target.is_number,
        cohort.timing.to_csv(),
        cohort.people.drop(columns="label").to_csv(),
        cohort.covariates.to_csv(),
        cohort.covariates.dtypes.tolist(),
        cohort.confounds.to_csv(),
        cohort.confounds.dtypes.tolist(),
    )


def assemble(
    question: Question,
    people: pd.DataFrame,
    runs: pd.DataFrame,
    loaded: Loaded,
    alignment: Alignment,
    work: Path,
    tr: float | None = None,
    segment: Segment | None = None,
) -> Sample:
    """Resample the included runs to `tr`, by default the commonest, and map them from a file that all workers share."""
    used, members = runs[runs["included"]], people[people["included"]]
    tr = tr or commonest(used["repetition_time"])
    start = commonest(used["start_time"])
    series, volumes = _on_common_axis(used, loaded, tr, start, segment)
    lengths = np.array([len(run) for run in series])
    timing = run_timing(used, lengths)
    packed_series, packed_volumes = _mapped(series, work / "cohorts"), _mapped(volumes, work / "cohorts")
    first_volume = segment.start if segment else 0
    not_time_locked = _why_not_time_locked(timing, alignment)
    cohort = Cohort(
        series=packed_series,
        volumes=packed_volumes,
        starts=np.cumsum(lengths) - lengths,
        lengths=lengths,
        owners=members.index.get_indexer(used["participant_id"]),
        timing=timing,
        people=members[["label", "family", "site", "mean_fd", "duration"]],
        covariates=question.covariates.loc[members.index],
        confounds=_confounds(question, members),
        target=question.target,
        tr=tr,
        start=start + first_volume * tr,
        first_volume=first_volume,
        stimulus="" if not_time_locked else loaded.source.task,
    )
    cohort = replace(cohort, confounds=with_motion_spread(cohort.confounds, cohort))
    key = _key(cohort, packed_series, packed_volumes)
    stimuli = alignment.stimuli(film.label for film in cohort.films())
    return Sample(cohort, people, runs, loaded.regions, key, not_time_locked, stimuli)
