"""Inter-subject correlation: how closely each person's series follows that of the people outside their family."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_dpn.analyses.findings.columns import Comparison, compare, fisher, known_mean
from bids_dpn.analyses.findings.film import FilmSeries
from bids_dpn.types import Array


class References:
    """Each group's `sums` of series, less what motion explains, and the `counts` of people in them.

    Both are (groups, volumes, regions). `group` is each person's.
    """

    def __init__(self, series: FilmSeries) -> None:
        self._series = series
        self._slopes = _motion_slopes(series)
        self.group = np.argmax(list(series.design.groups.values()), axis=0)
        self.sums, self.counts = np.zeros((2, len(series.design.groups), series.n_volumes, series.n_regions), "f4")
        for people, batch in _without_motion(series, self._slopes):
            for person, values in zip(people, batch, strict=True):
                known = ~np.isnan(values)
                self.sums[self.group[person]] += np.where(known, values, 0)
                self.counts[self.group[person]] += known

    def correlations(self) -> tuple[Array, Array]:
        """Return Fisher's z, (people, regions), with the mean of the groups' means, and with everyone's mean.

        Both leave out the person's own family.
        """
        families = self._series.design.model.families
        balanced, pooled = np.empty((2, self._series.n_people, self._series.n_regions), "f4")
        for people, batch in _without_motion(self._series, self._slopes):
            for family in np.unique(families[people]):
                inside = families[people] == family
                members, values = people[inside], batch[inside]
                sums, counts = self._without(members, values)
                balanced[members] = _correlate(values, (sums / counts).mean(axis=0))
                pooled[members] = _correlate(values, sums.sum(axis=0) / counts.sum(axis=0))
        return fisher(balanced), fisher(pooled)

    def widening(self) -> Array:
        """Return how much wider each region's null is because the groups' responses differ in shape.

        A person's noise moves their own correlation and, through the reference, everyone else's. The second effect
        cancels between groups that respond alike. Between unrelated responses it doubles the variance.
        """
        counts = np.where(self.counts > 0, self.counts, np.nan)
        positive, negative = self.sums / counts
        shared, difference = (positive + negative) / 2, positive - negative
        power = known_mean(shared**2).clip(1e-6)
        unlike = known_mean(difference**2) - known_mean(difference * shared) ** 2 / power
        noise = (1 - power).clip(0) * known_mean((1 / counts).sum(axis=0))
        return np.sqrt(1 + (unlike - noise).clip(0) / (4 * power))

    def _without(self, members: Array, series: Array) -> tuple[Array, Array]:
        """Return the sums and counts without these people, given their series. A count of zero becomes NaN."""
        sums, counts = self.sums.copy(), self.counts.copy()
        for member, values in zip(members, series, strict=True):
            known = ~np.isnan(values)
            sums[self.group[member]] -= np.where(known, values, 0)
            counts[self.group[member]] -= known
        counts[counts == 0] = np.nan
        return sums, counts


def compare_synchrony(series: FilmSeries, regions: pd.DataFrame) -> Comparison:
    """Test each region's inter-subject correlation.

    Everyone's mean resembles the larger group, which then looks more synchronous whenever the groups respond
    differently. So the table is that of the balanced reference. But that one leans on the few people of the smaller
    group, whose correlations are then not independent. So a region's z is the smaller of the two references'.
    """
    rows = pd.DataFrame({"run": series.label, **regions})
    references = References(series)
    balanced, pooled = (compare(values, series.design, rows) for values in references.correlations())
    z = (balanced.z / references.widening()).clip(np.minimum(pooled.z, 0), np.maximum(pooled.z, 0))
    return replace(balanced, z=z, largest=pooled.largest)


def _motion_slopes(series: FilmSeries) -> Array:
    """Return how each region's signal follows each measure of motion, (measures, regions), over everyone.

    Only departures from the mean count, of motion and of signal, since a scene may both drive a region and make people
    move.
    """
    motion = series.motion - series.motion.mean(axis=0)
    motion -= motion.mean(axis=1, keepdims=True)
    measures = motion.shape[2]
    gram, products = np.zeros((measures, measures)), np.zeros((measures, series.n_regions))
    if not measures:
        return products
    for people, values in series.batches():
        usable = ~np.isnan(values).all(axis=2)
        departures = np.nan_to_num(values - series.mean_response)[usable]
        gram += motion[people][usable].T @ motion[people][usable]
        products += motion[people][usable].T @ departures
    return np.linalg.pinv(gram) @ products


def _without_motion(series: FilmSeries, slopes: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the series' batches less what motion explains, or a group that moves together would look synchronous."""
    for people, values in series.batches():
        if len(slopes):
            motion = series.motion[people]
            values -= (motion - motion.mean(axis=1, keepdims=True)) @ slopes
        yield people, values


def _correlate(values: Array, reference: Array) -> Array:
    """Correlate (people, volumes, regions) with (volumes, regions), over the volumes that both have."""
    known = ~np.isnan(values + reference)
    x, y = np.where(known, values, 0), np.where(known, reference, 0)
    count = known.sum(axis=1, dtype="f4")
    sum_x, sum_y = x.sum(axis=1), y.sum(axis=1)
    covariance = count * np.einsum("pvr,pvr->pr", x, y) - sum_x * sum_y
    variance_x = count * np.einsum("pvr,pvr->pr", x, x) - sum_x**2
    variance_y = count * np.einsum("pvr,pvr->pr", y, y) - sum_y**2
    product = variance_x * variance_y
    return covariance / np.sqrt(np.where((product > 0) & (count > 2), product, np.nan))
