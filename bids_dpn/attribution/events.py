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


def _clusters(t: Array, supra_threshold: Array) -> pd.DataFrame:
    """List the clusters of (rows, volumes): the stretches of a row in which t is above the threshold, with one sign.

    Returns each one's row, start, stop (exclusive), sign, and mass, which is its sum of |t|.
    """
    # A zero at both ends of every row lets all the rows be searched as one, with no cluster spanning two.
    padding = ((0, 0), (1, 1))
    width = t.shape[1] + 2
    signs = np.pad(np.sign(t) * supra_threshold, padding).ravel()
    cumulative_mass = np.cumulative_sum(np.pad(np.abs(t), padding).ravel(), include_initial=True)
    changes = np.flatnonzero(np.diff(signs)) + 1
    is_cluster = signs[changes[:-1]] != 0
    starts, stops = changes[:-1][is_cluster], changes[1:][is_cluster]
    return pd.DataFrame(
        {
            "row": starts // width,
            "start": starts % width - 1,
            "stop": stops % width - 1,
            "sign": signs[starts],
            "mass": cumulative_mass[stops] - cumulative_mass[starts],
        }
    )


def _mean_sd_count(values: Array) -> tuple[Array, Array, Array]:
    """Describe each column, leaving out its NaNs."""
    table = pd.DataFrame(values)
    return table.mean().to_numpy(), table.std().to_numpy(), table.count().to_numpy()


def by_paper(attention: Array, labels: Array) -> tuple[Array, Array, pd.DataFrame]:
    """Return Welch's t and p at each volume of (people, volumes), and every stretch of p < 0.05, uncorrected."""
    positive, negative = _mean_sd_count(attention[labels == 1]), _mean_sd_count(attention[labels == 0])
    t, p = stats.ttest_ind_from_stats(*positive, *negative, equal_var=False)
    t = np.nan_to_num(t)
    events = _clusters(t[None], p[None] < ALPHA)
    return t, p, events.assign(p_corrected=np.nan, significant=True)


def _without_echoes(events: pd.DataFrame) -> pd.DataFrame:
    """Drop what lies within the encoder's reach of a significant event of over twice its mass, which it only echoes."""
    start, stop, mass = events["start"].to_numpy(), events["stop"].to_numpy(), events["mass"].to_numpy()
    # Each of these is (events, events): the row is the possible echo, and the column its source.
    near = (start[:, None] < stop + REACH) & (start < stop[:, None] + REACH)
    outweighed = mass > 2 * mass[:, None]
    echoes = near & outweighed & events["significant"].to_numpy()
    return events[~echoes.any(axis=1)]


def _trimmed(events: pd.DataFrame, t: Array) -> pd.DataFrame:
    """Cut each event to its width at half its peak.

    The encoder spreads an event over its neighbours, so a strong one passes the threshold well before and after it.
    """
    starts, stops = [], []
    for start, stop in zip(events["start"], events["stop"], strict=True):
        heights = np.abs(t[start:stop])
        above_half = start + np.flatnonzero(heights >= heights.max() / 2)
        starts.append(above_half[0])
        stops.append(above_half[-1] + 1)
    return events.assign(start=starts, stop=stops)


def motion_around(displacement: pd.DataFrame, tr: float) -> Array | None:
    """Average (people, volumes) over the window around each volume. Return None if nobody's motion is known."""
    if displacement.isna().all(axis=None):
        return None
    seconds_before, seconds_after = MOTION_WINDOW
    before, after = round(seconds_before / tr), round(seconds_after / tr)
    # A rolling window ends at its own row, so a volume's mean is read `after` rows later.
    padded = displacement.T.reindex(range(displacement.shape[1] + after))
    means = padded.rolling(before + after + 1, min_periods=1).mean()
    return means.to_numpy()[after:].T


def _search(
    log_attention: Array, design: Design, motion: Array | None, free: Array, tests: int
) -> tuple[Array, Array, pd.DataFrame]:
    """Return t and p at each volume, and the clusters among the `free` volumes, which also give the baseline."""
    baseline = pd.DataFrame(log_attention[:, free]).median(axis=1).to_numpy()[:, None]
    t, null = t_statistics(log_attention - baseline, design, motion)
    df = design.degrees_of_freedom
    if motion is not None:
        df -= 1
    threshold = stats.t.isf(ALPHA / 2, df)

    events = _clusters(t[None], free & (np.abs(t[None]) > threshold))
    null_clusters = _clusters(null, free & (np.abs(null) > threshold))
    largest_masses = null_clusters.groupby("row")["mass"].max().reindex(range(len(null)), fill_value=0)
    p_corrected = (tests * design.tests * p_value(events["mass"].to_numpy(), largest_masses.to_numpy())).clip(max=1)
    return t, 2 * stats.t.sf(np.abs(t), df), events.assign(p_corrected=p_corrected, significant=p_corrected <= ALPHA)


def by_cluster_mass(
    attention: Array, design: Design, motion: Array | None = None, tests: int = 1
) -> tuple[Array, Array, pd.DataFrame]:
    """Return the adjusted t and p at each volume, and every stretch of p < 0.05 with the corrected p of its mass.

    `attention`, (people, volumes), sums to one, so a real event lowers it everywhere else. Its logarithm, less the
    median over time, is what is tested. A strong event still shifts that median, so the rest is searched again against
    the median of the rest. `motion` is each person's around each volume, and `tests` is the number of films that share
    the error rate.
    """
    log_attention = np.log(attention.clip(min=1e-30))
    free = np.ones(attention.shape[1], bool)
    t, p, events = _search(log_attention, design, motion, free, tests)
    if events["significant"].any():
        strongest = events.nlargest(1, "mass")
        free[strongest["start"].item() : strongest["stop"].item()] = False
        if free.any():
            t_rest, p_rest, others = _search(log_attention, design, motion, free, tests)
            t, p = np.where(free, t_rest, t), np.where(free, p_rest, p)
            events = pd.concat([strongest, others]).sort_values("start", ignore_index=True)
    return t, p, _trimmed(_without_echoes(events), t)


def drivers(cells: Array, start: int, stop: int) -> Array:
    """Return the top 5% of regions, strongest first, by the mean of (volumes, regions) inside an event."""
    strengths = np.nan_to_num(cells[start:stop]).mean(axis=0)
    n_drivers = max(1, round(TOP_CELLS * cells.shape[1]))
    return np.argsort(-strengths, kind="stable")[:n_drivers]


def presence(driving: dict[int, Array], regions: pd.DataFrame) -> pd.DataFrame:
    """Mark with 1 which regions drive which events, those that recur most first. `driving` is by event number."""
    marks = pd.DataFrame(
        {f"event_{number}": np.isin(regions.index, rows).astype(int) for number, rows in driving.items()}
    )
    table = regions.reindex(columns=["index", "name", "network", "system"])
    table = table.assign(events=marks.sum(axis=1)).join(marks)
    return table[table["events"] > 0].sort_values("events", ascending=False, kind="stable")
