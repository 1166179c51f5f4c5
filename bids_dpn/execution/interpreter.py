"""Settings of the Python interpreter, for the command's own process and for its workers."""

import atexit
import gc


def relax_garbage_collection() -> None:
    """Collect seldom. Our imports make a million lasting objects, and scanning them costs a second at each end."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def exempt_imports_from_collection() -> None:
    """Keep what has been imported out of later collections, such as those that statsmodels forces in each call."""
    gc.freeze()
