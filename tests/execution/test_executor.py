import os
import signal
import time

import pytest

from bids_dpn.errors import AppError
from bids_dpn.execution import progress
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


def test_a_long_step_says_how_long_it_will_still_take(monkeypatch, caplog):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with caplog.at_level("INFO"), progress.progress("Fitting", [6, 6, 6, 1, 1], workers=2) as report:
        now[0] = 60.0
        report(1)
    assert caplog.messages[-1] == "Fitting: 1 of 5 after 0:01:00, about 0:01:00 left"
