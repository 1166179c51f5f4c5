"""Which device a fit runs on, and getting series there."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from bids_dpn.errors import UsageError, listing
from bids_dpn.execution.workers import worker_number
from bids_dpn.types import Array

log = logging.getLogger(__name__)

FITS_PER_GPU = 4  # one small fit leaves a GPU waiting for Python
_resident: dict[tuple[object, torch.device], tuple[Array, Tensor | None]] = {}


def _runs_on(architecture: str, capability: tuple[int, int]) -> bool:
    """Tell whether code built as, say, sm_86 or compute_90 runs on a card of this compute capability.

    Machine code (sm) needs its own major version. PTX (compute) is compiled for any later card. The suffix a ties
    either to one capability, and f to one major version.
    """
    kind, _, version = architecture.partition("_")
    built_for = divmod(int(version.rstrip("af")), 10)
    if version.endswith("a"):
        return capability == built_for
    is_portable = kind == "compute" and not version.endswith("f")
    return capability >= built_for and (is_portable or capability[0] == built_for[0])


def usable_gpus() -> list[int]:
    """List the visible GPUs for which this PyTorch has kernels. Of the others it only warns, and then fails."""
    visible = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    if not visible or not torch.version.cuda:  # a ROCm build names its architectures differently
        return list(visible)
    built = torch.cuda.get_arch_list()
    return [gpu for gpu in visible if any(_runs_on(code, torch.cuda.get_device_capability(gpu)) for code in built)]


def _no_kernels(gpu: int) -> str:
    major, minor = torch.cuda.get_device_capability(gpu)
    return (
        f"PyTorch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(gpu)} (sm_{major}{minor}); it "
        f"was built for {listing(torch.cuda.get_arch_list())}."
    )


def resolve_device(choice: str) -> str:
    """Return the torch device that --device means."""
    if choice == "cpu":
        return choice
    usable = usable_gpus()
    if choice == "auto":
        if not usable and torch.cuda.is_available():
            log.warning("%s The CPU is used. To use the card, install a build for it.", _no_kernels(0))
        return "cuda" if usable else "cpu"
    gpu = torch.device(choice).index or 0
    if gpu >= torch.cuda.device_count() or not torch.cuda.is_available():
        raise UsageError(
            f"--device {choice}: PyTorch sees {torch.cuda.device_count()} CUDA devices. "
            "Use --device cpu, or a CUDA build of PyTorch on a GPU node."
        )
    if not usable or (choice != "cuda" and gpu not in usable):
        raise UsageError(f"--device {choice}: {_no_kernels(gpu)} Use --device cpu, or install a build for that card.")
    return choice


def fits_in_flight(device: str) -> int | None:
    """Return how many local processes the GPUs can keep busy; None for the CPU."""
    if device == "cpu":
        return None
    n_gpus = len(usable_gpus()) if device == "cuda" else 1
    return FITS_PER_GPU * n_gpus


def own_device(device: str) -> str:
    """Return this process's device. A machine's workers are numbered, and take its GPUs in turn."""
    if (device := resolve_device(device)) != "cuda":
        return device
    usable = usable_gpus()
    return f"cuda:{usable[worker_number() % len(usable)]}"


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Let PyTorch use this many threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _on_gpu(series: Array, device: torch.device) -> Tensor | None:
    """Return a copy of the series that stays on the GPU from fit to fit; None if it would crowd out other fits.

    Only the latest cohort stays. Its array is held too, so that no other array can take its `id`.
    """
    key = (getattr(series, "filename", None) or id(series), device)
    if key not in _resident:
        _resident.clear()
        free_bytes, _ = torch.cuda.mem_get_info(device)
        has_room = series.nbytes < free_bytes / (2 * FITS_PER_GPU)
        copy = torch.tensor(series, device=device) if has_room else None
        _resident[key] = (series, copy)
    return _resident[key][1]


def gather(series: Array, starts: Array, lengths: Array, like: Tensor) -> Tensor:
    """Pack stretches of `series`, (volumes, regions), end to end, with the device and type of `like`."""
    packed_starts = np.cumsum(lengths) - lengths
    rows = np.arange(lengths.sum()) + np.repeat(starts - packed_starts, lengths)
    resident = _on_gpu(series, like.device) if like.is_cuda else None
    if resident is not None:
        return resident[torch.from_numpy(rows).to(like.device)].to(like)
    return torch.from_numpy(np.asarray(series).take(rows, axis=0)).to(like)
