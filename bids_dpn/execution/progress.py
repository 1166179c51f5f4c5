"""Saying how far a long step has come."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger(__name__)

QUIET_SECONDS = 10


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number done. A terminal gets a bar; a log file gets a line now and then."""
    if sys.stderr.isatty():
        from rich import console
        from rich import progress as bars

        columns = [
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
        ]
        with bars.Progress(*columns, console=console.Console(stderr=True)) as bar:
            task = bar.add_task(title, total=total)
            yield lambda done: bar.update(task, completed=done)
        return
    start = last = time.monotonic()
    log.info("%s: %d to do", title, total)

    def report(done: int) -> None:
        nonlocal last
        if time.monotonic() - last > QUIET_SECONDS or (done == total and last > start):
            last = time.monotonic()
            log.info("%s: %d of %d after %s", title, done, total, timedelta(seconds=round(last - start)))

    yield report
