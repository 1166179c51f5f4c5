"""When the groups differ in attention, and which regions drive each such event."""

import numpy as np
import pandas as pd
from scipy import stats

from bids_dpn.attribution.regions import TOP_CELLS
from bids_dpn.stats.groups import ALPHA, Design, t_statistics
from bids_dpn.stats.permutation import p_value
from bids_dpn.types import Array

REACH = 8  # volumes on either side that the encoder sees
MOTION_WINDOW = (10.0, 4.0)  # seconds before and after a volume: a movement disturbs the signal for about ten


def _clusters(t: Array, sides: Array) -> pd.DataFrame:
    """List the stretches of (rows, volumes) over which `sides` stays at 1 or at -1, with their sums of |t|."""
    padded, sizes = (np.pad(values, ((0, 0), (1, 1))).ravel() for values in (sides, np.abs(t)))
    edges = np.flatnonzero(np.diff(padded)) + 1
    starts, stops = (ends[padded[edges[:-1]] != 0] for ends in (edges[:-1], edges[1:]))
    total, width = np.cumulative_sum(sizes, include_initial=True), t.shape[1] + 2
    return pd.DataFrame(
        {
            "row": starts // width,
            "start": starts % width - 1,
            "stop": stops % width - 1,
            "sign": padded[starts],
            "mass": total[stops] - total[starts],
        }
    )


def by_paper(attention: Array, labels: Array) -> tuple[Array, Array, pd.DataFrame]:
    """Return Welch's t and p at each volume of (people, volumes), and every run of p < 0.05, uncorrected."""
    groups = [pd.DataFrame(attention[labels == label]) for label in (1, 0)]
    t, p = stats.ttest_ind_from_stats(
        *(part.to_numpy() for group in groups for part in (group.mean(), group.std(), group.count())), equal_var=False
    )
    t = np.nan_to_num(t)
    return t, p, _clusters(t[None], (np.sign(t) * (p < ALPHA))[None]).assign(p_corrected=np.nan, significant=True)


def _without_echoes(events: pd.DataFrame) -> pd.DataFrame:
    """Drop what lies within the encoder's reach of a significant event of over twice its mass, which it only echoes."""
    own, other = ({name: events[name].to_numpy()[index] for name in events} for index in (np.s_[:, None], np.s_[None]))
    near = (own["start"] < other["stop"] + REACH) & (other["start"] < own["stop"] + REACH)
    return events[~(near & other["significant"] & (other["mass"] > 2 * own["mass"])).any(1)]


def _trimmed(events: pd.DataFrame, t: Array) -> pd.DataFrame:
    """Cut each event to its width at half its peak.

    The encoder spreads an event, and a strong one is detectable far out.
    """
    high = [
        start + np.flatnonzero(np.abs(t[start:stop]) >= np.abs(t[start:stop]).max() / 2)
        for start, stop in zip(events["start"], events["stop"], strict=True)
    ]
    return events.assign(start=[volumes[0] for volumes in high], stop=[volumes[-1] + 1 for volumes in high])


def motion_around(displacement: pd.DataFrame, tr: float) -> Array | None:
    """Average (people, volumes) over the window around each volume. Return None if nobody's motion is known."""
    if displacement.isna().all(axis=None):
        return None
    before, after = (round(seconds / tr) for seconds in MOTION_WINDOW)
    padded = displacement.T.reindex(range(displacement.shape[1] + after))
    return padded.rolling(before + after + 1, min_periods=1).mean().to_numpy()[after:].T


def by_cluster_mass(
    attention: Array, design: Design, motion: Array | None = None, tests: int = 1
) -> tuple[Array, Array, pd.DataFrame]:
    """Return the adjusted t and p at each volume, and every run of p < 0.05 with the corrected p of its mass.

    Attention sums to one, so a real event lowers it everywhere else. Its logarithm, less the median over time, has no
    such coupling. `motion` is each person's around each volume, and `tests` is the number of run labels that share the
    error rate.
    """
    logarithm = np.log(attention.clip(1e-30))
    t, null = t_statistics(logarithm - np.nanmedian(logarithm, 1, keepdims=True), design, motion)
    distribution = stats.t(design.degrees_of_freedom - (motion is not None))
    events, permuted = (
        _clusters(values, np.sign(values) * (np.abs(values) > distribution.isf(ALPHA / 2)))
        for values in (t[None], null)
    )
    largest = permuted.groupby("row")["mass"].max().reindex(range(len(null)), fill_value=0).to_numpy()
    p = (tests * p_value(events["mass"].to_numpy(), largest)).clip(max=1)
    return (
        t,
        2 * distribution.sf(np.abs(t)),
        _trimmed(_without_echoes(events.assign(p_corrected=p, significant=p <= ALPHA)), t),
    )


def drivers(cells: Array, start: int, stop: int) -> Array:
    """Return the top 5% of regions, strongest first, by the mean of (volumes, regions) inside an event."""
    return np.argsort(-np.nan_to_num(cells[start:stop]).mean(0), kind="stable")[
        : max(1, round(TOP_CELLS * cells.shape[1]))
    ]


def presence(driving: dict[int, Array], regions: pd.DataFrame) -> pd.DataFrame:
    """Mark which regions drive which numbered events, those that recur most first."""
    marks = pd.DataFrame({f"event_{number}": np.isin(regions.index, rows) * 1 for number, rows in driving.items()})
    table = regions.reindex(columns=["index", "name", "network", "system"]).assign(events=marks.sum(axis=1)).join(marks)
    return table[table["events"] > 0].sort_values("events", ascending=False, kind="stable")
