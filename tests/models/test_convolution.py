import pytest
import torch
from torch.nn import functional

from bids_dpn.models.kernels.convolution import DirectKernel, convolve, fixed_kernel


def reference(x, weight, lengths):
    return torch.cat([functional.conv1d(run.T, weight, padding="same").T for run in x.split(list(lengths))])


def with_gradients(function, x, weight, lengths):
    x, weight = x.clone().requires_grad_(), weight.clone().requires_grad_()
    y = function(x, weight, lengths)
    direction = torch.randn(y.shape, generator=torch.Generator().manual_seed(1)).to(y)
    return y, *torch.autograd.grad(y, (x, weight), direction)


@pytest.mark.parametrize(
    "function", [convolve, lambda x, w, lengths: DirectKernel(w).forward(x, lengths)], ids=["tiled", "direct"]
)
@pytest.mark.parametrize("taps", [5, 7])
@pytest.mark.parametrize("lengths", [(1,), (6, 6), (250, 13, 2, 97), (3000, 2500, 40)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 3e-5)])
def test_outputs_and_gradients_equal_conv1d(function, taps, lengths, dtype, tolerance):
    torch.manual_seed(0)
    x, weight = torch.randn(sum(lengths), 31).double(), torch.randn(40, 31, taps).double()
    expected = with_gradients(reference, x, weight, lengths)
    for ours, theirs in zip(with_gradients(function, x.to(dtype), weight.to(dtype), lengths), expected, strict=True):
        assert (ours - theirs).norm() / theirs.norm() < tolerance


@pytest.mark.parametrize("taps", [5, 7])
def test_predictions_and_attribution_round_less_than_training(taps):
    torch.manual_seed(0)
    x, weight, lengths = torch.randn(300, 40), torch.randn(40, 40, taps, requires_grad=True), (200, 100)
    with torch.no_grad():
        expected = reference(x.double(), weight.double(), lengths)
        for ours in (convolve(x, weight, lengths), fixed_kernel(weight).forward(x, lengths)):
            assert (ours - expected).norm() / expected.norm() < 6e-6
