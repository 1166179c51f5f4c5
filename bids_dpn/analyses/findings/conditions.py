"""Each person's response to each kind of event and each rating, and the test of those coefficients."""

import numpy as np
import pandas as pd
import scipy

from bids_dpn.analyses.findings.columns import Comparison, compare
from bids_dpn.analyses.findings.film import FilmSeries
from bids_dpn.stats.linear import unit
from bids_dpn.types import Array

RESOLUTION = 0.05  # seconds: the grid on which events are convolved
RESPONSE_LENGTH = 32.0  # seconds
RIDGE = 0.01  # keeps coefficients finite when conditions fill the whole film between them, as emotions do
MIN_SEEN = 0.5  # share of a regressor's sum of squares that must fall on a person's usable volumes


def haemodynamic_response() -> Array:
    """Return SPM's difference of two gamma densities, every RESOLUTION seconds. It sums to one."""
    times = np.arange(0, RESPONSE_LENGTH, RESOLUTION)
    peak, undershoot = (times ** (shape - 1) * np.exp(-times) / scipy.special.gamma(shape) for shape in (6, 16))
    response = peak - undershoot / 6
    return response / response.sum()


def by_source(events: pd.DataFrame) -> list[pd.DataFrame]:
    """Split events by their `source`, if they have one. Each part gets a regression of its own.

    Two sources may describe the same thing, as valence and emotions do, and would dilute each other.
    """
    if "source" not in events:
        return [events]
    return [part for _, part in events.groupby("source", sort=False, dropna=False)]


def regressors(events: pd.DataFrame, times: Array) -> pd.DataFrame:
    """Convolve each condition of an events table, and return (volumes, conditions).

    An event without a duration lasts one step of the grid. Amplitudes that vary, as a rating's do, are centred, or the
    film's beginning would count as a rise in the rating.
    """
    grid = np.arange(times[0] - RESPONSE_LENGTH, times[-1] + 2 * RESOLUTION, RESOLUTION)
    columns = {}
    for name, rows in events.dropna(subset=["onset", "amplitude"]).groupby("condition"):
        amplitudes = rows["amplitude"].to_numpy("f8")
        if np.ptp(amplitudes) > 0:
            amplitudes = amplitudes - amplitudes.mean()
        onsets = rows["onset"].to_numpy("f8") - grid[0]
        starts = np.round(onsets / RESOLUTION)
        stops = np.maximum(np.round((onsets + rows["duration"].fillna(0).to_numpy("f8")) / RESOLUTION), starts + 1)
        changes = np.zeros(len(grid) + 1)
        np.add.at(changes, starts.clip(0, len(grid)).astype(int), amplitudes)
        np.add.at(changes, stops.clip(0, len(grid)).astype(int), -amplitudes)
        convolved = np.convolve(changes.cumsum(), haemodynamic_response())[: len(grid)]
        columns[str(name)] = np.interp(times, grid, convolved)
    return pd.DataFrame(columns, index=range(len(times)))


def coefficients(series: FilmSeries, predictors: Array) -> Array:
    """Regress everyone's series on (volumes, conditions) predictors together. Return (conditions, people, regions).

    A coefficient is in SD of the series for each SD of its predictor. Each regression has a constant and the person's
    motion, and leaves out filler. It is fitted to the departure from the mean response, whose own coefficients are
    added back: much of that response is not modelled, and would bias those who lack some volumes.
    """
    predictors = unit(predictors - predictors.mean(axis=0))
    count = predictors.shape[1]
    shared = _ridge(predictors, series.mean_response)
    result = np.empty((count, series.n_people, series.n_regions), "f4")
    for people, batch in series.batches():
        for person, values in zip(people, batch, strict=True):
            usable = ~np.isnan(values).all(axis=1)
            motion = series.motion[person]
            columns = np.hstack([predictors, unit(motion - motion.mean(axis=0))])[usable]
            own = _ridge(columns, (values - series.mean_response)[usable])[:count]
            own[(predictors[usable] ** 2).sum(axis=0) < MIN_SEEN] = np.nan
            result[:, person] = (shared + own) / np.sqrt(series.n_volumes)
    return result


def compare_conditions(series: FilmSeries, predictors: pd.DataFrame, regions: pd.DataFrame) -> list[Comparison]:
    """Test each condition's coefficients in every region."""
    comparisons = []
    for name, values in zip(predictors.columns, coefficients(series, predictors.to_numpy()), strict=True):
        rows = pd.DataFrame({"run": series.label, "condition": name, **regions})
        comparisons.append(compare(values, series.design, rows))
    return comparisons


def _ridge(columns: Array, values: Array) -> Array:
    """Return the slopes of (volumes, regions) values on (volumes, k) columns and a constant."""
    centred = columns - columns.sum(axis=0) / max(len(columns), 1)
    return np.linalg.solve(centred.T @ centred + RIDGE * np.eye(columns.shape[1]), centred.T) @ values
