"""Picking a film's moments from its windows, strongest first, and finding where each begins and ends."""

from dataclasses import dataclass

import numpy as np

from bids_dpn.analyses.findings import echoes
from bids_dpn.analyses.findings.design import ALPHA
from bids_dpn.analyses.findings.search import Search, Yardstick
from bids_dpn.stats.wild import reciprocal
from bids_dpn.types import Array


@dataclass(frozen=True)
class Moment:
    """The steps `start` to `stop` of a film, found in its window number `window`.

    `reader` (regions,) weighs the regions into the one signal that shows the moment best. `own_z` is that window's,
    less the echoes of stronger moments.
    """

    search: Search
    window: int
    start: int
    stop: int
    reader: Array
    own_z: Array
    strength: float
    p: float

    @property
    def significant(self) -> bool:
        """Whether the corrected p is within the error rate."""
        return self.p <= ALPHA

    @property
    def volumes(self) -> slice:
        """The moment's volumes."""
        return self.search.steps.volumes(self.start, self.stop)


def find_moments(search: Search, yardstick: Yardstick) -> tuple[list[Moment], Array]:
    """Return a film's significant moments, or else its strongest one, and the own z without their echoes.

    Take the strongest window of either search, discount its echoes, and search the rest of the film again.
    """
    weighted_z, own_z = search.weighted.z, search.own.z
    free = np.ones(len(search.windows), bool)
    taken = np.zeros(len(search.steps.totals), bool)
    moments: list[Moment] = []
    while free.any():
        together = yardstick.of_windows(weighted_z)
        alone = yardstick.of_responses(np.abs(own_z).max(axis=1))
        strengths = np.where(free, np.maximum(together, alone), -np.inf)
        window = int(strengths.argmax())
        p = float(yardstick.p(strengths[window]))
        if moments and p > ALPHA:
            break

        if together[window] >= alone[window]:
            pattern = echoes.pattern_of(weighted_z[window]) * reciprocal(search.weighted.error[window])
            reader = search.weights @ pattern
        else:
            region = np.abs(own_z[window]).argmax()
            reader = np.zeros(search.series.n_regions)
            reader[region] = np.sign(own_z[window, region])
        start, stop = _extent(search, window, reader, taken)
        moments.append(Moment(search, window, start, stop, reader, own_z[window], float(strengths[window]), p))
        if p > ALPHA:
            break

        taken[start:stop] = True
        overlap = search.overlap(start, stop)
        free &= overlap <= 0
        limits = echoes.echo_limits((stop - start) * search.seconds_per_step, -overlap * search.seconds_per_step)
        weighted_z = echoes.without_pattern(weighted_z, search.weighted, window, limits)
        own_z = echoes.without_responses(own_z, search.own, window, limits)
    return moments, own_z


def _extent(search: Search, window: int, reader: Array, taken: Array) -> tuple[int, int]:
    """Fit a box to the time course of the difference that `reader` reads: about its width at half its height.

    The box overlaps the window, reaches at most the window's length beyond it, and holds no step that is `taken`.
    """
    trace = (search.steps.totals * reciprocal(search.steps.information)) @ reader
    sums = np.concatenate([[0], trace.cumsum()])
    taken_before = np.concatenate([[0], taken.cumsum()])
    first, last = search.windows[window]
    reach = last - first
    starts = np.arange(max(first - reach, 0), last)[:, None]
    stops = np.arange(first + 1, min(last + reach, len(trace)) + 1)
    allowed = (stops > starts) & (taken_before[stops] == taken_before[starts])
    fits = (sums[stops] - sums[starts]) / np.sqrt((stops - starts).clip(1))
    row, column = np.unravel_index(np.where(allowed, fits, -np.inf).argmax(), fits.shape)
    return int(starts[row, 0]), int(stops[column])
