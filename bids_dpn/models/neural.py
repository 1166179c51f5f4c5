"""A trained network with all that it needs to predict, and its stored form."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import pandas as pd
import torch
from safetensors import torch as safetensors

from bids_dpn.cohort.data import Cohort
from bids_dpn.models.devices import own_device
from bids_dpn.models.dualpath import DualPathNet
from bids_dpn.models.fusion import DualPathConn
from bids_dpn.models.lstm import EncoderLSTM
from bids_dpn.models.network import Network
from bids_dpn.models.spec import Spec
from bids_dpn.models.stacking import fit_stack
from bids_dpn.models.stdnn import StDNN
from bids_dpn.models.training import Data, person_logits, train
from bids_dpn.stats.encoding import Encoding

BALANCED_WITHIN = 0.1  # of a half


def build(spec: Spec, n_regions: int, n_covariates: int) -> Network:
    """Return an untrained network."""
    if kind := {"dualpath-conn": DualPathConn, "stdnn": StDNN, "lstm": EncoderLSTM}.get(spec.model):
        return kind(n_regions, n_covariates, width=spec.width, dropout=spec.dropout)
    alpha = {"global": 1.0, "attention": 0.0, "dualpath": spec.alpha}[spec.model]
    return DualPathNet(n_regions, n_covariates, width=spec.width, dropout=spec.dropout, alpha=alpha)


@dataclass(frozen=True)
class NeuralModel:
    """`threshold` is the probability above which a person is called positive."""

    spec: Spec
    network: Network
    encoding: Encoding
    n_regions: int
    epochs: int
    threshold: float

    @classmethod
    def fit(cls, spec: Spec, cohort: Cohort, encoding: Encoding, seed: int, device: str) -> Self:
        """Train on the whole of `cohort`, leaving torch's own generator as it was."""
        data, n_regions = Data(cohort, encoding.apply(cohort.covariates)), cohort.series.shape[1]
        with torch.random.fork_rng(devices=[] if device == "cpu" else [torch.device(device)]):
            torch.manual_seed(seed)
            network = build(spec, n_regions, encoding.width).to(device)
            if not isinstance(network, DualPathConn):
                return cls(spec, network, encoding, n_regions, train(network, data, spec, seed), 0.5)
            fit_stack(network, data, spec, seed)
        # A rare class's calibrated probability seldom passes a half; its prevalence is the best cut for both classes.
        prevalence = float(cohort.labels.mean())
        threshold = 0.5 if abs(prevalence - 0.5) <= BALANCED_WITHIN else prevalence
        return cls(spec, network, encoding, n_regions, spec.max_epochs, threshold)

    def data(self, cohort: Cohort) -> Data:
        """Encode a cohort's covariates as in training."""
        return Data(cohort, self.encoding.apply(cohort.covariates))

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return each person's logit by path and `fused`, with the paths' weights and the threshold."""
        paths = self.network.paths
        logits = pd.DataFrame(person_logits(self.network, self.data(cohort)), columns=[*paths, "fused"])
        weights = {
            f"weight_{path}": weight for path, weight in zip(paths, self.network.path_weights().tolist(), strict=True)
        }
        return logits.assign(threshold=self.threshold, **weights)

    def dump(self) -> tuple[dict[str, Any], bytes]:
        """Return the model as JSON content and safetensors."""
        description = {
            "Spec": asdict(self.spec),
            "Covariates": self.encoding.columns,
            "NumberOfRegions": self.n_regions,
            "Epochs": self.epochs,
            "Threshold": self.threshold,
        }
        return description, safetensors.save(
            {name: value.cpu().contiguous() for name, value in self.network.state_dict().items()}
        )

    @classmethod
    def load(cls, description: dict[str, Any], weights: bytes, device: str) -> Self:
        """Rebuild what `dump` returned."""
        spec, encoding = Spec(**description["Spec"]), Encoding(description["Covariates"])
        network = build(spec, n_regions := description["NumberOfRegions"], encoding.width)
        network.load_state_dict(safetensors.load(weights))
        network.to(own_device(device)).eval()
        return cls(spec, network, encoding, n_regions, description["Epochs"], description["Threshold"])
