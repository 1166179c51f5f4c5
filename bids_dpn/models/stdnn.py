"""stDNN, and its training by the label-distribution-aware margin (LDAM) loss with deferred re-weighting."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bids_dpn.models.kernels.convolution import Lengths, convolve
from bids_dpn.models.network import Network
from bids_dpn.models.spec import Spec
from bids_dpn.models.training import Data, Schedule, Stage, Trained, train

SCALE = 30.0  # from a cosine to a logit
LARGEST_MARGIN = 0.5  # as a cosine
LOGITS_IN_AN_SD = 10.0  # of a number, so that its range spans that of the cosine logits
BETA = 0.9999  # n samples count as (1 - BETA^n) / (1 - BETA)
REWEIGHTED_SHARE = 0.2  # of the epochs, at the end


def _max_pool(run: Tensor) -> Tensor:
    """Take the maximum of 4 volumes at every second one: (volumes, channels) -> (about half the volumes, channels).

    The run is pooled as a channels-last image, one pixel wide, which needs no transposed copy.
    """
    image = run[None, :, None].permute(0, 3, 1, 2)
    pooled = functional.max_pool2d(image, kernel_size=(4, 1), stride=(2, 1))
    return pooled.permute(0, 2, 3, 1).flatten(0, 2)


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
            runs = convolve(x, layer.weight, lengths).split(list(lengths))
            pooled = [_max_pool(run) for run in runs]
            lengths = tuple(map(len, pooled))
            # The bias and the ReLU commute with the maximum, and cost half as much after it.
            x = (torch.cat(pooled) + layer.bias).relu_()
        means = torch.stack([run.mean(0) for run in x.split(list(lengths))])
        features = functional.normalize(torch.cat([self.dropout(means), covariates], 1))
        negative, positive = functional.normalize(self.classifier.weight)
        return SCALE * (features @ (positive - negative))[:, None]


def build(spec: Spec, n_regions: int, n_covariates: int) -> StDNN:
    """Return an untrained stDNN."""
    return StDNN(n_regions, n_covariates, width=spec.width, dropout=spec.dropout)


def ldam_margins(counts: Tensor) -> Tensor:
    """Return what LDAM takes off the logit of each class, in proportion to its count to the power -1/4.

    With two classes, its cross-entropy is the binary one of the logits' difference moved by that margin.
    """
    margins = counts**-0.25
    return SCALE * LARGEST_MARGIN * margins / margins.max()


def effective_weights(counts: Tensor) -> Tensor:
    """Weigh each class by the inverse of its effective number of samples. The two weights average one."""
    weights = (1 - BETA) / (1 - BETA**counts)
    return 2 * weights / weights.sum()


def _ldam_schedule(spec: Spec, class_counts: Tensor) -> Schedule:
    """Return a stage with equal weights, then a short one that weighs the rarer class more.

    With a rare class, accuracy is flat for many epochs before the network first predicts that class, so training
    waits for it.
    """
    reweighted_epochs = max(1, round(REWEIGHTED_SHARE * spec.max_epochs))
    stages = [
        Stage(spec.max_epochs - reweighted_epochs, torch.ones_like(class_counts)),
        Stage(reweighted_epochs, effective_weights(class_counts)),
    ]
    return Schedule(stages, ldam_margins(class_counts), waits_for_both_classes=True)


def train_with_ldam(network: Network, data: Data, spec: Spec, seed: int) -> Trained:
    """Train in place, with LDAM's margins and deferred re-weighting. A number has no classes, and so neither."""
    if data.cohort.target.is_number:
        stretched = Data(data.cohort.relabelled(LOGITS_IN_AN_SD * data.cohort.labels), data.covariates)
        return train(network, stretched, spec, seed)._replace(calibration=(1 / LOGITS_IN_AN_SD, 0.0))
    return train(network, data, spec, seed, _ldam_schedule)
