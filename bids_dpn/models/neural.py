"""A trained network with all that it needs to predict, and its stored form."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch

from bids_dpn.cohort.data import Cohort
from bids_dpn.models.calibration import Fusion, threshold_for
from bids_dpn.models.devices import own_device
from bids_dpn.models.network import Network
from bids_dpn.models.response import RESPONSE, ResponsePath
from bids_dpn.models.spec import Spec
from bids_dpn.models.training import Data, Trained, run_logits
from bids_dpn.stats.encoding import Encoding
from bids_dpn.types import Array


def build(spec: Spec, n_regions: int, n_covariates: int) -> Network:
    """Return an untrained network."""
    return resolve_name(spec.kind.builder)(spec, n_regions, n_covariates)


class RunResponse(NamedTuple):
    """One run's `fusion`, and what the response path adds to the network's `logits` and Integrated Gradients.

    The lists are empty without that path. They hold zeros for a run that shows none of its films.
    """

    fusion: Fusion
    logits: list[float]
    maps: list[Array]


@dataclass(frozen=True)
class NeuralModel:
    """A network with one output, the encoding of its covariates, its `threshold`, and what its trainer reported.

    `scale` is the slope and the intercept that turn the network's scores into the units of a number.
    """

    spec: Spec
    network: Network
    encoding: Encoding
    n_regions: int
    threshold: float | None
    trained: Trained
    scale: tuple[float, float]

    @classmethod
    def fit(cls, spec: Spec, cohort: Cohort, encoding: Encoding, seed: int, device: str) -> Self:
        """Train on `cohort`, leaving torch's random generator as it was."""
        labels, slope, intercept = cohort.target.standardised(cohort.labels)
        data = Data(cohort.relabelled(labels), encoding.apply(cohort.covariates))
        trainer = resolve_name(spec.kind.trainer)
        gpus = [] if device == "cpu" else [torch.device(device)]
        with torch.random.fork_rng(devices=gpus):
            torch.manual_seed(seed)
            network = build(spec, cohort.n_regions, encoding.width).to(device)
            trained: Trained = trainer(network, data, spec, seed)
        return cls(spec, network, encoding, cohort.n_regions, threshold_for(cohort), trained, (slope, intercept))

    @property
    def outputs(self) -> tuple[NeuralModel, ...]:
        """The model of each output, which is this one."""
        return (self,)

    def data(self, cohort: Cohort) -> Data:
        """Encode a cohort's covariates as in training."""
        return Data(cohort, self.encoding.apply(cohort.covariates))

    def paths(self, cohort: Cohort) -> tuple[str, ...]:
        """Name the paths that score this cohort: the network's, and the response path if it saw the same task."""
        if self.trained.response and self.trained.response[0].fits(cohort):
            return (*self.network.paths, RESPONSE)
        return self.network.paths

    @cached_property
    def _own_fusion(self) -> Fusion:
        """The fusion of the network's paths alone."""
        slope, intercept = self.trained.calibration
        weights = self.network.path_weights().detach().cpu().numpy().astype("f8")
        offset = self.network.fusion_offset(self.encoding.width).cpu().numpy().astype("f8")
        return Fusion(slope * weights, slope * offset[1:], slope * offset[0] + intercept)

    @cached_property
    def _baselines(self) -> dict[tuple[float, ...], Array]:
        """The `baseline_logits` found so far, by what they depend on."""
        return {}

    @torch.no_grad()
    def baseline_logits(self, x: torch.Tensor, covariates: torch.Tensor) -> Array:
        """Return each path's logit for zeros in place of the run x. `covariates` is (1, n)."""
        key = (len(x), *(covariates[0].tolist() if self.network.paths_see_covariates else ()))
        if key not in self._baselines:
            self._baselines[key] = self.network.path_logits(torch.zeros_like(x), (len(x),), covariates)[0].cpu().numpy()
        return self._baselines[key]

    def response_of(self, cohort: Cohort, run: int) -> RunResponse:
        """Apply the response path to one run, if the model has one for this cohort."""
        own = self._own_fusion
        if not self.trained.response or RESPONSE not in self.paths(cohort):
            return RunResponse(own, [], [])
        path, fusion = self.trained.response
        if attribution := path.attribution(cohort, run):
            maps, logit = attribution
            return RunResponse(fusion, [logit], [maps])
        nothing = np.zeros((cohort.lengths[run], cohort.n_regions), "f4")
        return RunResponse(own._replace(weights=np.r_[own.weights, 0]), [0.0], [nothing])

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return each person's logit by path and `fused`, with the paths' weights and the threshold.

        `brain` is the fused logit that they would get with everyone's covariates at the training mean.
        """
        data = self.data(cohort)
        average = self.encoding.apply(cohort.covariates[[]])
        logits = run_logits(self.network, data)[:, :-1]
        logits_at_average = logits
        if self.encoding.width and self.network.paths_see_covariates:
            logits_at_average = run_logits(self.network, Data(cohort, average))[:, :-1]

        slope, intercept = self.scale
        rows = []
        for run, owner in enumerate(cohort.owners):
            fusion, response, _ = self.response_of(cohort, run)
            by_path = np.r_[logits[run], response]
            fused = fusion.fuse(by_path, data.covariates[owner])
            brain = fusion.fuse(np.r_[logits_at_average[run], response], average[owner])
            rows.append(np.r_[slope * np.r_[by_path, fused, brain] + intercept, fusion.weights])
        paths = self.paths(cohort)
        columns = [*paths, "fused", "brain", *(f"weight_{path}" for path in paths)]
        table = pd.DataFrame(cohort.per_person(rows), columns=columns)
        return table if self.threshold is None else table.assign(threshold=self.threshold)

    def dump(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the model's description, ready for JSON, and its weights by name."""
        description = {
            "Spec": asdict(self.spec),
            "Covariates": self.encoding.columns,
            "NumberOfRegions": self.n_regions,
            "Epochs": self.trained.epochs,
            "Threshold": self.threshold,
            "EarlyStopping": self.trained.early_stopping,
            "Calibration": list(self.trained.calibration),
            "Scale": list(self.scale),
            "Response": None,
        }
        arrays = {name: value.cpu().contiguous().numpy() for name, value in self.network.state_dict().items()}
        if self.trained.response:
            path, fusion = self.trained.response
            described, of_path = path.dump()
            description["Response"] = described | {"Fusion": [np.asarray(part).tolist() for part in fusion]}
            arrays |= of_path
        return description, arrays

    @classmethod
    def load(cls, description: dict[str, Any], arrays: dict[str, Array], device: str) -> Self:
        """Rebuild what `dump` returned."""
        spec = Spec(**description["Spec"])
        encoding = Encoding(description["Covariates"])
        n_regions = description["NumberOfRegions"]
        network = build(spec, n_regions, encoding.width)
        network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})
        network.to(own_device(device)).eval()
        response = None
        if described := description["Response"]:
            path_weights, slopes, bias = described["Fusion"]
            response = ResponsePath.load(described, arrays), Fusion(np.array(path_weights), np.array(slopes), bias)
        slope, intercept = description["Calibration"]
        trained = Trained(description["Epochs"], description["EarlyStopping"], (slope, intercept), response)
        return cls(spec, network, encoding, n_regions, description["Threshold"], trained, tuple(description["Scale"]))
