"""Naming the regions of each moment, by their own unweighted signal.

A region is named in two ways. Its response may be significant in the search of all regions and windows. Or, inside a
moment that is already significant, it need only stand out among the regions in that one window. There, most of the
error rate goes to the few regions that the others point to.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_dpn.analyses.findings.moments import Moment, Picking
from bids_dpn.analyses.findings.search import Search
from bids_dpn.stats import wild
from bids_dpn.stats.adjusted import effect_sizes
from bids_dpn.stats.groups import ALPHA
from bids_dpn.types import Array

POINTING_Z = 3.0
HEAD_START = 1.2  # in z
SHARE_INSIDE_MOMENTS = 0.5  # of the error rate
LEADING_REGIONS = 5


class Peak(NamedTuple):
    """A response that is significant in the search of all regions and windows, and the moment that it overlaps most."""

    moment: Moment
    region: int
    window: int
    p: float


def find_responses(moments: Sequence[Moment], pickings: Sequence[Picking]) -> pd.DataFrame:
    """Return each moment's significant regions, or its leading ones if it has none, strongest first.

    The columns are moment (from 1), region (its position), run, onset, duration, the effect with its interval and
    its direction, and p_corrected.
    """
    yardstick = pickings[0].yardstick
    peaks = [peak for picking in pickings for peak in _peaks(picking)]
    tables = []
    for number, (moment, inside) in enumerate(zip(moments, _p_inside(moments), strict=True), 1):
        search = moment.search
        windows = np.full(search.series.n_regions, moment.window)
        p = np.minimum(inside, yardstick.p(yardstick.of_responses(moment.own_z)))
        for peak in peaks:
            if peak.moment is moment and peak.p < p[peak.region]:
                windows[peak.region], p[peak.region] = peak.window, peak.p

        evidence = np.abs(moment.own_z + search.weighted.z[moment.window])
        order = np.lexsort([-evidence, np.where(p <= ALPHA, p, 1)])
        order = order[search.own.error[windows[order], order] > 0]
        listed = order[: (p[order] <= ALPHA).sum() or LEADING_REGIONS]
        tables.append(_effects(search, listed, windows[listed]).assign(moment=number, p_corrected=p[listed]))
    return pd.concat(tables, ignore_index=True)


def _peaks(picking: Picking) -> Iterator[Peak]:
    """Yield a film's significant responses. Of one region's windows that overlap, only the strongest counts."""
    search, yardstick, own_z = picking.search, picking.yardstick, picking.own_z
    overlaps = np.array([search.overlap(moment.start, moment.stop) for moment in picking.moments])
    durations = np.array([[moment.stop - moment.start] for moment in picking.moments])
    overlaps = overlaps / (durations + search.lengths - overlaps)  # as shares of what both cover
    p = yardstick.p(yardstick.of_responses(own_z))
    for region in np.flatnonzero((p <= ALPHA).any(axis=0)).tolist():
        left = p[:, region] <= ALPHA
        while left.any():
            window = int(np.where(left, np.abs(own_z[:, region]), 0).argmax())
            yield Peak(picking.moments[overlaps[:, window].argmax()], region, window, p[window, region])
            left &= search.overlap(*search.windows[window]) <= 0


def _p_inside(moments: Sequence[Moment]) -> Array:
    """Test every region in the window of each significant moment, all together. Return p, (moments, regions).

    A region that is pointed to is tested in that direction alone, and its z gets a head start, which gives those few
    most of the error rate. No p is smaller than its moment's.
    """
    if not moments[0].significant:
        return np.ones((len(moments), len(moments[0].own_z)))
    observed, null = [], []
    for moment in moments:
        search, direction = moment.search, _pointed_to(moment)[:, None]
        scores = search.own.standardised_scores(moment.window)
        z = np.column_stack([moment.own_z, scores.T @ search.series.design.flips])
        statistics = np.where(direction == 0, np.abs(z), direction * z + HEAD_START).astype("f4")
        observed.append(statistics[:, 0])
        null.append(statistics[:, 1:])
    p = wild.step_down_p(np.concatenate(observed), np.vstack(null)).reshape(len(moments), -1)
    return np.maximum(p / SHARE_INSIDE_MOMENTS, [[moment.p] for moment in moments]).clip(max=1)


def _pointed_to(moment: Moment) -> Array:
    """Return, for each region, the direction in which the others say that it differs: -1, 1, or 0 for none.

    If a region's own z were noise, its neighbours would share it. So the weighted z, less the part that the region's
    own z explains, is evidence that is uncorrelated with the own z, and choosing by it does not bias that z's test.
    """
    search = moment.search
    covariance, weights = search.steps.covariance, search.weights
    mixed = covariance @ weights
    variances = np.diag(covariance) * np.einsum("ij,ij->j", weights, mixed)
    correlation = np.diag(mixed) * wild.reciprocal(np.sqrt(variances))
    unexplained = search.weighted.z[moment.window] - correlation * search.own.z[moment.window]
    evidence = unexplained / np.sqrt((1 - correlation**2).clip(1e-3))
    return np.sign(evidence) * (np.abs(evidence) > POINTING_Z) * (search.own.error[moment.window] > 0)


def _effects(search: Search, regions: Array, windows: Array) -> pd.DataFrame:
    """Return the timing and the effect of each region in its window, in the order given."""
    parts = []
    for window in np.unique(windows):
        rows = np.flatnonzero(windows == window)
        volumes = search.steps.volumes(*search.windows[window])
        effects = effect_sizes(search.series.fit_stretch(volumes)).iloc[regions[rows]].set_axis(rows)
        parts.append(effects.assign(region=regions[rows], **search.series.timing(volumes)))
    table = pd.concat(parts).sort_index()
    return table.assign(higher_in=search.series.design.higher_in(table["effect"]))
