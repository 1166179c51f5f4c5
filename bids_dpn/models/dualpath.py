"""DualPathNet, and its fast Integrated Gradients."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from bids_dpn.models.kernels.convolution import DirectKernel, Lengths, fixed_kernel
from bids_dpn.models.kernels.dense import matmul
from bids_dpn.models.kernels.switching import PathSum
from bids_dpn.models.layers import Encoder, project, unpack
from bids_dpn.models.network import Explanation, Network
from bids_dpn.models.spec import Spec
from bids_dpn.types import Array

CACHED_VALUES = 1 << 20  # of the first layer, over the integration steps taken together


@cache
def quadrature(steps: int) -> tuple[Array, Array]:
    """Return Gauss-Legendre nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(steps)
    return (nodes + 1) / 2, weights / 2


def _through_relu(grad: Tensor, activation: Tensor) -> Tensor:
    return torch.ops.aten.threshold_backward.grad_input(grad, activation, 0, grad_input=grad)


class DualPathNet(Network):
    """A convolutional encoder, pooled over time by its mean and by attention.

    With h_t the encoder's features at time t, joined with the covariates:

        global     w . mean_t(h_t) + b
        attention  w . sum_t(a_t h_t) + b,  a = softmax_t(u . h_t)
        fused      alpha global + (1 - alpha) attention

    Both poolings are linear, so each h_t is projected on u and w first. The covariates cancel in the softmax.
    `alpha` fixes the fusion weight, which is otherwise learned from 0.6; 1 or 0 leaves a single path.
    """

    def __init__(
        self, n_regions: int, n_covariates: int, *, width: int = 256, dropout: float = 0.5, alpha: float | None = None
    ) -> None:
        super().__init__()
        self.paths = tuple(path for path, absent in [("global", 0), ("attention", 1)] if alpha != absent)
        self.encoder = Encoder(n_regions, width, dropout)
        self.score = nn.Linear(2 * width, 1, bias=False)
        self.classifier = nn.Linear(2 * width + n_covariates, 1)
        self.alpha_logit = nn.Parameter(torch.tensor(0.6 if alpha is None else float(alpha)).logit(1e-6), alpha is None)

    def path_weights(self) -> Tensor:
        """Return alpha and 1 - alpha."""
        if len(self.paths) == 1:
            return super().path_weights()
        return torch.stack([self.alpha_logit, -self.alpha_logit]).sigmoid()

    def _heads(self) -> Tensor:
        """Return u and w as (2, features)."""
        return torch.cat([self.score.weight, self.classifier.weight[:, : self.score.in_features]])

    def pooled(self, x: Tensor, lengths: Lengths) -> tuple[Tensor, Tensor]:
        """Return each path's w . pooled features, (runs, paths), and the log of the attention, (runs, longest)."""
        scores, values = project(self.encoder(x, lengths), self._heads() * self.encoder.gain).unbind(1)
        values, log_attention = unpack(values, lengths), unpack(scores, lengths, -math.inf).log_softmax(1)
        pooled = {
            "global": values.sum(1) / values.new_tensor(lengths),
            "attention": (log_attention.exp() * values).sum(1),
        }
        return torch.stack([pooled[path] for path in self.paths], dim=1), log_attention

    def path_logits(self, x: Tensor, lengths: Lengths, covariates: Tensor) -> Tensor:
        """Map packed runs (volumes, regions) and covariates (runs, n) to logits (runs, paths)."""
        offset = covariates @ self.classifier.weight[0, self.score.in_features :] + self.classifier.bias
        return self.pooled(x, lengths)[0] + offset[:, None]

    def attention(self, x: Tensor) -> Tensor | None:
        """Return one run's attention over its volumes."""
        return self.score(self.encoder(x, (len(x),)))[:, 0].softmax(0) if "attention" in self.paths else None

    @torch.no_grad()
    def explain(self, x: Tensor, covariates: Tensor, steps: int) -> Explanation:  # noqa: ARG002
        """Explain one run, in evaluation mode.

        The first convolution is linear in the step, so it runs once each way, and `PathSum` spares the second most of
        its way back. The paths share each forward pass. Covariates only shift the logits, so they have no part in the
        gradient.
        """
        (weight1, bias1), (weight2, bias2), (weight3, bias3) = self.encoder.folded()
        first, second, third = DirectKernel(weight1), fixed_kernel(weight2), fixed_kernel(weight3)
        heads, volumes = self._heads(), len(x)
        drive = first.forward(x, (volumes,))
        all_nodes, all_weights = map(x.new_tensor, quadrature(steps))
        total = PathSum(drive, bias1, all_nodes, weight2, len(self.paths))
        batch = max(1, CACHED_VALUES // drive.numel())
        for start in range(0, steps, batch):
            nodes, weights = all_nodes[start : start + batch], all_weights[start : start + batch]
            lengths = (volumes,) * len(nodes)
            h1 = torch.addcmul(bias1, nodes[:, None, None], drive).relu_().flatten(0, 1)
            h2 = second.forward(h1, lengths).add_(bias2).relu_()
            h3 = third.forward(h2, lengths).add_(bias3).relu_()
            for index, path in enumerate(self.paths):
                if path == "global":
                    grad = torch.ops.aten.threshold_backward((heads[1] / volumes).expand_as(h3), h3, 0)
                else:
                    scores, values = (h3 @ heads.T).view(-1, volumes, 2).unbind(2)
                    a = scores.softmax(1)
                    slopes = torch.stack([a * (values - (a * values).sum(1, keepdim=True)), a], dim=2)
                    grad = _through_relu(matmul(slopes.view(-1, 2), heads), h3)
                total.add(index, start, _through_relu(third.backward(grad, lengths)[0], h2), weights)
        grad = first.backward(total.totals(), (volumes,) * len(self.paths))[0]
        return Explanation(grad.view(len(self.paths), *x.shape) * x)


def build(spec: Spec, n_regions: int, n_covariates: int) -> DualPathNet:
    """Return an untrained DualPathNet."""
    return DualPathNet(n_regions, n_covariates, width=spec.width, dropout=spec.dropout, alpha=spec.alpha)


def build_global_path(spec: Spec, n_regions: int, n_covariates: int) -> DualPathNet:
    """Return an untrained DualPathNet that pools by the mean alone."""
    return DualPathNet(n_regions, n_covariates, width=spec.width, dropout=spec.dropout, alpha=1.0)


def build_attention_path(spec: Spec, n_regions: int, n_covariates: int) -> DualPathNet:
    """Return an untrained DualPathNet that pools by attention alone."""
    return DualPathNet(n_regions, n_covariates, width=spec.width, dropout=spec.dropout, alpha=0.0)
