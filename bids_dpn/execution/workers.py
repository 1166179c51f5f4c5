"""Numbering the worker processes of one machine, so that they can share out its GPUs."""

import itertools
import multiprocessing
import re
import socket
from contextlib import suppress
from pathlib import Path

_claimed: dict[Path, int] = {}


def claim_number(folder: Path) -> None:
    """Take the first number that no worker of this machine has, by a file in a folder that all of them see.

    Dask gives all its processes one name, and numbers its workers without regard to where they run.
    """
    if folder in _claimed:
        return
    for number in itertools.count():
        with suppress(FileExistsError):
            (folder / f"{socket.gethostname()}.{number}").touch(exist_ok=False)
            _claimed.clear()
            _claimed[folder] = number
            return


def worker_number() -> int:
    """Return the number that this process claimed, or else the one in its name, which local workers have."""
    in_name = re.sub(r"\D", "", multiprocessing.current_process().name)
    return next(iter(_claimed.values()), int(in_name or 0))
