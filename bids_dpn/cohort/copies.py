"""Finding one scan under two ids. On both sides of a split, it would let a model recognise it, and score on noise."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy

from bids_dpn.errors import listing
from bids_dpn.series.outcome import Signal
from bids_dpn.types import Array

log = logging.getLogger(__name__)

SKETCH_COLUMNS = 24
CANDIDATES = 4  # for each run
LEAST_OVERLAP = 0.75  # of the shorter run
IDENTICAL = 0.9999  # correlation
COPY_SHARE = 0.1  # a copy leaves less than this of the variance unexplained that another person's run does


def _sketches(signals: list[Signal]) -> list[Array]:
    """Reduce each run to a few fixed random mixtures of its regions, which keeps the correlation between runs.

    Filler becomes zero.
    """
    regions = signals[0].values.shape[1]
    mixing = np.linalg.qr(np.random.default_rng(0).normal(size=(regions, min(regions, SKETCH_COLUMNS))))[0]
    sketches = [np.nan_to_num(signal.values) @ mixing.astype("f4") for signal in signals]
    for sketch, signal in zip(sketches, signals, strict=True):
        sketch[signal.repaired] = 0
    return sketches


def _candidate_pairs(sketches: list[Array], owners: Array) -> set[tuple[int, int]]:
    """Pair each run with other people's whose covariance is nearest, which cutting a few volumes hardly changes."""
    covariances = np.array([(sketch.T @ sketch).ravel() / max(1, sketch.any(axis=1).sum()) for sketch in sketches])
    covariances -= covariances.mean(axis=0)
    squares = (covariances**2).sum(axis=1)
    pairs = set()
    for rows in np.array_split(np.arange(len(sketches)), len(sketches) // 500 + 1):
        distances = squares - 2 * covariances[rows] @ covariances.T
        distances[owners[rows, None] == owners] = np.inf
        for run, nearest in zip(rows.tolist(), np.argsort(distances, axis=1)[:, :CANDIDATES].tolist(), strict=True):
            pairs |= {(min(run, other), max(run, other)) for other in nearest if owners[other] != owners[run]}
    return pairs


def _sliding_products(first: Array, second: Array) -> Array:
    """Return the sum of the products of two (volumes, columns) arrays, at each lag at which they overlap."""
    lags = len(first) + len(second) - 1
    size = scipy.fft.next_fast_len(lags, real=True)
    spectra = scipy.fft.rfft(first, size, axis=0) * scipy.fft.rfft(second[::-1], size, axis=0)
    return scipy.fft.irfft(spectra.sum(axis=1), size)[:lags]


def _best_correlation(first: Array, second: Array) -> float:
    """Return the highest correlation of two sketches over the lags at which most of the shorter overlaps the longer.

    Rows of zeros, which are filler, count in neither.
    """
    squares = [(sketch.astype("f8") ** 2).sum(axis=1) for sketch in (first, second)]
    real = [(values > 0).astype("f8") for values in squares]
    overlap = np.convolve(real[0], real[1][::-1])
    scale = np.sqrt(np.convolve(squares[0], real[1][::-1]) * np.convolve(real[0], squares[1][::-1]))
    correlations = _sliding_products(first, second) / scale.clip(1e-12)
    return float(correlations[overlap >= LEAST_OVERLAP * overlap.max()].max())


def _connected(pairs: list[tuple[int, int]], count: int) -> Array:
    """Return a number for each of `count` items, which those that pairs connect share."""
    first, second = np.array(pairs, int).reshape(-1, 2).T
    graph = scipy.sparse.coo_array((np.ones(len(pairs)), (first, second)), shape=(count, count))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]


def find_copies(runs: pd.DataFrame, signals: Mapping[str, Signal]) -> list[list[str]]:
    """List the sets of runs, by source, that are one scan under several ids, even if rounded, trimmed or cleaned anew.

    A film makes everyone's runs alike, so a copy is judged against how alike other pairs are.
    """
    runs = runs[runs["source"].isin(list(signals))]
    sources, owners = runs["source"].tolist(), pd.factorize(runs["participant_id"])[0]
    if len(set(owners)) < 2:
        return []
    sketches = _sketches([signals[source] for source in sources])
    pairs = sorted(_candidate_pairs(sketches, owners))
    correlations = np.array([_best_correlation(sketches[first], sketches[second]) for first, second in pairs])
    usual = np.median(correlations) if len(pairs) > 2 else 0.0
    is_copy = correlations >= min(IDENTICAL, 1 - COPY_SHARE * (1 - usual))
    scans = _connected([pair for pair, copy in zip(pairs, is_copy, strict=True) if copy], len(sources))
    sets = pd.Series(sources).groupby(scans).agg(list)
    copies = [members for members in sets if len(members) > 1]
    if copies:
        named = listing((" = ".join(members) for members in copies), 50)
        log.warning("These runs are one scan under several ids, so no split separates their owners: %s.", named)
    return copies


def with_copies_as_families(people: pd.DataFrame, runs: pd.DataFrame, copies: list[list[str]]) -> pd.DataFrame:
    """Join the families of people who share a scan."""
    if not copies:
        return people
    numbers, names = pd.factorize(people["family"], sort=True)
    family_of_run = runs.set_index("source")["participant_id"].map(pd.Series(numbers, people.index))
    links = [(family_of_run[members[0]], family_of_run[other]) for members in copies for other in members[1:]]
    joined_names = pd.Series(names).groupby(_connected(links, len(names))).transform("first")
    return people.assign(family=joined_names.to_numpy()[numbers])
