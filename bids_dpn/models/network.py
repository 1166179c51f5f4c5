"""What every neural model offers: named paths, their logits, and their attributions."""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from bids_dpn.models.kernels.convolution import Lengths
from bids_dpn.models.layers import pack

VOLUMES_AT_ONCE = 2048  # limits the integration steps that Captum takes together


class Explanation(NamedTuple):
    """One run's Integrated Gradients: (paths, volumes, regions), and (regions, regions) for a connectivity path."""

    maps: Tensor
    connections: Tensor | None = None


class Network(nn.Module):
    """A classifier whose logit is a weighted sum of its paths' logits, plus a constant.

    A subclass needs only `path_logits`. Its runs are packed: they lie end to end in one (volumes, regions) matrix.
    """

    paths: tuple[str, ...] = ("global",)
    paths_see_covariates = True

    def path_logits(self, x: Tensor, lengths: Lengths, covariates: Tensor) -> Tensor:
        """Map packed runs (volumes, regions) and covariates (runs, n) to logits (runs, paths)."""
        raise NotImplementedError

    def path_weights(self) -> Tensor:
        """Return each path's weight in the fused logit."""
        return next(self.parameters()).new_ones(1)

    def fusion_offset(self, n_covariates: int) -> Tensor:
        """Return what the fused logit adds to the paths: a constant, and then each covariate's slope."""
        return next(self.parameters()).new_zeros(n_covariates + 1)

    def fuse(self, logits: Tensor, covariates: Tensor) -> Tensor:
        """Combine (runs, paths) and the covariates into (runs,)."""
        offset = self.fusion_offset(covariates.shape[1])
        return logits @ self.path_weights() + covariates @ offset[1:] + offset[0]

    def attention(self, x: Tensor) -> Tensor | None:  # noqa: ARG002
        """Return one run's attention over its volumes, if the model has any."""
        return None

    def forward(self, series: Tensor, covariates: Tensor, lengths: Sequence[int] | None = None) -> Tensor:
        """Map (batch, regions, time) and (batch, n_covariates) to fused logits (batch,).

        Where runs are padded to one length, `lengths` gives their true ones, and the padding is ignored.
        """
        x, run_lengths = pack(series, lengths)
        return self.fuse(self.path_logits(x, run_lengths, covariates), covariates)

    def explain(self, x: Tensor, covariates: Tensor, steps: int) -> Explanation:
        """Return the Integrated Gradients of one run, (volumes, regions), by Captum, in evaluation mode."""
        from captum.attr import IntegratedGradients

        # With frozen weights, convolutions take the precise tiles, and spare the weights' gradient.
        frozen = deepcopy(self).requires_grad_(False)

        def logits(batch: Tensor) -> Tensor:
            lengths = (len(x),) * len(batch)
            return frozen.path_logits(batch.flatten(0, 1), lengths, covariates.expand(len(batch), -1))

        method = IntegratedGradients(logits)
        steps_at_once = max(1, VOLUMES_AT_ONCE // len(x))
        with torch.backends.cudnn.flags(enabled=False):  # cuDNN's LSTM has no backward pass in evaluation mode
            maps = [
                method.attribute(x[None], target=path, n_steps=steps, internal_batch_size=steps_at_once)
                for path in range(len(self.paths))
            ]
        return Explanation(torch.cat(maps).detach().to(x.dtype))
