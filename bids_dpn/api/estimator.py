"""The models as scikit-learn estimators."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from bids_dpn.api.targets import as_groups, as_number
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.target import Part
from bids_dpn.errors import UsageError
from bids_dpn.models.devices import resolve_device
from bids_dpn.models.fit import fit
from bids_dpn.models.kinds import networks
from bids_dpn.models.response import shares_a_response
from bids_dpn.models.spec import Spec
from bids_dpn.options.groups import Training, validated
from bids_dpn.series.reading import MIN_VOLUMES
from bids_dpn.stats.linear import zscore
from bids_dpn.types import Array

FAR_APART = 1e6  # seconds


class _DualPath(BaseEstimator):
    """A model of a list of (time, regions) arrays, one for each person, which may differ in length."""

    def __init__(
        self,
        model: str = "dualpath-conn",
        *,
        repetition_time: float | None = None,
        time_locked: bool | None = None,
        max_epochs: int | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        dropout: float | None = None,
        weight_decay: float | None = None,
        patience: int | None = None,
        alpha: float | None = None,
        width: int | None = None,
        device: str = "auto",
        random_state: int = 0,
    ) -> None:
        self.model = model
        self.repetition_time = repetition_time
        self.time_locked = time_locked
        self.max_epochs = max_epochs
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.dropout = dropout
        self.weight_decay = weight_decay
        self.patience = patience
        self.alpha = alpha
        self.width = width
        self.device = device
        self.random_state = random_state

    def _cohort(self, runs: Sequence[Array], labels: Any = np.nan, groups: Any = None) -> Cohort:
        """Check and z-score the runs, and pack them as a cohort of one person each, with no covariates."""
        for run in runs:
            if np.ndim(run) != 2 or len(run) < MIN_VOLUMES or np.shape(run)[1] != self.n_features_in_:
                raise ValueError(
                    f"Each series must be (time, {self.n_features_in_} regions), of {MIN_VOLUMES} volumes or more; "
                    f"one is {np.shape(run)}."
                )
        owners = np.arange(len(runs))
        families = owners if groups is None else np.asarray(groups)
        people = pd.DataFrame({"label": labels, "family": families})
        series = [np.nan_to_num(zscore(np.asarray(run, "f8"))) for run in runs]
        tr = self.repetition_time or FAR_APART  # such volumes are not smoothed together
        return Cohort.of(
            series,
            owners,
            people,
            covariates=people[[]],
            tr=tr,
            time_locked=self.time_locked is not False,
            target=self.target_,
        )

    def _fit(self, runs: Sequence[Array], asked: Part, groups: Any) -> None:
        if self.model not in networks():
            raise ValueError(f"model is {self.model!r}; choose one of {', '.join(networks())}.")
        try:
            settings = validated(Training, {name: getattr(self, name) for name in Training.model_fields})
        except UsageError as error:
            raise ValueError(error) from None
        self.target_ = asked.target
        self.n_features_in_ = np.shape(runs[0])[-1]
        spec = Spec.of(self.model, settings.model_dump())
        cohort = self._cohort(runs, asked.labels, groups)
        if self.time_locked is None and not shares_a_response(cohort):
            cohort = replace(cohort, stimulus="")
        self.model_ = fit(spec, cohort, seed=self.random_state or 0, device=resolve_device(self.device))

    def _predictions(self, runs: Sequence[Array]) -> pd.DataFrame:
        check_is_fitted(self, "model_")
        return self.target_.decided(self.model_.predict(self._cohort(runs)))


def _one_each(y: Any, runs: Sequence[Array]) -> pd.Series:
    if np.shape(y) != (len(runs),):
        raise ValueError(f"y must give one value for each of the {len(runs)} series; it has the shape {np.shape(y)}.")
    return pd.Series(list(y))


class DualPathClassifier(ClassifierMixin, _DualPath):
    """Classify people into 2 to 10 groups from a list of (time, regions) arrays, one each, of any lengths.

    `model` is any --model of the command, and a setting left at None takes that model's own. Each array is z-scored; a
    region that is constant or holds NaN enters as zeros. `repetition_time`, in seconds, lets dualpath-conn smooth the
    series for its connectivity path; without it they are used as they are. `time_locked` says whether row n is the same
    moment of one film for everyone, which its response path needs. By default they are if they share a response.
    """

    def fit(self, X: Sequence[Array], y: Any, groups: Any = None) -> Self:  # noqa: N803
        """Train. People who share a value of `groups`, such as a family, stay together in the inner splits."""
        asked, self.classes_ = as_groups(_one_each(y, X), "y")
        self._fit(X, asked, groups)
        return self

    def _by_class(self, predictions: pd.DataFrame, column: str) -> Array:
        return predictions[[column + suffix for suffix in reversed(self.target_.suffixes)]].to_numpy()

    def decision_function(self, X: Sequence[Array]) -> Array:  # noqa: N803
        """Return scores that are positive where `classes_[1]` is predicted; of several classes, the highest wins."""
        predictions = self._predictions(X)
        if self.target_.is_several:
            return self._by_class(predictions, "merit")
        return (predictions["fused"] - logit(predictions["threshold"])).to_numpy()

    def predict_proba(self, X: Sequence[Array]) -> Array:  # noqa: N803
        """Return the probability of each class."""
        probabilities = self._by_class(self._predictions(X), "probability")
        return probabilities if self.target_.is_several else np.hstack([1 - probabilities, probabilities])

    def predict(self, X: Sequence[Array]) -> Array:  # noqa: N803
        """Return each person's class."""
        predicted = self._predictions(X)["predicted"].to_numpy()
        return self.classes_[predicted]


class DualPathRegressor(RegressorMixin, _DualPath):
    """Predict a number from a list of (time, regions) arrays. The settings are those of `DualPathClassifier`."""

    def fit(self, X: Sequence[Array], y: Any, groups: Any = None) -> Self:  # noqa: N803
        """Train. People who share a value of `groups`, such as a family, stay together in the inner splits."""
        self._fit(X, as_number(_one_each(y, X), "y"), groups)
        return self

    def predict(self, X: Sequence[Array]) -> Array:  # noqa: N803
        """Return each person's number."""
        return self._predictions(X)["fused"].to_numpy()
