"""The recurrent baseline."""

import torch
from torch import Tensor, nn

from bids_dpn.models.kernels.convolution import Lengths
from bids_dpn.models.layers import Encoder, unpack
from bids_dpn.models.network import Network
from bids_dpn.models.spec import Spec


class EncoderLSTM(Network):
    """DualPathNet's encoder, then an LSTM whose last state is classified."""

    def __init__(self, n_regions: int, n_covariates: int, *, width: int = 256, dropout: float = 0.5) -> None:
        super().__init__()
        self.encoder = Encoder(n_regions, width, dropout)
        self.lstm = nn.LSTM(2 * width, max(1, width // 4), batch_first=True)
        self.classifier = nn.Linear(self.lstm.hidden_size + n_covariates, 1)

    def path_logits(self, x: Tensor, lengths: Lengths, covariates: Tensor) -> Tensor:
        """Return logits (runs, 1) from each run's state at its own last volume, which padding cannot reach."""
        features = self.encoder(x, lengths) * self.encoder.gain
        states, _ = self.lstm(unpack(features, lengths))
        last_states = states[torch.arange(len(lengths)), torch.tensor(lengths) - 1]
        return self.classifier(torch.cat([last_states, covariates], 1))


def build(spec: Spec, n_regions: int, n_covariates: int) -> EncoderLSTM:
    """Return an untrained encoder and LSTM."""
    return EncoderLSTM(n_regions, n_covariates, width=spec.width, dropout=spec.dropout)
