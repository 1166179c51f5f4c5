"""The response path: a linear model of the whole region-by-time series of a film.

    F(x) = sum over the cells that hold data of A (x - m) + b

m is the training mean and A the weights, both (volumes, regions). F is linear, so its Integrated Gradients are A x.
It has a meaning only for the film that it was fitted on.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.timing import FULL_LENGTH, Film
from bids_dpn.models.calibration import InnerFolds, logit_scale
from bids_dpn.models.ridge import tuned_ridge
from bids_dpn.types import Array

RESPONSE = "response"
SHRINKAGE = 0.3  # of the regions' covariance toward the identity, before whitening
VALUES_AT_ONCE = 2**25  # limits the memory of everyone's whitened series
WEAK_FOLLOWERS = 0.05  # the share of training runs that follow the film least
SAME_START = 0.5  # of a repetition time


class FilmWeights(NamedTuple):
    """One film's `mean` and `weight`, and what tells its runs from those of another film.

    A run of this film follows the shared response: the mean of its product with `template` is at least `floor`.
    """

    mean: Array
    weight: Array
    template: Array
    floor: Array


def _cells(cohort: Cohort, run: int, volumes: slice) -> tuple[Array, Array]:
    """Return a run's values at these volumes and which of them are data, both (volumes, regions). Filler is zero."""
    values = cohort.run(run)[volumes]
    real = np.outer(~cohort.repaired_volumes(run)[volumes], ~cohort.missing_regions(run))
    return values * real, real


@dataclass(frozen=True)
class ResponsePath:
    """The weights of each film, by its label, for runs of `stimulus` whose first row is at `start` seconds."""

    stimulus: str
    start: float
    films: dict[str, FilmWeights]
    bias: float

    def fits(self, cohort: Cohort) -> bool:
        """Tell whether a cohort's runs are time-locked to the same task, from the same moment."""
        return cohort.stimulus == self.stimulus and abs(cohort.start - self.start) < SAME_START * cohort.tr

    def attribution(self, cohort: Cohort, run: int) -> tuple[Array, float] | None:
        """Return a run's Integrated Gradients, (volumes, regions), and F; or None if it shows none of the films."""
        timing = cohort.timing.iloc[run]
        film = self.films.get(timing["run"])
        if film is None or not timing["time_locked"] or cohort.lengths[run] < FULL_LENGTH * len(film.mean):
            return None
        values, real = _cells(cohort, run, slice(len(film.mean)))
        shared = slice(len(values))
        if np.vdot(values, film.template[shared]) < film.floor.item() * real.sum():
            return None
        maps = np.zeros((cohort.lengths[run], cohort.n_regions), "f4")
        maps[shared] = film.weight[shared] * values
        at_mean = np.sum(film.weight[shared] * film.mean[shared] * real, dtype="f8")
        return maps, float(maps.sum(dtype="f8") - at_mean + self.bias)

    def dump(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the description, ready for JSON, and the arrays by name."""
        arrays: dict[str, Array] = {}
        for number, film in enumerate(self.films.values()):
            arrays |= {f"response.{number}.{name}": values for name, values in film._asdict().items()}
        return {"Stimulus": self.stimulus, "Start": self.start, "Films": list(self.films), "Bias": self.bias}, arrays

    @classmethod
    def load(cls, description: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """Rebuild what `dump` returned."""
        films = {}
        for number, label in enumerate(description["Films"]):
            films[label] = FilmWeights(*(arrays[f"response.{number}.{name}"] for name in FilmWeights._fields))
        return cls(description["Stimulus"], description["Start"], films, description["Bias"])


@dataclass(frozen=True)
class _Viewings:
    """The training runs of one film. `total` and `count` are their weighted sum and number in each cell."""

    cohort: Cohort
    film: Film
    total: Array
    count: Array
    whitening: Array

    @classmethod
    def of(cls, cohort: Cohort, film: Film) -> Self:
        """Find the mean response, and the whitening of the regions' covariance around it."""
        total, count = np.zeros((2, len(film.times), cohort.n_regions), "f4")
        for run, weight in zip(film.runs, cohort.run_weights[film.runs].tolist(), strict=True):
            values, real = _cells(cohort, run, slice(len(total)))
            total[: len(values)] += weight * values
            count[: len(values)] += np.float32(weight) * real
        identity = np.eye(cohort.n_regions, dtype="f4")
        viewings = cls(cohort, film, total, count, identity)

        scatter = np.zeros(identity.shape)
        for deviation, weight in zip(viewings.deviations(), cohort.run_weights[film.runs], strict=True):
            scatter += weight * (deviation.T @ deviation)
        variances, axes = np.linalg.eigh(scatter / (scatter.diagonal().mean() or 1.0))
        shrunk = (1 - SHRINKAGE) * variances + SHRINKAGE
        return replace(viewings, whitening=(axes / np.sqrt(shrunk) @ axes.T).astype("f4"))

    @property
    def mean(self) -> Array:
        return self.total / self.count.clip(min=1e-6)

    def deviations(self, volumes: slice | None = None) -> Iterator[Array]:
        """Yield each run less the mean, (volumes, regions). It is zero where the run has no data."""
        volumes = volumes or slice(len(self.total))
        mean = self.mean[volumes]
        for run in self.film.runs:
            values, real = _cells(self.cohort, run, volumes)
            deviation = np.zeros_like(mean)
            deviation[: len(values)] = values - mean[: len(values)] * real
            yield deviation

    def gram(self) -> Array:
        """Return the dot products of people's whitened deviations, each averaged over all that person's runs."""
        cohort, runs = self.cohort, self.film.runs
        owners, weights = cohort.owners[runs], cohort.run_weights[runs].tolist()
        n_volumes = len(self.total)
        step = math.ceil(VALUES_AT_ONCE / (len(cohort) * cohort.n_regions))
        gram = np.zeros((len(cohort), len(cohort)))
        for first in range(0, n_volumes, step):
            last = min(first + step, n_volumes)
            features = np.zeros((len(cohort), last - first, cohort.n_regions), "f4")
            for owner, weight, deviation in zip(owners, weights, self.deviations(slice(first, last)), strict=True):
                features[owner] += weight * (deviation @ self.whitening)
            flat = features.reshape(len(cohort), -1)
            gram += flat @ flat.T
        return gram

    def floor(self) -> float:
        """Return half of how closely the weakest followers follow the others' mean; -inf if they do not at all."""
        precision = self.whitening @ self.whitening
        agreements = []
        for run, weight in zip(self.film.runs, self.cohort.run_weights[self.film.runs].tolist(), strict=True):
            values, real = _cells(self.cohort, run, slice(len(self.total)))
            shared = slice(len(values))
            others = (self.total[shared] - weight * values) / (self.count[shared] - np.float32(weight) * real).clip(
                min=0.01
            )
            agreements.append(np.vdot(values @ precision, others) / max(real.sum(), 1))
        weakest = float(np.quantile(agreements, WEAK_FOLLOWERS))
        return weakest / 2 if weakest > 0 else -np.inf

    def weights(self, dual: Array) -> FilmWeights:
        """Turn each person's dual coefficient into weights on the series as they are."""
        runs = self.film.runs
        coefficients = dual[self.cohort.owners[runs]] * self.cohort.run_weights[runs]
        combined = np.zeros(self.total.shape, "f4")
        for coefficient, deviation in zip(coefficients.tolist(), self.deviations(), strict=True):
            combined += coefficient * deviation
        precision = self.whitening @ self.whitening
        return FilmWeights(self.mean, combined @ precision, self.mean @ precision, np.array([self.floor()]))


def shares_a_response(cohort: Cohort) -> bool:
    """Tell whether nearly every run follows the mean of the others, as in a film and not at rest."""
    return any(_Viewings.of(cohort, film).floor() > 0 for film in cohort.films())


def fit_response(cohort: Cohort, inner: InnerFolds) -> tuple[ResponsePath, Array]:
    """Fit ridge regression on the whitened series, and return it with each person's logit from their inner fold.

    Noise is strongly correlated across regions. Whitening weighs it out, so that weak responses count.
    """
    by_film = [_Viewings.of(cohort, film) for film in cohort.films()]
    gram = np.zeros((len(cohort), len(cohort)))
    for viewings in by_film:
        gram += viewings.gram()
    ridge = tuned_ridge(gram, cohort, inner)
    scale = logit_scale(ridge.inner_scores, cohort)
    films = {viewings.film.label: viewings.weights(scale * ridge.dual) for viewings in by_film}
    return ResponsePath(cohort.stimulus, cohort.start, films, scale * ridge.intercept), scale * ridge.inner_scores
