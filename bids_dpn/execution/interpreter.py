"""Settings of the Python interpreter, for the command's own process and for its workers."""

import atexit
import gc
import sys


def _before_exit() -> None:
    """Skip the last collection, unless PyTorch has loaded Triton, which would print each object left as a leak."""
    if "triton" in sys.modules:
        gc.unfreeze()
    else:
        gc.freeze()


def relax_garbage_collection() -> None:
    """Collect seldom. Our imports make a million lasting objects, and scanning them costs a second at each end."""
    gc.set_threshold(100_000)
    atexit.register(_before_exit)


def exempt_imports_from_collection() -> None:
    """Keep what has been imported out of later collections, such as those that statsmodels forces in each call."""
    gc.freeze()
    atexit.register(gc.unfreeze)  # for a program that runs the command itself, and so has no `_before_exit`
