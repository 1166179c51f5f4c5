"""Inter-subject correlation: how closely each person's series follows that of the people outside their family."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bids_dpn.analyses.findings.columns import Comparison, compare, fisher
from bids_dpn.analyses.findings.film import FilmSeries
from bids_dpn.types import Array


def correlations(series: FilmSeries) -> tuple[Array, Array]:
    """Return Fisher's z, (people, regions), with two references: the mean of the groups' means, and everyone's mean.

    Both leave out the person's own family.
    """
    sums, counts = series.group_sums
    group = np.argmax(list(series.design.groups.values()), axis=0)
    families = series.design.model.families
    balanced, pooled = np.empty((2, series.n_people, series.n_regions), "f4")
    for people, batch in series.batches():
        for family in np.unique(families[people]):
            inside = families[people] == family
            members, values = people[inside], batch[inside]
            other_sums, other_counts = sums.copy(), counts.copy()
            for member, own in zip(members, values, strict=True):
                known = ~np.isnan(own)
                other_sums[group[member]] -= np.where(known, own, 0)
                other_counts[group[member]] -= known
            other_counts[other_counts == 0] = np.nan
            balanced[members] = _correlate(values, (other_sums / other_counts).mean(axis=0))
            pooled[members] = _correlate(values, other_sums.sum(axis=0) / other_counts.sum(axis=0))
    return fisher(balanced), fisher(pooled)


def compare_synchrony(series: FilmSeries, regions: pd.DataFrame) -> Comparison:
    """Test each region's inter-subject correlation.

    Everyone's mean resembles the larger group, which then looks more synchronous whenever the groups respond
    differently. So the table is that of the balanced reference. But that one leans on the few people of the smaller
    group, whose correlations are then not independent. So a region's z is the smaller of the two references'.
    """
    rows = pd.DataFrame({"run": series.label, **regions})
    balanced, pooled = (compare(values, series.design, rows) for values in correlations(series))
    z = balanced.z.clip(np.minimum(pooled.z, 0), np.maximum(pooled.z, 0))
    return replace(balanced, z=z, largest=pooled.largest)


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
