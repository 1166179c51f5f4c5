"""The default model: DualPathNet's two paths, a connectivity path, and their calibrated sum.

Its fourth path, for runs of the film that it was trained on, is in `response`.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from bids_dpn.models.dualpath import DualPathNet, quadrature
from bids_dpn.models.kernels.convolution import Lengths
from bids_dpn.models.kernels.dense import matmul
from bids_dpn.models.network import Explanation, Network
from bids_dpn.models.spec import Spec
from bids_dpn.models.tangent import congruent, log_derivative, tangent

MEMBERS = 5  # DualPathNets in the ensemble
CONNECTIVITY_STEPS = 4  # of Integrated Gradients, which give an error of about 1e-4
FEWEST_MEMBER_STEPS = 10  # unless fewer are asked for in all


class Connectivity(nn.Module):
    """A linear classifier of a run's covariance in tangent space (see `tangent`).

        F(x) = <A, log(W C W)> + b,  C = I/2 + Y'Y/2T

    Y, (T volumes, regions), is the run x smoothed over time by `kernel`. A is `weight`, W `whitening` and b `bias`.
    """

    kernel: Tensor
    whitening: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, n_regions: int) -> None:
        super().__init__()
        self.register_buffer("kernel", torch.tensor([1.0, 0.0]))  # a volume's own weight, and each neighbour's
        self.register_buffer("whitening", torch.eye(n_regions))
        self.register_buffer("weight", torch.zeros(n_regions, n_regions))
        self.register_buffer("bias", torch.zeros(()))

    def smooth(self, x: Tensor) -> Tensor:
        """Apply the kernel. The operation is symmetric, so it is its own transpose."""
        padded = nn.functional.pad(x, (0, 0, 1, 1))
        return self.kernel[0] * x + self.kernel[1] * (padded[2:] + padded[:-2])

    def forward(self, x: Tensor) -> Tensor:
        """Return one run's logit."""
        return (self.weight * tangent(self.smooth(x), self.whitening)).sum() + self.bias

    @torch.no_grad()
    def explain(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the Integrated Gradients of each volume and region, and of each connection. Both sum to F(x) - F(0).

        Along the path, C = I/2 + u S with u = s^2 and S = Y'Y/2T, so one matrix, G = integral of dF/dC over u, gives
        both. The integrand varies as 1/(u + 1/L), with L the largest eigenvalue of 2S. It is flat in log(1 + L u),
        where few steps are exact.
        """
        smoothed = self.smooth(x)
        scatter = matmul(smoothed.T, smoothed) / (2 * len(x))
        white_baseline = matmul(self.whitening, self.whitening) / 2
        white_scatter = congruent(scatter, self.whitening)
        largest = max(2 * float(scatter.norm()), 1e-3)  # the norm bounds L from above
        log_range = math.log1p(largest)

        integral = torch.zeros_like(scatter)
        nodes, weights = quadrature(CONNECTIVITY_STEPS)
        for node, weight in zip(nodes, weights, strict=True):
            u = math.expm1(node * log_range) / largest
            du = weight * log_range * (u + 1 / largest)
            values, vectors = torch.linalg.eigh(white_baseline + u * white_scatter)
            integral += du * log_derivative(values, vectors.contiguous(), self.weight)

        gradient = congruent(integral, self.whitening)
        maps = x * self.smooth(matmul(smoothed, gradient)) / (2 * len(x))
        return maps, gradient * scatter


class DualPathConn(Network):
    """fused = w_g global + w_a attention + w_c connectivity + v . covariates + b.

    The first two paths are means over narrow DualPathNets. No path sees the covariates, so each one's score is the
    brain's alone. `weights` holds the three w, and `offset` holds b and then v.
    """

    paths = ("global", "attention", "connectivity")
    paths_see_covariates = False
    weights: Tensor
    offset: Tensor

    def __init__(self, n_regions: int, n_covariates: int, *, width: int = 64, dropout: float = 0.5) -> None:
        super().__init__()
        self.members: Any = nn.ModuleList(
            DualPathNet(n_regions, 0, width=width, dropout=dropout, alpha=0.5) for _ in range(MEMBERS)
        )
        self.connectivity = Connectivity(n_regions)
        self.register_buffer("weights", torch.ones(3) / 3)
        self.register_buffer("offset", torch.zeros(n_covariates + 1))

    def path_weights(self) -> Tensor:
        """Return the weights that were fitted on inner folds."""
        return self.weights

    def fusion_offset(self, n_covariates: int) -> Tensor:  # noqa: ARG002
        """Return b and v."""
        return self.offset

    def path_logits(self, x: Tensor, lengths: Lengths, covariates: Tensor) -> Tensor:
        """Map packed runs (volumes, regions) to logits (runs, 3)."""
        no_covariates = covariates[:, :0]
        by_member = torch.stack([member.path_logits(x, lengths, no_covariates) for member in self.members])
        connectivity = torch.stack([self.connectivity(run) for run in x.split(list(lengths))])
        return torch.column_stack([by_member.mean(0), connectivity])

    def attention(self, x: Tensor) -> Tensor:
        """Return the members' mean attention over one run."""
        return torch.stack([member.attention(x) for member in self.members]).mean(0)

    def explain(self, x: Tensor, covariates: Tensor, steps: int) -> Explanation:
        """Explain one run, in evaluation mode. The members share the steps, since their errors average out."""
        no_covariates = covariates[:0]
        each = min(steps, max(FEWEST_MEMBER_STEPS, math.ceil(steps / len(self.members))))
        member_maps = torch.stack([member.explain(x, no_covariates, each).maps for member in self.members]).mean(0)
        connectivity_map, connections = self.connectivity.explain(x)
        return Explanation(torch.cat([member_maps, connectivity_map[None]]), connections)


def build(spec: Spec, n_regions: int, n_covariates: int) -> DualPathConn:
    """Return an untrained ensemble."""
    return DualPathConn(n_regions, n_covariates, width=spec.width, dropout=spec.dropout)
