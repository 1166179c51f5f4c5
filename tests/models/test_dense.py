import pytest
import torch

from bids_dpn.models.kernels import dense
from bids_dpn.models.kernels.dense import matmul


@pytest.mark.parametrize("size", [7, 150], ids=["small", "large"])
@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("by_onednn", [False, True])
def test_products_equal_torchs_in_any_layout(monkeypatch, size, turned, by_onednn):
    if by_onednn and not torch.backends.mkldnn.is_available():
        pytest.skip("this PyTorch has no oneDNN")
    monkeypatch.setattr(dense, "onednn_is_faster", lambda: by_onednn)
    torch.manual_seed(0)
    left, right = torch.randn(3, size, size + 1), torch.randn(3, size + 1, size + 2)
    if turned:
        left, right = left.mT.contiguous().mT, right.mT.contiguous().mT
    expected = (left.double() @ right.double()).float()
    torch.testing.assert_close(matmul(left[0], right[0]), expected[0], atol=1e-4, rtol=0)
    torch.testing.assert_close(matmul(left, right), expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(matmul(left, right, torch.ones_like(expected)), expected + 1, atol=1e-4, rtol=0)
