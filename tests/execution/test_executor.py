import os
import signal
import time

import pytest

from bids_dpn.errors import AppError
from bids_dpn.execution.executor import Executor


def test_an_idle_core_takes_spare_work_and_the_results_keep_their_order(tmp_path):
    def wait(path):
        for _ in range(1200):
            if path.exists():
                return path.name
            time.sleep(0.05)

    tasks, spare = [tmp_path / "made", tmp_path], [(tmp_path / "made").touch]
    assert Executor(2).map(wait, tasks, "Waiting", spare) == ["made", tmp_path.name]


def test_a_killed_worker_is_a_message():
    with pytest.raises(AppError, match="A worker was killed"):
        Executor(2).map(lambda _: os.kill(os.getpid(), signal.SIGKILL), [1, 2], "Dying")
