"""Finding one scan under two ids. On both sides of a split, it would let a model recognise it, and score on noise."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from bids_dpn.errors import listing
from bids_dpn.series.outcome import Signal
from bids_dpn.types import Array

log = logging.getLogger(__name__)

SKETCH_COLUMNS = 24
CANDIDATES = 4  # for each run
IDENTICAL = 0.9999  # correlation
COPY_SHARE = 0.1  # a copy leaves less than this of the variance unexplained that another person's run does


def _sketches(signals: list[Signal]) -> list[Array]:
    """Reduce each run to a few fixed random mixtures of its regions, which keeps the correlation between runs."""
    regions = signals[0].values.shape[1]
    mixing = np.linalg.qr(np.random.default_rng(0).normal(size=(regions, min(regions, SKETCH_COLUMNS))))[0]
    return [np.nan_to_num(signal.values) @ mixing.astype("f4") for signal in signals]


def _candidate_pairs(sketches: list[Array], owners: Array) -> set[tuple[int, int]]:
    """Pair each run with other people's whose covariance is nearest, which cutting a few volumes hardly changes."""
    covariances = np.array([(sketch.T @ sketch).ravel() / len(sketch) for sketch in sketches])
    covariances -= covariances.mean(axis=0)
    squares = (covariances**2).sum(axis=1)
    pairs = set()
    for rows in np.array_split(np.arange(len(sketches)), len(sketches) // 500 + 1):
        distances = squares - 2 * covariances[rows] @ covariances.T
        distances[owners[rows, None] == owners] = np.inf
        for run, nearest in zip(rows, np.argsort(distances, axis=1)[:, :CANDIDATES], strict=True):
            pairs |= {(min(run, other), max(run, other)) for other in nearest if owners[other] != owners[run]}
    return pairs


def _best_correlation(first: Array, second: Array) -> float:
    """Return the highest correlation of the shorter of two sketches with a stretch of the longer."""
    shorter, longer = sorted((first, second), key=len)
    stretches = sliding_window_view(longer, shorter.shape)[:, 0]
    products = np.einsum("ltc,tc->l", stretches, shorter)
    squares = sliding_window_view((longer**2).sum(axis=1), len(shorter)).sum(axis=1)
    return float((products / np.sqrt(squares * (shorter**2).sum()).clip(1e-12)).max())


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
