"""Which device a fit runs on, and getting series there."""

import multiprocessing
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from bids_dpn.errors import UsageError
from bids_dpn.types import Array

FITS_PER_GPU = 4  # one small fit leaves a GPU waiting for Python
_resident: dict[tuple[object, torch.device], tuple[Array, Tensor | None]] = {}


def resolve_device(choice: str) -> str:
    """Return the torch device that --device means."""
    if choice == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if choice == "cpu":
        return choice
    gpu = torch.device(choice).index or 0
    if gpu >= torch.cuda.device_count():
        raise UsageError(
            f"--device {choice}: PyTorch sees {torch.cuda.device_count()} CUDA devices. "
            "Use --device cpu, or a CUDA build of PyTorch on a GPU node."
        )
    return choice


def fits_in_flight(device: str) -> int | None:
    """Return how many local processes the GPUs can keep busy; None for the CPU."""
    if device == "cpu":
        return None
    n_gpus = torch.cuda.device_count() if device == "cuda" else 1
    return FITS_PER_GPU * n_gpus


def own_device(device: str) -> str:
    """Return this process's device. Workers are numbered, and take the visible GPUs in turn."""
    if resolve_device(device) != "cuda":
        return device
    digits = re.sub(r"\D", "", multiprocessing.current_process().name)
    worker = int(digits) if digits else 0
    return f"cuda:{worker % torch.cuda.device_count()}"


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
