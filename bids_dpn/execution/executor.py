"""The one executor: independent tasks, one to a core, with progress."""

import itertools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bids_dpn.errors import OutOfResourcesError, require_extra
from bids_dpn.execution.interpreter import relax_garbage_collection
from bids_dpn.execution.progress import progress
from bids_dpn.options.groups import Running

if TYPE_CHECKING:
    from bids_dpn.execution.cluster import Cluster


PARENT_CHECK_SECONDS = 0.5

IdleWork = Sequence[Callable[[], None]]  # work that is due later, and is done then if it is not done now


def _end_with(parent: int) -> None:
    """End this process once its parent has. A killed parent cannot stop its workers, which would go on writing."""
    while os.getppid() == parent:
        time.sleep(PARENT_CHECK_SECONDS)
    os._exit(1)


def _start_worker(parent: int) -> None:
    """Prepare a worker. loky would take the memory that PyTorch uses for a leak, and restart it."""
    from joblib.externals.loky import process_executor

    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    relax_garbage_collection()
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _numbered[Result](index: int | None, call: Callable[[], Result]) -> tuple[int | None, Result]:
    return index, call()


@dataclass(frozen=True)
class Executor:
    """Maps a function over tasks in `nprocs` local processes, or on a `cluster`.

    Each task has one thread, so results do not depend on where it runs.
    """

    nprocs: int | None = None
    cluster: Cluster | None = None

    @property
    def workers(self) -> int:
        """The number of processes; by default the cores that the affinity mask and the container allow."""
        from joblib import cpu_count

        return int(self.nprocs or cpu_count())

    def _finished[Task](
        self, function: Callable[[Task], Any], tasks: Sequence[Task], idle_work: IdleWork
    ) -> Iterator[tuple[int, Any]]:
        if self.cluster:
            yield from self.cluster.finished(function, tasks)
            return
        if len(tasks) == 1 or self.workers == 1:
            yield from enumerate(map(function, tasks))
            return
        from joblib import Parallel, delayed, parallel_config
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        left = set(range(len(tasks)))

        def calls() -> Iterator[tuple[int | None, Callable[[], Any]]]:
            for index, task in enumerate(tasks):
                yield index, partial(function, task)
            for call in idle_work:
                if not left:
                    return
                yield None, call

        with parallel_config("loky", inner_max_num_threads=1, initializer=_start_worker, initargs=(os.getpid(),)):
            batch = 1 if idle_work else "auto"
            pool = Parallel(self.workers, return_as="generator_unordered", max_nbytes=None, batch_size=batch)
            try:
                for index, result in pool(itertools.starmap(delayed(_numbered), calls())):
                    if index is not None:
                        left.remove(index)
                        yield index, result
            except TerminatedWorkerError:
                raise OutOfResourcesError(
                    "A worker was killed, probably for lack of memory. Run again with a lower --nprocs; "
                    "finished work is kept."
                ) from None

    def map[Task, Result](
        self,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        title: str,
        idle_work: IdleWork = (),
        costs: Sequence[float] = (),
    ) -> list[Result]:
        """Return each task's result, in order. Local cores that would wait for the last tasks do `idle_work`.

        `costs`, above zero, are the tasks' relative times, if they differ.
        """
        results: dict[int, Result] = {}
        if tasks:
            with progress(title, costs or [1.0] * len(tasks), self.workers) as report:
                for index, result in self._finished(function, tasks, idle_work):
                    results[index] = result
                    report(len(results))
        return [results[index] for index in range(len(tasks))]


@dataclass(frozen=True)
class Workspace:
    """What long work needs: an executor to run on, a folder that keeps finished work, and PyTorch's device."""

    executor: Executor
    folder: Path
    device: str = "cpu"

    def on_this_machine(self) -> Workspace:
        """Return the workspace for work that is not sent out. A cluster's jobs and devices say nothing of ours."""
        return Workspace(Executor(), self.folder) if self.executor.cluster else self


@contextmanager
def executor_for(options: Running, work: Path, most: int | None = None) -> Iterator[Executor]:
    """Yield the executor that the options ask for, with at most `most` local processes unless they say otherwise."""
    if not options.cluster:
        if most and not options.nprocs:
            yield Executor(min(most, Executor().workers))
        else:
            yield Executor(options.nprocs)
        return
    require_extra("--cluster", "cluster", "distributed", "dask_jobqueue", "cryptography")
    from bids_dpn.execution.cluster import connected

    with connected(options, work) as cluster:
        yield Executor(options.nprocs, cluster)
