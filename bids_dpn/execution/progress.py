"""Saying how far a long step has come, and how long it will still take."""

import heapq
import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger(__name__)

QUIET_SECONDS = 10


def finishing_times(costs: Sequence[float], workers: int) -> list[float]:
    """Return when the first, the second and each further task ends, if the workers take them in order."""
    free_at, ends = [0.0] * workers, []
    for cost in costs:
        ends.append(free_at[0] + cost)
        heapq.heapreplace(free_at, ends[-1])
    return sorted(ends)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@contextmanager
def progress(title: str, costs: Sequence[float], workers: int = 1) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number of tasks done. `costs` are their expected times, in any unit.

    A terminal gets a bar; a log file gets a line now and then.
    """
    total, ends = len(costs), finishing_times(costs, workers)
    start = last = time.monotonic()

    def time_left(done: int) -> str:
        seconds = (time.monotonic() - start) * (ends[-1] / ends[done - 1] - 1)
        return f", about {_clock(seconds)} left" if done < total else ""

    if sys.stderr.isatty():
        from rich import console
        from rich import progress as bars

        columns = [
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.fields[left]}"),
        ]
        with bars.Progress(*columns, console=console.Console(stderr=True)) as bar:
            task = bar.add_task(title, total=total, left="")
            yield lambda done: bar.update(task, completed=done, left=time_left(done).removeprefix(", "))
        return
    log.info("%s: %d to do", title, total)

    def report(done: int) -> None:
        nonlocal last
        if time.monotonic() - last > QUIET_SECONDS or (done == total and last > start):
            last = time.monotonic()
            log.info("%s: %d of %d after %s%s", title, done, total, _clock(last - start), time_left(done))

    yield report
