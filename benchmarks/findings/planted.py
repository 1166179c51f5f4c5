"""Differences planted in real series before cleaning. A person's amplitude has an SD of half its mean."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import real
from benchmarks.findings.datasets import TR, Dataset, draw
from bids_dpn.analyses.findings.conditions import regressors

SHAPE = (100, 200, 268)
NETWORK = 30  # regions


@dataclass(frozen=True)
class Planted:
    """A dataset, the regions that differ, and when: the start and the end of each response at half its peak."""

    data: Dataset
    regions: np.ndarray
    stretches: list[tuple[float, float]]


@dataclass(frozen=True)
class Response:
    """A response of `peak` SD to an event of `seconds`, once for each of `signs`, in this many `regions`.

    They are scattered, or, as a `network`, the ones that correlate most with a random one.
    """

    peak: float
    seconds: float = 10.0
    regions: int = 8
    signs: tuple[int, ...] = (1,)
    network: bool = False

    def plant(self, folder: Path, seed: int) -> Planted:
        """Draw a dataset, and plant it."""
        data, amplitudes, rng = _start(folder, seed)
        regions = rng.choice(SHAPE[2], self.regions, replace=False)
        if self.network:
            regions = _network(data, regions[0], self.regions)
        times = np.arange(SHAPE[1]) * TR
        onsets = [rng.uniform(15, 130 - self.seconds)]
        if len(self.signs) == 2:
            onsets = rng.uniform(15, 50) + np.array([0, rng.uniform(30, 70)])
        added, stretches = np.zeros(SHAPE), []
        for onset, sign in zip(onsets, self.signs, strict=True):
            event = pd.DataFrame({"onset": [onset], "duration": self.seconds, "condition": "", "amplitude": 1})
            course = regressors(event, times).to_numpy()[:, 0]
            course = course / course.max()
            added[:, :, regions] += sign * self.peak * np.outer(amplitudes, course)[..., None]
            stretches.append((times[course > 0.5][0], times[course > 0.5][-1] + TR))
        return Planted(data.cleaned(added), regions, stretches)


@dataclass(frozen=True)
class Weaker:
    """The positive group lacks this `share` of the film's mean response, in every region or in one network."""

    share: float
    regions: int = SHAPE[2]

    def plant(self, folder: Path, seed: int) -> Planted:
        """Draw a dataset, and plant it."""
        data, amplitudes, rng = _start(folder, seed)
        regions = _network(data, rng.integers(SHAPE[2]), self.regions)
        first = round(data.start / TR)
        response = real(folder)[1][:, first : first + SHAPE[1], regions].mean(axis=0)
        added = np.zeros(SHAPE)
        added[:, :, regions] = -self.share * amplitudes[:, None, None] * response
        return Planted(data.cleaned(added), regions, [(0, SHAPE[1] * TR)])


@dataclass(frozen=True)
class Coupled:
    """In the positive group, some regions share a source of `size` SD that is not locked to the film."""

    size: float
    regions: int = 8

    def plant(self, folder: Path, seed: int) -> Planted:
        """Draw a dataset, and plant it. A person's source is a region of someone else, played backwards."""
        data, amplitudes, rng = _start(folder, seed)
        regions = rng.choice(SHAPE[2], self.regions, replace=False)
        sources = data.series[rng.permutation(SHAPE[0]), ::-1, rng.integers(SHAPE[2], size=SHAPE[0])]
        added = np.zeros(SHAPE)
        added[:, :, regions] = self.size * (amplitudes[:, None] * sources)[..., None]
        return Planted(data.cleaned(added), regions, [])


def _start(folder: Path, seed: int) -> tuple[Dataset, np.ndarray, np.random.Generator]:
    """Return 100 unrelated people, and their amplitudes: one on average in the positive group, else zero."""
    rng = np.random.default_rng(seed)
    data = draw(folder, rng, SHAPE, twins=False)
    return data, data.positive * rng.normal(1, 0.5, SHAPE[0]), rng


def _network(data: Dataset, centre: int, size: int) -> np.ndarray:
    """Return the regions that correlate most with one."""
    correlations = np.corrcoef(data.series.reshape(-1, SHAPE[2]), rowvar=False)
    return np.argsort(-correlations[centre])[:size]
