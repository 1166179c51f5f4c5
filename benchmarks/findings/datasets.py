"""Datasets drawn from QTAB's real series, with labels that mean nothing."""

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from benchmarks.commands import real
from bids_dpn.analyses.findings.run import find_in_signal
from bids_dpn.cohort.bursts import with_motion_spread
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.target import Target
from bids_dpn.series.cleaning import clean

TR = 0.8
BAND = (0.008, 0.09)
NETWORKS = 7


@dataclass(frozen=True)
class Dataset:
    """Series (people, volumes, regions) that start `start` seconds into the film; `people` has label and family.

    `repaired` and `displacement` are (people, volumes). `lengths` cut each person's run short.
    """

    series: np.ndarray
    people: pd.DataFrame
    start: float
    events: pd.DataFrame
    confounds: list[str] = field(default_factory=list)
    repaired: np.ndarray | None = None
    displacement: np.ndarray | None = None
    lengths: np.ndarray | None = None
    target: Target | None = None

    @property
    def positive(self) -> np.ndarray:
        """Who is in the positive group."""
        return self.people["label"].to_numpy() == 1

    def cleaned(self, added: np.ndarray | float = 0.0) -> Self:
        """Add to the series, and pass them through the default cleaning."""
        volumes = self.series.shape[1]
        runs = [clean(run, np.empty((volumes, 0)), np.zeros(volumes, bool), TR, BAND) for run in self.series + added]
        return replace(self, series=np.array(runs, "f4"))

    def cohort(self) -> Cohort:
        """Pack the series, with what is known of each volume."""
        kept = np.ones(self.series.shape[:2], bool)
        if self.lengths is not None:
            kept = np.arange(kept.shape[1]) < self.lengths[:, None]
        runs = [run[rows] for run, rows in zip(self.series, kept, strict=True)]
        cohort = Cohort.of(runs, np.arange(len(runs)), self.people, self.people[[]], TR, target=self.target)
        for name, values in {"repaired": self.repaired, "displacement": self.displacement}.items():
            if values is not None:
                cohort.volumes[name] = values[kept]
        return cohort

    def findings(self, seed: int, draws: int) -> dict[str, pd.DataFrame]:
        """Run every test, and return the tables. `index` counts from 0, and the networks are arbitrary."""
        index = np.arange(self.series.shape[2])
        regions = pd.DataFrame({"index": index, "name": index.astype(str), "network": index * NETWORKS // len(index)})
        events = self.events.assign(onset=self.events["onset"] - self.start)
        cohort = self.cohort()
        confounds = with_motion_spread(self.people[self.confounds], cohort)
        return find_in_signal(cohort, regions, confounds, {"": events}, seed, draws=draws).tables


def film_events(folder: Path) -> pd.DataFrame:
    """Return the film's annotated events, as conditions."""
    events = pd.read_csv(next(folder.glob("*_events.tsv")), sep="\t")
    return events.rename(columns={"trial_type": "condition"}).assign(amplitude=1.0)


@cache
def _whole_families(folder: Path) -> list[np.ndarray]:
    """Return the rows of each family in which nobody lacks a region, which the standard tests could not allow for."""
    everyone, series = real(folder)
    complete = series.any(axis=1).all(axis=1)
    return [rows for rows in everyone.groupby("family_id").indices.values() if complete[rows].all()]


def draw(folder: Path, rng: np.random.Generator, shape: tuple[int, int, int], *, twins: bool) -> Dataset:
    """Draw (people, volumes, regions): pairs of twins who share a label, or unrelated people. Half are positive."""
    everyone, series = real(folder)
    count, volumes, regions = shape
    families = _whole_families(folder)
    if twins:
        rows = rng.permutation([members for members in families if len(members) == 2])[: count // 2].ravel()
    else:
        rows = rng.permutation([rng.choice(members) for members in families])[:count]
    start = rng.integers(series.shape[1] - volumes + 1)
    columns = np.sort(rng.choice(series.shape[2], regions, replace=False))
    people = everyone.iloc[rows].rename(columns={"family_id": "family"})
    people["label"] = (np.arange(count) < count // 2).astype(int)
    return Dataset(series[rows, start : start + volumes][..., columns], people, start * TR, film_events(folder))
