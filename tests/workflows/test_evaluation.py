import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from bids_dpn.evaluation import engine
from bids_dpn.options.groups import CLASSICAL, NETWORKS, REFERENCES
from tests.helpers import QUICK, make_people, make_series, results_in, score, tsv, write, write_series

FAST = f"group {QUICK} --skip-attribution"


@pytest.fixture
def fits(monkeypatch):
    """Record the model of every fit that is performed."""
    done, fit = [], engine.fit
    monkeypatch.setattr(engine, "fit", lambda spec, *rest: done.append(spec.model) or fit(spec, *rest))
    return done


def test_all_baselines_share_the_folds_and_are_compared(app, data, out):
    make_series(data)
    app(FAST, "--baselines all --repeats 2")
    results = results_in(out)
    folds = results.read("predictions").pivot(index=["repeat", "participant_id"], columns="model", values="fold")
    assert set(folds) == {*NETWORKS, *CLASSICAL, *REFERENCES} and (folds.nunique(axis=1) == 1).all()
    assert not folds.loc[1].equals(folds.loc[2])
    row = results.read("comparisons").set_index(["baseline", "metric"]).loc["tangent", "auc"]
    assert row["difference"] == pytest.approx(score(results, "dualpath") - score(results, "tangent")) and row["p"] < 0.5
    assert results.path("desc-stability_figure.svg", "figures").exists()


def test_fits_are_reused_unless_their_input_changes(app, data, fits):
    make_series(data)
    app(FAST)
    fits.clear()
    app(FAST, "--baselines svm --analysis-name more")
    assert fits == ["svm", "svm"]
    path = next(data.rglob("*timeseries.tsv"))
    for change in (
        lambda: write(path, tsv(path)[::-1]),
        lambda: write(data / "participants.tsv", make_people(24, seed=1)),
    ):
        fits.clear()
        change()
        app(FAST)
        assert fits.count("dualpath") == 2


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
        while not list(out.glob("work/fits/*.json")) and process.poll() is None:
            time.sleep(0.01)
        os.killpg(process.pid, stop)
        said = process.communicate(timeout=100)[1]
    assert process.returncode == code and "Traceback" not in said, said
    app(flags)
    assert fits.count("dualpath-conn") < 4
    app(flags, output=tmp_path / "serial")
    for table in ("predictions.tsv", "regions.tsv"):
        assert results_in(out).path(table).read_text() == results_in(tmp_path / "serial").path(table).read_text()


def test_pruning_needs_a_third_of_the_fits_and_leaves_given_settings_alone(app, data, out, fits):
    make_series(data)
    app(FAST, "--baselines none --search-trials 12 --dropout 0.2")
    pruned, trials = len(fits), results_in(out).read("search")
    assert trials.groupby("fold")["chosen"].sum().tolist() == [1, 1] and "dropout" not in trials
    spec = json.loads((results_in(out).folder / "models/fold-1.json").read_text())["Spec"]
    assert (
        spec["learning_rate"] == pytest.approx(trials.query("chosen")["learning_rate"].iloc[0])
        and spec["dropout"] == 0.2
    )
    app(FAST, "--baselines none --search-trials 12 --dropout 0.2 --search-pruning no")
    assert (results_in(out).read("search")["inner_folds"] == 5).all() and pruned <= (2 * 12 * 5 + 2) / 3


@pytest.mark.parametrize(("by_site", "low", "high"), [(False, 0, 0.1), (True, 0.15, 1)])
def test_permutations_find_an_effect_but_not_one_that_is_all_site(by_site, low, high, app, data, out):
    people = make_series(data, 32, effect=4)
    if by_site:  # the signal follows site, and the labels only mostly do
        write(
            data / "participants.tsv",
            people.assign(
                site=people["group"], group=np.where(np.arange(32) < 4, people["group"][::-1], people["group"])
            ),
        )
    app(FAST, "--permutations 19 --covariates none --baselines none --max-epochs 15 --learning-rate 0.02 --width 8")
    assert low < results_in(out).summary()["PermutationP"] <= high and len(results_in(out).read("permutations")) == 20


def test_controls_expose_site_and_motion(app, data, out):
    people, rng = make_people(48), np.random.default_rng(0)
    write(
        data / "participants.tsv", people.assign(mean_fd=rng.uniform(0, 0.1, 48) + 0.1 * (people["group"] == "patient"))
    )
    for row in people.itertuples():
        values = rng.normal(size=(60, 6))
        values[:, 3:] += (row.site == "B") * 2 * rng.normal(size=(60, 1))
        write_series(data, f"{row.participant_id}_task-rest", values)
    app(f"group {QUICK} --controls")
    table = results_in(out).read("controls")
    assert set(table.query("model == 'dualpath'")["control"]) == {
        "original",
        "projection",
        "combat",
        "combat-nosite",
        "leave-one-site-out",
        "maps",
        "motion",
    }
    decoded = table.query("model == 'site-decoder'").set_index("control")["value"]
    assert decoded["original"] > 0.95 and decoded[["projection", "combat"]].max() < 0.7
    motion = table.query("control == 'motion'").set_index("metric")
    assert motion.loc["mean_fd_positive_minus_negative", "p"] < 1e-6 and len(motion.filter(like="dcor2", axis=0)) == 2
    assert score(results_in(out), "confounds") > 0.9


def test_a_control_that_cannot_run_is_refused_if_named_and_otherwise_skipped(app, data, out):
    make_series(data, make_people(24).drop(columns="site"))
    assert "needs two sites" in app(FAST, "--controls combat", code=64)
    app(FAST, "--controls all")
    assert set(results_in(out).summary()["SkippedControls"]) == {"combat", "site", "maps"}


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
