"""A trained network with all that it needs to predict, and its stored form."""

from dataclasses import asdict, dataclass
from pkgutil import resolve_name
from typing import Any, Self

import pandas as pd
import torch
from safetensors import torch as safetensors

from bids_dpn.cohort.data import Cohort
from bids_dpn.models.calibration import threshold_for
from bids_dpn.models.devices import own_device
from bids_dpn.models.network import Network
from bids_dpn.models.spec import Spec
from bids_dpn.models.training import Data, Trained, person_logits
from bids_dpn.stats.encoding import Encoding
from bids_dpn.types import Array


def build(spec: Spec, n_regions: int, n_covariates: int) -> Network:
    """Return an untrained network."""
    return resolve_name(spec.kind.builder)(spec, n_regions, n_covariates)


@dataclass(frozen=True)
class NeuralModel:
    """A network, the encoding of its covariates, its `threshold`, and what its trainer reported."""

    spec: Spec
    network: Network
    encoding: Encoding
    n_regions: int
    epochs: int
    threshold: float
    early_stopping: bool = False

    @classmethod
    def fit(cls, spec: Spec, cohort: Cohort, encoding: Encoding, seed: int, device: str) -> Self:
        """Train on `cohort`, leaving torch's random generator as it was."""
        data = Data(cohort, encoding.apply(cohort.covariates))
        trainer = resolve_name(spec.kind.trainer)
        gpus = [] if device == "cpu" else [torch.device(device)]
        with torch.random.fork_rng(devices=gpus):
            torch.manual_seed(seed)
            network = build(spec, cohort.n_regions, encoding.width).to(device)
            trained: Trained = trainer(network, data, spec, seed)
        threshold = threshold_for(cohort.labels)
        return cls(spec, network, encoding, cohort.n_regions, trained.epochs, threshold, trained.early_stopping)

    def data(self, cohort: Cohort) -> Data:
        """Encode a cohort's covariates as in training."""
        return Data(cohort, self.encoding.apply(cohort.covariates))

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return each person's logit by path and `fused`, with the threshold and the paths' weights.

        `brain` is the fused logit that they would get with everyone's covariates at the training mean.
        """
        paths = self.network.paths
        table = pd.DataFrame(person_logits(self.network, self.data(cohort)), columns=[*paths, "fused"])
        table["brain"] = self._without_covariates(cohort, table[list(paths)].to_numpy())
        table["threshold"] = self.threshold
        for path, weight in zip(paths, self.network.path_weights().tolist(), strict=True):
            table[f"weight_{path}"] = weight
        return table

    def _without_covariates(self, cohort: Cohort, path_logits: Array) -> Array:
        average = self.encoding.apply(cohort.covariates[[]])
        if self.encoding.width and self.network.paths_see_covariates:
            return person_logits(self.network, Data(cohort, average))[:, -1]
        weights = self.network.path_weights()
        with torch.no_grad():
            return self.network.fuse(weights.new_tensor(path_logits), weights.new_tensor(average)).cpu().numpy()

    def dump(self) -> tuple[dict[str, Any], bytes]:
        """Return the model's description, ready for JSON, and its weights as safetensors."""
        description = {
            "Spec": asdict(self.spec),
            "Covariates": self.encoding.columns,
            "NumberOfRegions": self.n_regions,
            "Epochs": self.epochs,
            "Threshold": self.threshold,
            "EarlyStopping": self.early_stopping,
        }
        tensors = {name: value.cpu().contiguous() for name, value in self.network.state_dict().items()}
        return description, safetensors.save(tensors)

    @classmethod
    def load(cls, description: dict[str, Any], weights: bytes, device: str) -> Self:
        """Rebuild what `dump` returned."""
        spec = Spec(**description["Spec"])
        encoding = Encoding(description["Covariates"])
        n_regions = description["NumberOfRegions"]
        network = build(spec, n_regions, encoding.width)
        network.load_state_dict(safetensors.load(weights))
        network.to(own_device(device)).eval()
        early_stopping = description["EarlyStopping"]
        return cls(spec, network, encoding, n_regions, description["Epochs"], description["Threshold"], early_stopping)
