"""DualPathNet, and its fast Integrated Gradients."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from bids_dpn.models.kernels.convolution import Lengths, fixed_kernel
from bids_dpn.models.kernels.dense import matmul
from bids_dpn.models.kernels.switching import PathSum
from bids_dpn.models.layers import Encoder, project, unpack
from bids_dpn.models.network import Explanation, Network
from bids_dpn.models.spec import Spec
from bids_dpn.types import Array

INITIAL_ALPHA = 0.6
CACHED_VALUES = 2**20  # first-layer activations that fit the processor's cache, which limits the steps taken at once


@cache
def quadrature(steps: int) -> tuple[Array, Array]:
    """Return Gauss-Legendre nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(steps)
    return (nodes + 1) / 2, weights / 2


def _through_relu(grad: Tensor, activation: Tensor) -> Tensor:
    """Zero the gradient, in place, wherever a ReLU's output was zero."""
    return torch.ops.aten.threshold_backward.grad_input(grad, activation, 0, grad_input=grad)


def _pooling_gradient(path: str, features: Tensor, heads: Tensor, n_volumes: int) -> Tensor:
    """Return the gradient of a path's logit before the encoder's last ReLU.

    `features`, (steps x volumes, features), hold the run at several integration steps, and `heads` are u and w.
    """
    if path == "global":
        grad = (heads[1] / n_volumes).expand_as(features)
        return torch.ops.aten.threshold_backward(grad, features, 0)  # `_through_relu`, but not in place
    scores, values = (features @ heads.T).view(-1, n_volumes, 2).unbind(2)
    attention = scores.softmax(1)
    pooled = (attention * values).sum(1, keepdim=True)
    by_score, by_value = attention * (values - pooled), attention
    slopes = torch.stack([by_score, by_value], dim=2)
    return _through_relu(matmul(slopes.view(-1, 2), heads), features)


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
        if alpha == 1:
            self.paths = ("global",)
        elif alpha == 0:
            self.paths = ("attention",)
        else:
            self.paths = ("global", "attention")
        self.encoder = Encoder(n_regions, width, dropout)
        self.score = nn.Linear(2 * width, 1, bias=False)
        self.classifier = nn.Linear(2 * width + n_covariates, 1)
        initial_alpha = torch.tensor(INITIAL_ALPHA if alpha is None else float(alpha))
        self.alpha_logit = nn.Parameter(initial_alpha.logit(eps=1e-6), requires_grad=alpha is None)

    def path_weights(self) -> Tensor:
        """Return alpha and 1 - alpha."""
        if len(self.paths) == 1:
            return super().path_weights()
        return torch.stack([self.alpha_logit, -self.alpha_logit]).sigmoid()

    def _heads(self) -> Tensor:
        """Return u, which scores a volume for attention, and w, which gives its value, as (2, features)."""
        return torch.cat([self.score.weight, self.classifier.weight[:, : self.score.in_features]])

    def pooled(self, x: Tensor, lengths: Lengths) -> tuple[Tensor, Tensor]:
        """Return each path's w . pooled features, (runs, paths), and the log of the attention, (runs, longest)."""
        features = self.encoder(x, lengths)
        scores, values = project(features, self._heads() * self.encoder.gain).unbind(1)
        values = unpack(values, lengths)
        log_attention = unpack(scores, lengths, fill=-math.inf).log_softmax(1)
        pooled = {
            "global": values.sum(1) / values.new_tensor(lengths),
            "attention": (log_attention.exp() * values).sum(1),
        }
        return torch.stack([pooled[path] for path in self.paths], dim=1), log_attention

    def path_logits(self, x: Tensor, lengths: Lengths, covariates: Tensor) -> Tensor:
        """Map packed runs (volumes, regions) and covariates (runs, n) to logits (runs, paths)."""
        covariate_weights = self.classifier.weight[0, self.score.in_features :]
        offset = covariates @ covariate_weights + self.classifier.bias
        pooled, _ = self.pooled(x, lengths)
        return pooled + offset[:, None]

    def attention(self, x: Tensor) -> Tensor | None:
        """Return one run's attention over its volumes; None without the attention path."""
        if "attention" not in self.paths:
            return None
        features = self.encoder(x, (len(x),))
        return self.score(features)[:, 0].softmax(0)

    @torch.no_grad()
    def explain(self, x: Tensor, covariates: Tensor, steps: int) -> Explanation:  # noqa: ARG002
        """Return the Integrated Gradients of one run, (volumes, regions), in evaluation mode.

        The input at a step s is s x. The first convolution is linear in s, so it runs once each way, and `PathSum`
        spares the second most of its way back. The paths share each forward pass. Covariates only shift the logits, so
        they have no part in the gradient.
        """
        (weight1, bias1), (weight2, bias2), (weight3, bias3) = self.encoder.folded()
        conv1, conv2, conv3 = map(fixed_kernel, (weight1, weight2, weight3))
        heads = self._heads()
        n_volumes, n_paths = len(x), len(self.paths)
        all_nodes, all_weights = map(x.new_tensor, quadrature(steps))
        drive = conv1.forward(x, (n_volumes,))
        path_sum = PathSum(drive, bias1, all_nodes, weight2, n_paths)

        steps_at_once = max(1, CACHED_VALUES // drive.numel())
        for start in range(0, steps, steps_at_once):
            nodes = all_nodes[start : start + steps_at_once]
            weights = all_weights[start : start + steps_at_once]
            lengths = (n_volumes,) * len(nodes)
            hidden1 = torch.addcmul(bias1, nodes[:, None, None], drive).relu_().flatten(0, 1)
            hidden2 = conv2.forward(hidden1, lengths).add_(bias2).relu_()
            features = conv3.forward(hidden2, lengths).add_(bias3).relu_()
            for index, path in enumerate(self.paths):
                grad = _pooling_gradient(path, features, heads, n_volumes)
                grad, _ = conv3.backward(grad, lengths)
                path_sum.add(index, start, _through_relu(grad, hidden2), weights)

        grad, _ = conv1.backward(path_sum.totals(), (n_volumes,) * n_paths)
        return Explanation(grad.view(n_paths, *x.shape) * x)


def build(spec: Spec, n_regions: int, n_covariates: int) -> DualPathNet:
    """Return an untrained DualPathNet."""
    return DualPathNet(n_regions, n_covariates, width=spec.width, dropout=spec.dropout, alpha=spec.alpha)


def build_global_path(spec: Spec, n_regions: int, n_covariates: int) -> DualPathNet:
    """Return an untrained DualPathNet that pools by the mean alone."""
    return DualPathNet(n_regions, n_covariates, width=spec.width, dropout=spec.dropout, alpha=1.0)


def build_attention_path(spec: Spec, n_regions: int, n_covariates: int) -> DualPathNet:
    """Return an untrained DualPathNet that pools by attention alone."""
    return DualPathNet(n_regions, n_covariates, width=spec.width, dropout=spec.dropout, alpha=0.0)
