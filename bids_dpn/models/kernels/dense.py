"""Dense matrix operations by PyTorch's fastest CPU kernels, without autograd."""

import ctypes
import platform
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

FEWEST_PRODUCTS = 2_500_000  # in a smaller matrix product, calling oneDNN costs more than it saves
_ONEDNN = hasattr(torch.ops.mkldnn, "_linear_pointwise")


@cache
def retain_freed_memory() -> None:
    """Have glibc keep up to 1 GB of freed memory. Faulting it in again would take a quarter of every training step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 1 << 27)


def transposed(x: Tensor) -> Tensor:
    """Return x.T.contiguous(). Only ``channel_shuffle`` has a vectorised kernel for it, three times faster."""
    pixel = x.view(1, 1, 1, -1).permute(0, 3, 1, 2)
    return functional.channel_shuffle(pixel, len(x)).view(x.shape[::-1])


def _by_onednn(left: Tensor, right: Tensor) -> Tensor:
    rows = transposed(left.T) if left.T.is_contiguous() else left
    return torch.ops.mkldnn._linear_pointwise(rows, right.T, None, "none", [], "")


def matmul(left: Tensor, right: Tensor, total: Tensor | None = None) -> Tensor:
    """Multiply two matrices, or two stacks of them, whose products can be added to a `total` in place.

    oneDNN is twice as fast as ``torch.mm`` on AMD processors.
    """
    large = left.shape[-2] * left.shape[-1] * right.shape[-1] >= FEWEST_PRODUCTS
    if not (large and left.is_cpu and left.dtype == torch.float32 and _ONEDNN):
        return left @ right if total is None else total.baddbmm_(left, right)
    if left.ndim == 2:
        return _by_onednn(left, right)
    results = left.new_empty(*left.shape[:2], right.shape[2]) if total is None else total
    for result, pair in zip(results, zip(left, right, strict=True), strict=True):
        (result.copy_ if total is None else result.add_)(_by_onednn(*pair))
    return results
