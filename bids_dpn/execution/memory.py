"""When glibc's allocator gives freed memory back to the system. Other allocators are left as they are."""

import ctypes
import platform
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # parameters of mallopt


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@cache
def retain_freed_memory() -> None:
    """Keep up to 1 GB of freed memory. Faulting it in again would take a quarter of every training step."""
    if glibc := _glibc():
        glibc.mallopt(M_TRIM_THRESHOLD, 2**30)
        glibc.mallopt(M_MMAP_THRESHOLD, 2**27)


def return_freed_memory() -> None:
    """Give back what many small arrays have left. It lies in gaps, which no large array could use."""
    if glibc := _glibc():
        glibc.malloc_trim(0)
