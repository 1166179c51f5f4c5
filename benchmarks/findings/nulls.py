"""How often each kind of test finds something where the labels mean nothing.

python -m benchmarks.findings.nulls QTAB_DIR [--datasets 500] [--regions 268] [--volumes 200] [--peers]
    [--target two|number|skewed|several]
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from benchmarks.findings.datasets import TR, Dataset, draw
from benchmarks.targets import TARGETS, retargeted
from bids_dpn.series.cleaning import repair
from bids_dpn.stats.linear import zscore

DRAWS = 399
PEER_DRAWS = 99
KINDS = ("moments", "responses", "conditions", "synchrony", "edges", "networkedges")
Drawer = Callable[..., Dataset]


def standardised(series: np.ndarray) -> np.ndarray:
    """Z-score each run of (people, volumes, regions)."""
    return zscore(series.swapaxes(0, 1)).swapaxes(0, 1).astype("f4")


def random_labels(source: Drawer, _: np.random.Generator) -> Dataset:
    """Return 100 unrelated people."""
    return replace(source(100, twins=False), confounds=["age", "sex", "mean_fd"])


def families(source: Drawer, _: np.random.Generator) -> Dataset:
    """Return 50 pairs of twins, each pair in one group."""
    return replace(source(100, twins=True), confounds=["age", "sex", "mean_fd"])


def twenty_and_eighty(source: Drawer, _: np.random.Generator) -> Dataset:
    """Return groups of 20 and 80 that differ in nothing."""
    data = source(100, twins=False)
    return replace(data, people=data.people.assign(label=(np.arange(100) < 20).astype(int)))


def _noisier(data: Dataset, members: np.ndarray, rng: np.random.Generator) -> Dataset:
    """Roll everyone in time, and give some people slow noise and three shared sources of their own.

    Their edges then truly differ, so those are not counted.
    """
    series = np.array([np.roll(run, rng.integers(len(run)), axis=0) for run in data.series])
    count, (people, volumes, regions) = members.sum(), series.shape
    sources = series[rng.integers(people, size=(count, 3)), ::-1, rng.integers(regions, size=(count, 3))]
    series[members] += sources.swapaxes(1, 2) @ rng.normal(0, 0.4, (3, regions))
    series[members] += standardised(gaussian_filter1d(rng.normal(size=(count, volumes, regions)), 2, axis=1))
    return replace(data, series=standardised(series))


def noisier_twenty(source: Drawer, rng: np.random.Generator) -> Dataset:
    """Make the group of 20 noisier, with another covariance."""
    data = twenty_and_eighty(source, rng)
    return _noisier(data, data.positive, rng)


def noisier_eighty(source: Drawer, rng: np.random.Generator) -> Dataset:
    """Make the group of 80 noisier, with another covariance."""
    data = twenty_and_eighty(source, rng)
    return _noisier(data, ~data.positive, rng)


def unequal_spread(source: Drawer, rng: np.random.Generator) -> Dataset:
    """Keep only a third of the volumes of the 20, so that their edges have the same mean and a wider spread."""
    data = twenty_and_eighty(source, rng)
    volumes = np.arange(data.series.shape[1])
    thirds = 3 * ((volumes + rng.integers(len(volumes), size=(100, 1))) % len(volumes)) // len(volumes)
    return replace(data, repaired=(thirds > 0) & data.positive[:, None])


def site_and_motion(source: Drawer, rng: np.random.Generator) -> Dataset:
    """Let site and restlessness shape both the series and the odds of being positive.

    Each site has its own response and its own shared noise. The positive group also moves more at one moment.
    """
    data = source(100, twins=False)
    _, volumes, regions = data.series.shape
    site, restless = rng.integers(3, size=100), rng.normal(size=100)
    label = (rng.logistic(size=100) < site - 1 + restless).astype(int)
    displacement = 0.12 * np.exp(0.4 * restless[:, None] + 0.5 * rng.normal(size=(100, volumes)))
    start = rng.integers(volumes - 6)
    displacement[:, start : start + 6] += 0.2 * label[:, None] * rng.exponential(size=(100, 1))
    series = data.series + rng.normal(size=(100, volumes, 1)) * rng.normal(0, 0.5, (3, 1, regions))[site]
    series += 0.3 * data.series[:3, ::-1][site]
    series += 3 * displacement[..., None] * rng.normal(size=regions)
    people = data.people.assign(label=label, site=site.astype(str), mean_fd=displacement.mean(axis=1))
    confounds = ["age", "sex", "site", "mean_fd"]
    return replace(data, series=standardised(series), people=people, confounds=confounds, displacement=displacement)


def unequal_runs(source: Drawer, rng: np.random.Generator) -> Dataset:
    """End runs early, the positive group's more often. One in ten of those is too short for the tests over time."""
    data = source(100, twins=False)
    volumes = data.series.shape[1]
    short = rng.random(100) < np.where(data.positive, 0.6, 0.2)
    shares = np.where(rng.random(100) < 0.1, rng.uniform(0.5, 0.9, 100), rng.uniform(0.9, 1, 100))
    lengths = np.where(short, volumes * shares, volumes).astype(int)
    series = data.series.copy()
    for run, length in zip(series, lengths, strict=True):
        run[:length] = zscore(run[:length])
    people = data.people.assign(duration=lengths * TR)
    return replace(data, series=series, people=people, confounds=["age", "sex", "mean_fd", "duration"], lengths=lengths)


def missing_and_repaired(source: Drawer, rng: np.random.Generator) -> Dataset:
    """Take five regions, and one stretch of 8 s, from half of the positive group and a tenth of the other.

    Everyone also has 4 s repaired at a time of their own.
    """
    data = source(100, twins=False)
    _, volumes, regions = data.series.shape
    odds = np.where(data.positive, 0.5, 0.1)
    repaired = np.zeros((100, volumes), bool)
    start = rng.integers(volumes - 10)
    repaired[rng.random(100) < odds, start : start + 10] = True
    repaired[np.arange(100)[:, None], rng.integers(volumes - 5, size=(100, 1)) + np.arange(5)] = True
    series = standardised(np.array([repair(run, bad) for run, bad in zip(data.series, repaired, strict=True)]))
    missing = np.zeros((100, regions), bool)
    missing[:, rng.choice(regions, 5, replace=False)] = rng.random((100, 5)) < odds[:, None]
    people = data.people.assign(missing=missing.mean(axis=1))
    confounds = ["age", "sex", "mean_fd", "missing"]
    return replace(data, series=series * ~missing[:, None], people=people, confounds=confounds, repaired=repaired)


def twelve_a_group(source: Drawer, _: np.random.Generator) -> Dataset:
    """Return 24 unrelated people, with three confounds."""
    return replace(source(24, twins=False), confounds=["age", "sex", "mean_fd"])


def noisier_ten(source: Drawer, rng: np.random.Generator) -> Dataset:
    """Return groups of 10 and 20, of which the smaller is noisier, with another covariance."""
    data = source(30, twins=False)
    data = replace(data, people=data.people.assign(label=(np.arange(30) < 10).astype(int)))
    return _noisier(data, data.positive, rng)


def twelve_twins_a_group(source: Drawer, _: np.random.Generator) -> Dataset:
    """Return six pairs of twins in each group, with three confounds."""
    return replace(source(24, twins=True), confounds=["age", "sex", "mean_fd"])


def bursts_of_motion(source: Drawer, rng: np.random.Generator) -> Dataset:
    """Give the positive group a burst of motion, each at their own time, but no more motion on average.

    Displacement leaves one pattern in the series, spread over a few volumes and 4 s late.
    """
    data = source(100, twins=False)
    _, volumes, regions = data.series.shape
    displacement = 0.12 * np.exp(0.4 * rng.normal(size=(100, 1)) + 0.5 * rng.normal(size=(100, volumes)))
    mean = displacement.mean(axis=1, keepdims=True)
    in_burst = (np.arange(volumes) - rng.integers(volumes, size=(100, 1))) % volumes < 6
    displacement += 0.3 * in_burst * data.positive[:, None] * rng.exponential(size=(100, 1))
    displacement *= mean / displacement.mean(axis=1, keepdims=True)
    artefact = gaussian_filter1d(np.roll(displacement, 5, axis=1), 2, axis=1)
    series = standardised(data.series + 3 * artefact[..., None] * rng.normal(size=regions))
    people = data.people.assign(mean_fd=mean[:, 0])
    return replace(data, series=series, people=people, confounds=["age", "sex", "mean_fd"], displacement=displacement)


DESIGNS = {
    design.__name__: design
    for design in (
        random_labels,
        families,
        twenty_and_eighty,
        noisier_twenty,
        noisier_eighty,
        unequal_spread,
        site_and_motion,
        unequal_runs,
        missing_and_repaired,
        twelve_a_group,
        twelve_twins_a_group,
        noisier_ten,
        bursts_of_motion,
    )
}


def null_dataset(folder: Path, design: str, seed: int, volumes: int, regions: int, kind: str = "two") -> Dataset:
    """Draw one dataset of a design."""
    rng = np.random.default_rng([seed, list(DESIGNS).index(design)])

    def source(people: int, twins: bool) -> Dataset:
        return draw(folder, rng, (people, volumes, regions), twins=twins)

    data = DESIGNS[design](source, rng)
    people, target = retargeted(data.people, kind, seed)
    return replace(data, people=people, target=target)


def ours(data: Dataset, seed: int) -> dict[str, bool]:
    """Tell, for each kind of test, whether it found anything."""
    tables = data.findings(seed, DRAWS)
    return {kind: kind in tables and tables[kind]["significant"].any() for kind in KINDS}


def standard(data: Dataset, seed: int) -> dict[str, bool]:
    """Tell the same of the standard tests, which know nothing of confounds, families or filler."""
    from benchmarks.findings import peers

    tests = {"moments": peers.cluster_test, "synchrony": peers.isc_test, "edges": peers.edge_test}
    return {kind: len(test(data, seed, PEER_DRAWS)) > 0 for kind, test in tests.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--datasets", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--regions", type=int, default=268)
    parser.add_argument("--volumes", type=int, default=200)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--target", choices=TARGETS, default="two")
    parser.add_argument("--peers", action="store_true", help="test the standard tests instead")
    given = parser.parse_args()
    tester = standard if given.peers else ours
    print(f"% of {given.datasets} datasets with a finding")
    for name in given.designs:
        seeds = range(given.first_seed, given.first_seed + given.datasets)
        shape = given.volumes, given.regions
        found = [tester(null_dataset(given.folder, name, seed, *shape, given.target), seed) for seed in seeds]
        rates = pd.DataFrame(found).mean()
        if name.startswith("noisier"):
            rates = rates.drop(["edges", "networkedges"], errors="ignore")
        print(f"{name:22}", *(f"{kind} {100 * rate:4.1f} " for kind, rate in rates.items()), flush=True)
