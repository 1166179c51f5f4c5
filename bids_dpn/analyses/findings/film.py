"""A film's series by person, read a part at a time, with NaN in place of all filler."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from bids_dpn.analyses.findings.columns import known_mean
from bids_dpn.analyses.findings.design import Design
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.timing import Film
from bids_dpn.stats.adjusted import Fit, fit
from bids_dpn.stats.linear import unit
from bids_dpn.types import Array

ALL = slice(None)
VALUES_AT_ONCE = 1 << 19
# Seconds before and after a volume over which motion is averaged. A movement spoils its own volumes at once, and
# shifts the signal for some ten seconds more.
MOTION_WINDOWS = ((2.0, 2.0), (10.0, 0.0))


class FilmSeries:
    """The people who saw one film, their `design`, and their series.

    `motion` is (people, volumes, measures): displacement around each volume. It has no measures if motion is unknown
    or not to be adjusted for.
    """

    def __init__(self, cohort: Cohort, film: Film, design: Design, adjust_motion: bool) -> None:
        people, owners = np.unique(cohort.owners[film.runs], return_inverse=True)
        self.label = film.label
        self.volumes = film.volumes
        self.times = film.times
        self.tr = cohort.tr
        self.n_people, self.n_volumes, self.n_regions = len(people), len(film.times), cohort.n_regions
        self.design = design.subset(people)

        # Arrays by run have one more row, with nothing usable in it, for those who have fewer runs than others.
        self._runs = np.full((np.bincount(owners).max(), len(people)), len(film.runs))
        self._runs[pd.Series(owners).groupby(owners).cumcount(), owners] = np.arange(len(film.runs))
        self._series = np.asarray(cohort.series)
        self._rows = np.zeros((len(film.runs) + 1, self.n_volumes), int)
        self._filler = np.ones(self._rows.shape, bool)
        self._missing = np.zeros((len(film.runs) + 1, self.n_regions), bool)
        displacement = np.full(self._rows.shape, np.nan)
        for row, run in enumerate(film.runs):
            length = min(cohort.lengths[run], self.n_volumes)
            self._rows[row, :length] = cohort.starts[run] + np.arange(length)
            self._filler[row, :length] = cohort.repaired_volumes(run)[:length]
            self._missing[row] = cohort.missing_regions(run)
            displacement[row, :length] = cohort.displacement(run)[:length]

        self.motion = np.empty((self.n_people, self.n_volumes, 0))
        if adjust_motion and not np.isnan(displacement).all():
            self.motion = _motion_around(known_mean(displacement[self._runs]), self.tr)

    def read(self, people: Array | slice = ALL, volumes: slice = ALL, regions: Array | None = None) -> Array:
        """Return (people, volumes, regions). A person's runs are averaged, wherever they hold data."""
        runs = self._runs[:, people]
        rows, missing = self._rows[:, volumes][runs], self._missing[runs]
        if regions is None:
            values = self._series[rows]
        else:
            values, missing = self._series[rows[..., None], regions], missing[..., regions]
        values[self._filler[:, volumes][runs]] = np.nan
        values.swapaxes(2, 3)[missing] = np.nan
        return values[0] if len(runs) == 1 else known_mean(values)

    def batches(self) -> Iterator[tuple[Array, Array]]:
        """Yield the positions and the series of a few whole families at a time."""
        families = self.design.model.families
        people_at_once = max(VALUES_AT_ONCE // (self.n_volumes * self.n_regions), 1)
        batch = (np.bincount(families).cumsum() - 1) // people_at_once
        for number in np.unique(batch):
            people = np.flatnonzero(batch[families] == number)
            yield people, self.read(people)

    @cached_property
    def mean_response(self) -> Array:
        """Everyone's mean, (volumes, regions); zero where nobody has data."""
        sums, counts = np.zeros((2, self.n_volumes, self.n_regions), "f4")
        for _, values in self.batches():
            known = ~np.isnan(values)
            sums += np.where(known, values, 0).sum(axis=0)
            counts += known.sum(axis=0)
        return sums / counts.clip(1)

    def fit(self, values: Array, volumes: slice) -> Fit:
        """Fit the design, with the motion around these volumes, to (people, columns) values that come from them."""
        motion = self.motion[:, volumes].mean(axis=1)
        return fit(self.design.model, values, unit(motion - motion.mean(axis=0)))

    def fit_stretch(self, volumes: slice) -> Fit:
        """Fit each region's mean over a stretch.

        The mean response is taken out first, so that it does not matter which of the volumes a person lacks.
        """
        departures = self.read(volumes=volumes) - self.mean_response[volumes]
        return self.fit(known_mean(departures, axis=1), volumes)

    def timing(self, volumes: slice) -> dict[str, str | float]:
        """Return a stretch's contrast, run, onset and duration, as the tables give them."""
        duration = len(self.times[volumes]) * self.tr
        onset = round(self.times[volumes.start], 6)
        return {**self.design.naming, "run": self.label, "onset": onset, "duration": round(duration, 6)}


def _motion_around(displacement: Array, tr: float) -> Array:
    """Average (people, volumes) over each of MOTION_WINDOWS. Who has no value there gets the others' mean."""
    volumes = np.arange(displacement.shape[1])
    lags = volumes[:, None] - volumes
    known = ~np.isnan(displacement)
    measures = []
    for before, after in MOTION_WINDOWS:
        inside = ((lags >= -round(before / tr)) & (lags <= round(after / tr))).astype("f8")
        with np.errstate(invalid="ignore"):
            around = np.where(known, displacement, 0) @ inside / (known @ inside)
        measures.append(np.where(np.isnan(around), np.nan_to_num(known_mean(around)), around))
    return np.stack(measures, axis=-1)
