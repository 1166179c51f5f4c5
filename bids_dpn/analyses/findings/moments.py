"""Picking a film's moments from its windows, strongest first, and finding where each begins and ends."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bids_dpn.analyses.findings import echoes
from bids_dpn.analyses.findings.search import Search
from bids_dpn.analyses.findings.yardstick import Yardstick
from bids_dpn.stats.groups import ALPHA
from bids_dpn.stats.wild import reciprocal
from bids_dpn.types import Array

# A long moment does not hide a brief one that has another pattern.
BRIEF = 0.3  # of the long one's duration
UNLIKE = 0.3  # cosine between the two patterns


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


class Picking:
    """One film's `moments` so far, and what is left of its windows once their echoes are discounted."""

    def __init__(self, search: Search, yardstick: Yardstick) -> None:
        self.search = search
        self.yardstick = yardstick
        self.moments: list[Moment] = []
        self.weighted_z = search.weighted.z
        self.own_z = search.own.z
        self._free = np.asarray(search.own.error.any(axis=1))  # windows that may yet give a moment
        self._free_alone = self._free.copy()  # those that may do so by one region's own signal
        self._taken = np.zeros(len(search.steps.totals), bool)

    @classmethod
    def of(cls, search: Search, yardstick: Yardstick) -> Self:
        """Pick a film's significant moments, or else its strongest one.

        Take the strongest window of either search, discount its echoes, and search the rest of the film again.
        """
        picking = cls(search, yardstick)
        while picking._free.any():
            moment = picking._strongest(picking._free)
            if not moment.significant:
                picking.moments = picking.moments or [moment]
                break
            picking._take(picking._source_of(moment))
        return picking

    @property
    def share_differing(self) -> float:
        """The share of the film that lies in a significant moment, or in a brief significant window that is no echo."""
        lengths = self.search.lengths
        significant = self.yardstick.p(np.maximum(*self._strengths())) <= ALPHA
        differs = self._taken.copy()
        for start, stop in self.search.windows[significant & (lengths == lengths.min())]:
            differs[start:stop] = True
        return float(differs.mean())

    def _strengths(self) -> tuple[Array, Array]:
        """Return each window's strength in the weighted search, and that of its strongest region's own signal."""
        return self.yardstick.of_windows(self.weighted_z), self.yardstick.of_responses(np.abs(self.own_z).max(axis=1))

    def _strongest(self, allowed: Array) -> Moment:
        """Return the moment of the strongest of the allowed windows."""
        search = self.search
        together, alone = self._strengths()
        alone[~self._free_alone] = -np.inf
        strengths = np.where(allowed, np.maximum(together, alone), -np.inf)
        window = int(strengths.argmax())
        if together[window] >= alone[window]:
            pattern = echoes.pattern_of(self.weighted_z[window]) * reciprocal(search.weighted.error[window])
            reader = search.weights @ pattern
        else:
            region = np.abs(self.own_z[window]).argmax()
            reader = np.zeros(search.series.n_regions)
            reader[region] = np.sign(self.own_z[window, region])
        first, last = search.windows[window]
        taken = self._taken.copy()
        taken[first:last] = False
        start, stop = _best_box(search.steps.differences @ reader, search.windows[window], taken)
        p = float(self.yardstick.p(strengths[window]))
        return Moment(search, window, start, stop, reader, self.own_z[window], float(strengths[window]), p)

    def _source_of(self, moment: Moment) -> Moment:
        """Return the moment, or the opposite one beside it if this is only that one's trough.

        A response of 30 s leaves troughs nearly as deep as it is high. But it has one on both sides, and they do not.
        """
        search = self.search
        gaps = -search.overlap(moment.start, moment.stop) * search.seconds_per_step
        opposite = search.own.difference @ moment.reader < 0
        beside = self._free & opposite & (gaps >= 0) & (gaps <= echoes.ECHO_REACH)
        if not beside.any():
            return moment
        other = self._strongest(beside)
        trace = search.steps.differences @ moment.reader
        if other.significant and _prominence(-trace, other) > _prominence(trace, moment):
            return other
        return moment

    def _take(self, moment: Moment) -> None:
        """Keep a moment, set its windows aside, and discount its echoes in the others."""
        search = self.search
        self.moments.append(moment)
        self._taken[moment.start : moment.stop] = True
        overlap = search.overlap(moment.start, moment.stop)
        self._free_alone &= overlap <= 0
        brief = search.lengths <= BRIEF * (moment.stop - moment.start)
        unlike = np.abs(echoes.likeness(search.weighted.z, moment.window)) < UNLIKE
        self._free &= (overlap <= 0) | (brief & unlike)
        duration = (moment.stop - moment.start) * search.seconds_per_step
        limits = echoes.echo_limits(duration, -overlap * search.seconds_per_step)
        self.weighted_z = echoes.without_pattern(self.weighted_z, search.weighted, moment.window, limits)
        self.own_z = echoes.without_responses(self.own_z, search.own, moment.window, limits)


def _best_box(trace: Array, window: Array, taken: Array) -> tuple[int, int]:
    """Fit a box to a rise in a time course, and return its first step and the one after its last.

    That is about the rise's width at half its height. The box overlaps the window, and holds no step that is `taken`.
    It reaches at most the window's length beyond it, unless it is still growing there: z levels off in a very strong
    response, whose strongest window may then be a small part of it.
    """
    sums = np.concatenate([[0], trace.cumsum()])
    taken_before = np.concatenate([[0], taken.cumsum()])
    first, last = window
    reach = last - first
    starts = np.arange(max(first - reach, 0), last)[:, None]
    stops = np.arange(first + 1, min(last + reach, len(trace)) + 1)
    allowed = (stops > starts) & (taken_before[stops] == taken_before[starts])
    fits = (sums[stops] - sums[starts]) / np.sqrt((stops - starts).clip(1))
    row, column = np.unravel_index(np.where(allowed, fits, -np.inf).argmax(), fits.shape)
    box = np.array([starts[row, 0], stops[column]])
    is_growing = box[0] == first - reach or box[1] == last + reach
    if is_growing and box[1] - box[0] > reach:
        return _best_box(trace, box, taken)
    return int(box[0]), int(box[1])


def _prominence(trace: Array, moment: Moment) -> float:
    """Return how far a time course stands above its two flanks during a moment, in units of its noise there."""
    length = moment.stop - moment.start
    before = trace[max(moment.start - length, 0) : moment.start]
    after = trace[moment.stop : moment.stop + length]
    return float((trace[moment.start : moment.stop].sum() - (before.sum() + after.sum()) / 2) / np.sqrt(length))
