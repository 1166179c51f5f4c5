"""The cohort that models and tests see: memory-mapped runs, whose they are, what is missing, and when each row is."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_dpn.cohort.target import Part, Target
from bids_dpn.cohort.target_groups import TwoGroups
from bids_dpn.cohort.timing import Film, run_timing
from bids_dpn.types import Array

# What is known of each volume: whether it is interpolated filler, and its framewise displacement (NaN if unknown).
VOLUME = np.dtype([("repaired", "?"), ("displacement", "<f8")])
MAPPED = ("series", "volumes")


@dataclass(frozen=True)
class Cohort:
    """Runs end to end in `series` (volumes, regions): z-scored, `tr` seconds apart, and zero where a region is missing.

    Run i is the rows ``starts[i]`` to ``starts[i] + lengths[i]`` of `series` and of `volumes`. It belongs to the person
    ``owners[i]``, and has row i of `timing` (see `run_timing`). Its first row is volume `first_volume`, which is at
    `start` seconds of scan time. `stimulus` names the task, if runs are time-locked to it.

    `people` has a row for each person, indexed by id, with label (NaN if unknown), family, site, mean_fd and duration.
    `covariates`, which a model may be given, and `confounds`, which tests adjust for, have the same rows. Their columns
    are numbers or text, with NaN where unknown.
    """

    series: Array
    volumes: Array
    starts: Array
    lengths: Array
    owners: Array
    timing: pd.DataFrame
    people: pd.DataFrame
    covariates: pd.DataFrame
    confounds: pd.DataFrame
    target: Target
    tr: float
    start: float = 0.0
    first_volume: int = 0
    stimulus: str = ""

    @classmethod
    def of(
        cls,
        runs: Sequence[Array],
        owners: Array,
        people: pd.DataFrame,
        covariates: pd.DataFrame,
        tr: float,
        *,
        time_locked: bool = True,
        target: Target | None = None,
    ) -> Self:
        """Pack (volumes, regions) arrays in memory. They show one film, with nothing repaired and motion unknown."""
        lengths = np.array([len(run) for run in runs])
        volumes = np.zeros(lengths.sum(), VOLUME)
        volumes["displacement"] = np.nan
        named = pd.DataFrame({"source": people.index[owners], "run": "", "unplaced": "" if time_locked else "rest"})
        return cls(
            series=np.concatenate(runs, dtype="f4"),
            volumes=volumes,
            starts=np.cumsum(lengths) - lengths,
            lengths=lengths,
            owners=owners,
            timing=run_timing(named, lengths),
            people=people,
            covariates=covariates,
            confounds=covariates.assign(**people.filter(["mean_fd", "duration"])),
            target=target or TwoGroups(),
            tr=tr,
            stimulus="film" if time_locked else "",
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Send a mapped cohort to a worker by its files' names, so that the series themselves never travel."""
        fields = dict(vars(self))
        for name in MAPPED:
            if filename := getattr(fields[name], "filename", None):
                fields[name] = Path(filename)
        return _received, (fields,)

    def __len__(self) -> int:
        """Count the people."""
        return len(self.people)

    @property
    def n_regions(self) -> int:
        """The number of regions."""
        return int(self.series.shape[1])

    @property
    def labels(self) -> Array:
        """Each person's label: their class, or their number."""
        return self.people["label"].to_numpy("f8" if self.target.is_number else int)

    @property
    def classes(self) -> Array:
        """Each person's class; for a number, 1 in its upper half and 0 in the lower."""
        return self.target.classes(self.labels).astype(int)

    @property
    def strata(self) -> Array:
        """Each person's stratum, for splits to balance."""
        return self.target.strata(self.labels)

    @property
    def families(self) -> Array:
        """A number for each person's family."""
        return pd.factorize(self.people["family"])[0]

    @property
    def run_weights(self) -> Array:
        """Weights of the runs that sum to one for each person."""
        return 1 / np.bincount(self.owners)[self.owners]

    def _rows(self, index: int) -> slice:
        return slice(self.starts[index], self.starts[index] + self.lengths[index])

    def run(self, index: int) -> Array:
        """Return a copy of one run, (volumes, regions)."""
        return np.array(self.series[self._rows(index)])

    def runs(self) -> Iterator[Array]:
        """Yield every run."""
        return map(self.run, range(len(self.starts)))

    def missing_regions(self, index: int) -> Array:
        """Tell, for each region, whether one run lacks it. Its zeros are filler, and no data."""
        return np.asarray(~self.series[self._rows(index)].any(axis=0))

    def repaired_volumes(self, index: int) -> Array:
        """Tell, for each volume of one run, whether it was interpolated. Its row is filler, and no data."""
        return np.array(self.volumes["repaired"][self._rows(index)])

    def displacement(self, index: int) -> Array:
        """Return one run's framewise displacement at each volume, in mm; NaN where it is unknown."""
        return np.array(self.volumes["displacement"][self._rows(index)])

    def films(self) -> list[Film]:
        """Group the time-locked runs by what they show. There are none at rest."""
        timing = self.timing.reset_index(drop=True)
        films = []
        for label, members in timing[timing["time_locked"]].groupby("run"):
            runs = members.index.to_numpy()
            rows = np.arange(members["usual_length"].iloc[0])
            volumes, times = self.first_volume + rows, self.start + rows * self.tr
            films.append(Film(str(label), runs, self.people.index[self.owners[runs]], volumes, times))
        return films

    def per_person(self, values: Iterable[Array], dtype: str = "f8") -> Array:
        """Average one array for each run into one for each person."""
        total = None
        for owner, weight, value in zip(self.owners, self.run_weights.tolist(), values, strict=True):
            if total is None:
                total = np.zeros((len(self), *np.shape(value)), dtype)
            total[owner] += weight * value
        return np.asarray(total)

    def labelled(self) -> Self:
        """Keep the people whose label is known."""
        return self.subset(np.flatnonzero(self.people["label"].notna()))

    def subset(self, people: Array) -> Self:
        """Keep the people at these positions, in this order, without copying their series."""
        position = np.full(len(self), -1)
        position[people] = np.arange(len(people))
        kept = position[self.owners] >= 0
        return replace(
            self,
            starts=self.starts[kept],
            lengths=self.lengths[kept],
            owners=position[self.owners[kept]],
            timing=self.timing[kept],
            people=self.people.iloc[people],
            covariates=self.covariates.iloc[people],
            confounds=self.confounds.iloc[people],
        )

    def relabelled(self, labels: Array | float) -> Self:
        """Return the same people with other labels; NaN hides them."""
        return replace(self, people=self.people.assign(label=labels))

    def _asking(self, part: Part) -> Self:
        return replace(self.relabelled(part.labels), target=part.target)

    def by_output(self) -> list[Self]:
        """Return the cohort once for each output of a model, with that output as its target."""
        return [self._asking(part) for part in self.target.outputs(self.people["label"].to_numpy("f8"))]

    def by_contrast(self) -> list[Self]:
        """Return the people of each contrast, with that contrast as their target."""
        return [self._asking(part).labelled() for part in self.target.contrasts(self.people["label"].to_numpy("f8"))]

    def with_runs(self, runs: Sequence[Array]) -> Self:
        """Return the same people with other series, none of them longer than the one that it replaces."""
        lengths = np.array([len(run) for run in runs])
        volumes = [self.volumes[self._rows(index)][:length] for index, length in enumerate(lengths)]
        return replace(
            self,
            series=np.concatenate(runs, dtype="f4"),
            volumes=np.concatenate(volumes),
            starts=np.cumsum(lengths) - lengths,
            lengths=lengths,
        )


def _received(fields: dict[str, Any]) -> Cohort:
    """Rebuild a cohort in a worker."""
    for name in MAPPED:
        if isinstance(fields[name], Path):
            fields[name] = np.load(fields[name], mmap_mode="r")
    return Cohort(**fields)
