"""stDNN, and the label-distribution-aware margin loss that it is trained with."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bids_dpn.models.kernels.convolution import Lengths, convolve
from bids_dpn.models.network import Network

SCALE = 30.0
LARGEST_MARGIN = 0.5
BETA = 0.9999


class StDNN(Network):
    """Two Conv1d + ReLU + max-pool blocks, the mean over time, dropout, and two cosine logits."""

    def __init__(self, n_regions: int, n_covariates: int, *, width: int = 256, dropout: float = 0.5) -> None:
        super().__init__()
        self.first = nn.Conv1d(n_regions, width, 7, padding="same")
        self.second = nn.Conv1d(width, 2 * width, 5, padding="same")
        self.dropout = nn.Dropout(dropout)
        self.classifier = nn.Linear(2 * width + n_covariates, 2, bias=False)

    def path_logits(self, x: Tensor, lengths: Lengths, covariates: Tensor) -> Tensor:
        """Return the positive class's logit minus the negative's, (runs, 1)."""
        for layer in (self.first, self.second):
            assert layer.bias is not None
            images = [
                run[None, :, None].permute(0, 3, 1, 2)
                for run in convolve(x, layer.weight, lengths).split(list(lengths))
            ]
            pooled = [
                functional.max_pool2d(image, (4, 1), (2, 1)).permute(0, 2, 3, 1).flatten(0, 2) for image in images
            ]
            x, lengths = (
                (torch.cat(pooled) + layer.bias).relu_(),
                tuple(map(len, pooled)),
            )  # both commute with the maximum
        means = torch.stack([run.mean(0) for run in x.split(list(lengths))])
        features = functional.normalize(torch.cat([self.dropout(means), covariates], 1))
        negative, positive = functional.normalize(self.classifier.weight)
        return SCALE * (features @ (positive - negative))[:, None]


def ldam_margins(counts: Tensor) -> Tensor:
    """Return what LDAM takes off each class's own logit, in proportion to n^(-1/4).

    With two classes, its cross-entropy is the binary one of the logits' difference moved by that margin.
    """
    margins = counts**-0.25
    return SCALE * LARGEST_MARGIN * margins / margins.max()


def effective_weights(counts: Tensor) -> Tensor:
    """Weigh each class by the inverse of its effective number of samples."""
    weights = (1 - BETA) / (1 - BETA**counts)
    return 2 * weights / weights.sum()
