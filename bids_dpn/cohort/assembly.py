"""From screened runs to the cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.cohort.alignment import Alignment
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.question import Question
from bids_dpn.cohort.resampling import commonest, resample, resample_volumes
from bids_dpn.cohort.segments import Segment
from bids_dpn.cohort.timing import run_timing
from bids_dpn.io.files import digest, writing
from bids_dpn.series.loading import Loaded
from bids_dpn.types import Array


@dataclass(frozen=True)
class Sample:
    """The cohort, with the tables of all people and runs seen, and of the regions.

    `key` identifies all that a fit can see, except labels. `not_time_locked` says why no runs are, or is ''.
    `stimuli` has the task's events in each film, with its `run` label.
    """

    cohort: Cohort
    people: pd.DataFrame
    runs: pd.DataFrame
    regions: pd.DataFrame
    key: str
    not_time_locked: str
    stimuli: pd.DataFrame

    @property
    def members(self) -> pd.DataFrame:
        """The rows of the cohort's people, in its order."""
        return self.people.loc[self.cohort.people.index]

    @property
    def used_runs(self) -> pd.DataFrame:
        """The rows of the cohort's runs, in its order."""
        return self.runs[self.runs["included"]].reset_index(drop=True)

    @property
    def confounds(self) -> pd.DataFrame:
        """What tests adjust for: age, sex, site, motion, run duration and the covariates that were named."""
        usual = self.members[["age", "sex", "site", "mean_fd", "duration"]].round({"duration": 3})
        return usual.assign(**self.cohort.covariates).dropna(axis=1, how="all")

    def by_person(self, values: Array) -> pd.DataFrame:
        """Average (runs, regions) into a table of people by named regions."""
        return pd.DataFrame(self.cohort.per_person(values), self.cohort.people.index, self.regions["name"].tolist())


def _mapped(runs: Sequence[Array], folder: Path) -> np.memmap:
    """Lay runs end to end in a file named by their content, without a second copy in memory, and map it."""
    shape = (sum(map(len, runs)), *runs[0].shape[1:])
    path = folder / f"{digest(shape, *runs)}.npy"
    if not path.exists():
        header = {"descr": np.lib.format.dtype_to_descr(runs[0].dtype), "fortran_order": False, "shape": shape}
        with writing(path) as partial, partial.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(np.ascontiguousarray(run).data for run in runs)
    return np.load(path, mmap_mode="r")


def _on_common_axis(
    runs: pd.DataFrame, loaded: Loaded, tr: float, segment: Segment | None
) -> tuple[list[Array], list[Array]]:
    """Return each run's series, `tr` seconds apart, and what is known of each of its volumes."""
    signals = loaded.signals
    first = segment.start if segment else 0
    series, volumes = [], []
    for run in runs.itertuples():
        values = resample(signals[run.source].values, run.repetition_time, tr)
        if segment:
            values = segment.cut(values)
        times = first * tr + np.arange(len(values)) * tr
        series.append(values)
        volumes.append(resample_volumes(signals[run.source], run.repetition_time, times))
    return series, volumes


def _key(cohort: Cohort, series_file: Path) -> str:
    return digest(
        series_file.name,
        cohort.lengths,
        cohort.owners,
        cohort.tr,
        cohort.people.drop(columns="label").to_csv(),
        cohort.covariates.to_csv(),
        cohort.covariates.dtypes.tolist(),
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
    series, volumes = _on_common_axis(used, loaded, tr, segment)
    lengths = np.array([len(run) for run in series])
    aligned = ~used["timing_lost"] & (not alignment.why_not)
    timing = run_timing(used.assign(run=used["source"].map(alignment.labels), aligned=aligned), lengths)
    packed = _mapped(series, work / "cohorts")
    cohort = Cohort(
        series=packed,
        volumes=_mapped(volumes, work / "cohorts"),
        starts=np.cumsum(lengths) - lengths,
        lengths=lengths,
        owners=members.index.get_indexer(used["participant_id"]),
        timing=timing,
        people=members[["label", "family", "site", "mean_fd", "duration"]],
        covariates=question.covariates.loc[members.index],
        target=question.target,
        tr=tr,
        start=segment.start * tr if segment else 0.0,
    )
    not_time_locked = alignment.why_not
    if not not_time_locked and not timing["time_locked"].any():
        not_time_locked = "every run lost volumes at unknown times"
    key = _key(cohort, Path(str(packed.filename)))
    stimuli = alignment.stimuli(timing["source"][timing["time_locked"]])
    return Sample(cohort, people, runs, loaded.regions, key, not_time_locked, stimuli)
