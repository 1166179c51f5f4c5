import os
import pickle
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bids_dpn.execution.workers import worker_number
from bids_dpn.options.config import Config
from tests.helpers import QUICK, make_cohort, make_study, results_in, snapshot

distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
import dask  # noqa: E402

from bids_dpn.execution.cluster import (  # noqa: E402
    QUEUES,
    connected,
    job_settings,
)
from bids_dpn.execution.executor import Executor  # noqa: E402


@pytest.fixture(scope="module")
def address():
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=3, host="127.0.0.1", dashboard_address="127.0.0.1:0", memory_limit=0
    ) as cluster:
        yield cluster.scheduler_address


@pytest.mark.usefixtures("no_figures")
def test_a_scheduler_with_threads_gives_the_local_result(address, app, data, out, tmp_path):
    atlas = make_study(data)
    app(f"group {QUICK} --atlas", atlas, output=tmp_path / "local")
    app(f"group {QUICK} --cluster {address} --atlas", atlas)
    for path in results_in(tmp_path / "local").folder.glob("*.tsv"):
        assert path.read_text() == (results_in(out).folder / path.name).read_text()
    assert len(results_in(out).read("regions"))


def test_a_killed_worker_loses_only_its_task(address, tmp_path):
    def once(number):
        with (tmp_path / str(number)).open("a") as file:
            first = file.tell() == 0 and file.write("x")
        if number == 2 and first:
            os.kill(os.getpid(), signal.SIGKILL)
        return number * 2

    with connected(Config(cluster=address), tmp_path) as cluster:
        assert Executor(None, cluster).map(once, range(5), "") == [0, 2, 4, 6, 8]


def test_series_travel_by_name(tmp_path):
    cohort = make_cohort(volumes=5000)
    mapped = {}
    for name in ("series", "volumes"):
        np.save(tmp_path / f"{name}.npy", getattr(cohort, name))
        mapped[name] = np.load(tmp_path / f"{name}.npy", mmap_mode="r")
    sent = pickle.dumps(replace(cohort, **mapped).subset([3, 4]))
    assert len(sent) < 10_000
    np.testing.assert_array_equal(pickle.loads(sent).run(1), cohort.run(4))


@pytest.mark.parametrize(
    ("name", "directive"), [("slurm", "#SBATCH -p short"), ("pbs", "#PBS -q short"), ("sge", "#$ -q short")]
)
def test_jobs_use_tls_and_the_users_settings(name, directive, tmp_path):
    config = Config(cluster_options=["queue=short", "host=127.0.0.1", "job-script-prologue=module load a"])
    with QUEUES[name](**job_settings(config, tmp_path)) as cluster:
        script = cluster.job_script()
        assert all(words in script for words in (directive, "module load a", "tls://127.0.0.1", "--tls-key"))
        assert list(tmp_path.iterdir()) and all(path.stat().st_mode & 0o077 == 0 for path in tmp_path.iterdir())


def job_script(queue, folder, *options):
    settings = job_settings(Config(cluster=queue, cluster_options=list(options)), folder)
    for key in ("security", "shared_temp_directory", "scheduler_options"):
        del settings[key]
    return QUEUES[queue].job_cls("tcp://127.0.0.1:1", **settings).job_script()


@pytest.mark.parametrize(
    ("options", "requests"),
    [
        ([], ["-l mem_free=7630M"]),
        (["cores=4", "memory=8GiB", "resource_spec=gpu=1"], ["-l gpu=1,mem_free=2048M", "-pe smp 4"]),
        (["cores=2", "resource_spec=h_vmem=9G", "job_extra_directives=-pe omp 2"], ["-l h_vmem=9G", "-pe omp 2"]),
    ],
)
def test_sge_jobs_ask_for_memory_and_cores(options, requests, tmp_path):
    lines = job_script("sge", tmp_path, *options).splitlines()
    assert [line[3:] for line in lines if line.startswith(("#$ -l", "#$ -pe")) and "h_rt" not in line] == requests


def test_the_users_worker_arguments_are_kept(tmp_path):
    script = job_script("slurm", tmp_path, "worker_extra_args=--lifetime 55m", "worker-extra-args=--resources GPU=1")
    assert "--lifetime 55m --resources GPU=1" in script and "--no-dashboard" in script
    with dask.config.set({"jobqueue.slurm.worker-extra-args": ["--lifetime", "1h"]}):
        assert "--lifetime 1h" in job_script("slurm", tmp_path)


def test_the_workers_of_a_machine_have_different_numbers(tmp_path):
    def number(_):
        (tmp_path / f"{os.getpid()}.pid").touch()
        while len(list(tmp_path.glob("*.pid"))) < 2:  # so that neither worker takes every task
            time.sleep(0.01)
        return os.getpid(), worker_number()

    local = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with local, connected(Config(cluster=local.scheduler_address), tmp_path) as cluster:
        numbers = set(Executor(None, cluster).map(number, range(6), ""))
    assert sorted(number for _, number in numbers) == [0, 1] and not list((tmp_path / "cluster").iterdir())


def test_a_queue_that_refuses_is_an_error(app, data, tmp_path, monkeypatch):
    (sbatch := tmp_path / "sbatch").write_text("#!/bin/sh\necho 'invalid partition' >&2; exit 1")
    sbatch.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert "invalid partition" in app(
        "participant --cluster slurm --cluster-options host=127.0.0.1 --atlas", make_study(data), code=64
    )


def test_a_local_run_opens_no_port(data, out):
    guard = (
        "import sys; sys.addaudithook(lambda event, _: event in ('socket.bind', 'socket.connect') and print('SOCKET'))"
    )
    command = [
        sys.executable,
        "-c",
        f"{guard}; import bids_dpn.cli as c; c.main()",
        data,
        out,
        "participant",
        "--nprocs",
        "2",
    ]
    done = subprocess.run([*command, "--atlas", make_study(data)], capture_output=True, text=True, check=True)
    assert "8 of 8 runs" in done.stderr and "SOCKET" not in done.stdout


def test_array_jobs_share_one_output_folder(app, data, out, tmp_path):
    atlas = make_study(data, 4)
    jobs = [
        subprocess.Popen(
            [
                sys.executable,
                "-m",
                "bids_dpn",
                data,
                out,
                "participant",
                "--atlas",
                atlas,
                "--participant-label",
                f"0{n}",
            ]
        )
        for n in range(1, 5)
    ]
    assert [job.wait(200) for job in jobs] == [0] * 4
    app("participant --atlas", atlas, output=tmp_path / "serial")
    assert {Path(path).relative_to(out): content for path, content in snapshot(out).items()} == {
        path.relative_to(tmp_path / "serial"): content for path, content in snapshot(tmp_path / "serial").items()
    }
