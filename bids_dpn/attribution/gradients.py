"""Integrated Gradients for a batch of runs."""

from collections.abc import Sequence

import torch
from torch import Tensor

from bids_dpn.models.network import Network


def integrated_gradients(
    model: Network, series: Tensor, covariates: Tensor, steps: int = 50, lengths: Sequence[int] | None = None
) -> dict[str, Tensor]:
    """Attribute the positive class's logit to each region and volume.

        IG_i = x_i * integral over s in [0, 1] of dF(s x)/dx_i

    by Gauss-Legendre quadrature, from a zero baseline, with covariates held fixed and the model in evaluation mode.
    `series` is (batch, regions, time) and `covariates` (batch, n); `lengths` gives the true lengths of padded runs.
    Returns a tensor shaped like `series` for each of the model's paths, and for ``fused``, their weighted sum.
    """
    was_training = {module: module.training for module in model.modules()}
    model.eval()
    maps = series.new_zeros(len(model.paths), *series.shape)
    try:
        for index, run in enumerate(series.detach()):
            length = run.shape[1] if lengths is None else int(lengths[index])
            explanation = model.explain(run.T[:length], covariates[index].detach(), steps)
            maps[:, index, :, :length] = explanation.maps.mT
    finally:
        for module, training in was_training.items():
            module.training = training
    attributions = dict(zip(model.paths, maps, strict=True))
    attributions["fused"] = torch.tensordot(model.path_weights().detach(), maps, dims=1)
    return attributions
