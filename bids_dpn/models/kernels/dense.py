"""Dense matrix operations by PyTorch's fastest CPU kernels."""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

FEWEST_PRODUCTS = 2_500_000  # in a smaller matrix product, calling oneDNN costs more than it saves
CPU_INFO = Path("/proc/cpuinfo")


@cache
def onednn_is_faster() -> bool:
    """Tell whether to multiply by oneDNN. ``torch.mm`` is faster, except that it leaves AMD's AVX-512 unused."""
    on_amd = CPU_INFO.exists() and "AuthenticAMD" in CPU_INFO.read_text()
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return on_amd and has_avx512 and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def transposed(x: Tensor) -> Tensor:
    """Return x.T.contiguous(), three times faster.

    Shuffling a pixel's channels between len(x) groups is that transposition, and has a vectorised kernel.
    """
    pixel = x.view(1, 1, 1, -1).permute(0, 3, 1, 2)
    return functional.channel_shuffle(pixel, len(x)).view(x.shape[::-1])


def _by_onednn(left: Tensor, right: Tensor) -> Tensor:
    """Return left @ right, as a oneDNN linear layer with no bias and no activation."""
    if left.T.is_contiguous():
        left = transposed(left.T)  # the same matrix, stored by rows
    return torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")


def matmul(left: Tensor, right: Tensor, total: Tensor | None = None) -> Tensor:
    """Multiply two matrices, or two stacks of them. The products of stacks are added to `total` in place, if given."""
    n_products = left.shape[-2] * left.shape[-1] * right.shape[-1]
    use_onednn = onednn_is_faster() and n_products >= FEWEST_PRODUCTS and left.is_cpu and left.dtype == torch.float32
    needs_gradient = torch.is_grad_enabled() and (left.requires_grad or right.requires_grad)  # oneDNN gives none
    if needs_gradient or not use_onednn:
        return left @ right if total is None else total.baddbmm_(left, right)
    if left.ndim == 2:
        return _by_onednn(left, right)
    results = left.new_empty(*left.shape[:2], right.shape[2]) if total is None else total
    for result, left_matrix, right_matrix in zip(results, left, right, strict=True):
        if total is None:
            result.copy_(_by_onednn(left_matrix, right_matrix))
        else:
            result.add_(_by_onednn(left_matrix, right_matrix))
    return results
