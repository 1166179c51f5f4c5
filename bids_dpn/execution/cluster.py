"""Running tasks on Dask. Workers share our file system, so series are mapped from the work folder and never sent."""

import itertools
import logging
import math
import operator
import os
import re
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import dask
import dask_jobqueue
from dask.utils import parse_bytes
from distributed import Client, KilledWorker, as_completed
from distributed.core import Status
from distributed.deploy.spec import ProcessInterface
from threadpoolctl import threadpool_limits
from tornado.ioloop import PeriodicCallback

from bids_dpn.errors import AppError, OutOfResourcesError, UsageError, listing
from bids_dpn.execution.tls import separate_errors
from bids_dpn.execution.workers import claim_number
from bids_dpn.io.dataset import data_folder, templateflow_home
from bids_dpn.options.groups import Running
from bids_dpn.version import __version__

log = logging.getLogger(__name__)

QUEUES: dict[str, Any] = {
    "slurm": dask_jobqueue.SLURMCluster,
    "pbs": dask_jobqueue.PBSCluster,
    "sge": dask_jobqueue.SGECluster,
}
JOBS = 8
JOB = {"name": "bids_dpn", "cores": 1, "memory": "8GB", "walltime": "04:00:00"}
LISTS = ("job_extra_directives", "job_script_prologue", "job_directives_skip", "worker_extra_args")
NO_DASHBOARD = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
PATIENCE = 60  # seconds between reminders that no job has started
TOP_UP_EVERY = 10  # seconds
SETTINGS: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.scheduler.worker-ttl": None,  # a worker that is deep in one call is not dead
    "distributed.admin.tick.limit": "1h",
}
_ALONE = threading.Lock()


def _on_worker(function: Callable[[Any], Any], task: Any, origin: tuple[Path, str, dict[str, str]]) -> Any:
    """Run one task. A worker's threads would share torch's random generator, so they take turns."""
    token, version, folders = origin
    if not token.exists() or version != __version__:
        return UsageError(
            f"A Dask worker cannot see {token.parent}, or lacks bids_dpn {version}. "
            "Give every worker this installation and these folders."
        )
    os.environ.update(folders)
    try:
        with _ALONE, threadpool_limits(1):
            claim_number(token)
            return function(task)
    except AppError as error:  # returned, since Dask would log a traceback
        return error


@dataclass(frozen=True)
class Cluster:
    """A connection, and a folder by which workers show that they share our files, and in which they take numbers."""

    client: Any
    token: Path
    jobs: int
    refusals: list[str]

    def _await_a_worker(self) -> None:
        for second in itertools.count(1):
            if self.client.nthreads():
                return
            if len(self.refusals) >= self.jobs:
                raise UsageError(
                    f"The queue refused every job ({self.refusals[0]}). Check --cluster and --cluster-options."
                )
            if not second % PATIENCE:
                log.info("No worker has started yet. Is the queue full, or do the jobs' logs show a fault?")
            time.sleep(1)

    def finished(self, function: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Yield each task's position and result as it ends. Dask gives a lost worker's task to another."""
        self._await_a_worker()
        folders = {"BIDS_DPN_DATA": data_folder(), "TEMPLATEFLOW_HOME": templateflow_home()}
        origin = self.token, __version__, {variable: str(path.resolve()) for variable, path in folders.items()}
        jobs = [partial(_on_worker, function, task, origin) for task in tasks]
        futures = {future: index for index, future in enumerate(self.client.map(operator.call, jobs, pure=False))}
        try:
            for future, result in as_completed(futures, with_results=True):
                if isinstance(result, AppError):
                    raise result
                yield futures.pop(future), result
        except KilledWorker:
            raise OutOfResourcesError(
                "One task killed several workers, probably for lack of memory or time. "
                "Raise memory= or walltime= in --cluster-options; finished work is kept."
            ) from None
        finally:
            self.client.cancel(list(futures))


def _given(settings: dict[str, Any], queue: str, key: str) -> Any:
    """Return the user's value of an argument, from --cluster-options or else from Dask's configuration files."""
    return settings.get(key) or dask.config.get(f"jobqueue.{queue}.{key.replace('_', '-')}", None)


def _sge_requests(settings: dict[str, Any]) -> dict[str, Any]:
    """Ask SGE for memory and cores, unless the user has. dask-jobqueue tells only the worker of them.

    mem_free exists at every site, and counts for each core. h_vmem would limit addresses, of which CUDA takes many.
    """
    cores, resources = int(settings["cores"]), _given(settings, "sge", "resource_spec") or ""
    directives = list(_given(settings, "sge", "job_extra_directives") or [])
    if not re.search(r"(mem\w*|_rss|_data|\bvf|\bmf|virtual_free)=", " ".join([resources, *directives])):
        mebibytes = math.ceil(parse_bytes(settings["memory"]) / cores / 2**20)
        resources = ",".join(filter(None, [resources, f"mem_free={mebibytes}M"]))
    if cores > 1 and "-pe" not in " ".join(directives).split():
        directives.append(f"-pe smp {cores}")
    return {"resource_spec": resources or None, "job_extra_directives": directives}


def job_settings(options: Running, folder: Path) -> dict[str, Any]:
    """Return dask-jobqueue's arguments: TLS with a fresh key, and no web page that others could reach."""
    settings: dict[str, Any] = dict(JOB)
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    for item in options.cluster_options:
        key, _, value = item.partition("=")
        key = key.replace("-", "_")
        if key == "host":
            scheduler[key] = value
        elif key in LISTS:
            settings.setdefault(key, []).append(value)
        elif key in ("cores", "job_cpu") and value.isdigit():
            settings[key] = int(value)
        else:
            settings[key] = value
    if options.cluster == "sge":
        settings |= _sge_requests(settings)
    extra_args = _given(settings, str(options.cluster), "worker_extra_args") or []
    fixed = {
        "processes": settings["cores"],
        "security": True,
        "shared_temp_directory": str(folder),
        "scheduler_options": scheduler,
    }
    if overruled := sorted(settings.keys() & fixed.keys()):
        log.warning("bids_dpn sets these itself, so they have no effect in --cluster-options: %s.", listing(overruled))
    return {"log_directory": str(folder)} | settings | fixed | {"worker_extra_args": [*NO_DASHBOARD, *extra_args]}


def _submit(options: Running, folder: Path, stack: ExitStack, refusals: list[str]) -> Any:
    """Start a scheduler and its jobs. A job that ends early is replaced, and all are cancelled with `stack`."""
    queue, jobs = QUEUES[str(options.cluster)], options.nprocs or JOBS

    async def start(job: Any) -> None:
        """Note a refusal, which Dask would only log before waiting for ever."""
        try:
            await queue.job_cls.start(job)
        except (OSError, RuntimeError, ValueError) as error:
            refusals.append(" ".join(str(error).split())[-300:])
            await ProcessInterface.start(job)

    def top_up() -> None:
        if cluster.status == Status.running:
            cluster.scale(jobs=jobs)

    job_class = type("Job", (queue.job_cls,), {"start": start})
    settings = job_settings(options, folder)
    cluster = stack.enter_context(queue(job_cls=job_class, **settings))
    cluster.periodic_callbacks["top up"] = PeriodicCallback(top_up, 1000 * TOP_UP_EVERY)
    cluster.loop.add_callback(cluster.periodic_callbacks["top up"].start)
    log.info("Submitting %d %s jobs. Their logs go to %s.", jobs, options.cluster, settings["log_directory"])
    top_up()
    return cluster


@contextmanager
def connected(options: Running, work: Path) -> Iterator[Cluster]:
    """Yield the cluster that --cluster names, and leave no job behind."""
    token = work / "cluster" / uuid.uuid4().hex
    refusals: list[str] = []
    with ExitStack() as stack:
        token.mkdir(parents=True)
        stack.callback(shutil.rmtree, token, ignore_errors=True)
        stack.enter_context(dask.config.set(SETTINGS))
        stack.enter_context(separate_errors())
        if not options.verbose:
            for name in ("distributed", "tornado", "asyncio"):
                logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            client = stack.enter_context(
                Client(
                    _submit(options, token.parent, stack, refusals) if options.cluster in QUEUES else options.cluster
                )
            )
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            cause = " ".join(str(error.__cause__ or error).split())[-400:]
            raise UsageError(
                f"--cluster {options.cluster} cannot be used ({cause}). Check it, and --cluster-options."
            ) from None
        yield Cluster(client, token, options.nprocs or JOBS, refusals)
