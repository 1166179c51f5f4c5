import os
import signal
import subprocess
import sys
import time

import pytest

from bids_dpn.models.kinds import KINDS, ModelKind
from tests.helpers import QUICK, make_people, make_series, page_in, results_in

pytestmark = pytest.mark.usefixtures("no_figures")
FAST = f"group {QUICK} --skip-attribution"


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_parallel_run_carries_on_to_the_serial_result(stop, code, app, data, out, tmp_path, fits):
    make_series(data)
    flags = "group --width 4 --max-epochs 1 --folds 4 --ig-steps 4"
    command = [sys.executable, "-m", "bids_dpn", data, out, *flags.split(), "--nprocs", "2", "--device", "cpu"]
    with subprocess.Popen(
        command,
        start_new_session=True,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not list(out.glob("work/fits/*.seal")) and process.poll() is None:
            time.sleep(0.01)
        os.killpg(process.pid, stop)
        said = process.communicate(timeout=100)[1]
    assert process.returncode == code and "Traceback" not in said, said
    app(flags)
    assert fits.count("dualpath-conn") < 4
    app(flags, output=tmp_path / "serial")
    for table in ("predictions.tsv", "regions.tsv"):
        assert results_in(out).path(table).read_text() == results_in(tmp_path / "serial").path(table).read_text()


def test_tracking_offline_logs_scores_and_no_participant(data, out, tmp_path):
    pytest.importorskip("wandb", reason="the tracking extra is not installed")
    make_series(data)
    private = {f"WANDB_{name}_DIR": str(tmp_path / "wandb") for name in ("CONFIG", "CACHE", "DATA")}
    environment = os.environ | private | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    subprocess.run(
        [sys.executable, "-m", "bids_dpn", data, out, *FAST.split(), "--nprocs", "1", "--wandb-project", "p"],
        env=environment,
        check=True,
        timeout=200,
    )
    logged = next(out.glob("work/wandb/offline-run-*/*.wandb")).read_bytes()
    assert b"tangent/auc" in logged and b"sub-01" not in logged and str(data).encode() not in logged


def test_a_control_that_cannot_run_is_refused_if_named_and_otherwise_skipped(app, data, out):
    make_series(data, make_people(24).drop(columns="site"))
    assert "needs two sites" in app(FAST, "--controls combat", code=64)
    app(FAST, "--controls")
    assert set(results_in(out).summary()["SkippedControls"]) == {"combat", "site", "maps"}


def test_a_network_added_by_one_entry_runs_through_the_command_with_its_methods_text(app, data, out, monkeypatch):
    make_series(data)
    flags = f"group {QUICK} --model power"
    assert "power is not a model" in app(flags, code=64)
    kind = ModelKind(
        role="network",
        builder="bids_dpn.models.dualpath:build_global_path",
        methods="a new network of {width} channels that sees {crop} volumes",
        constant_names={"crop": "bids_dpn.models.crops:CROP"},
    )
    monkeypatch.setitem(KINDS, "power", kind)
    app(flags)
    results = results_in(out)
    assert len(results.read("predictions").query("model == 'power'")) == 24 and len(results.read("regions"))
    sentence = "was a new network of 4 channels that sees 40 volumes"
    assert sentence in (results.folder / "CITATION.md").read_text() and sentence in page_in(out)
