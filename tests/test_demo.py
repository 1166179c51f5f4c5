"""The demo, run from a built wheel outside the checkout, with an empty data folder."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from bids_dpn.cli import demo
from bids_dpn.demo.__main__ import main as simulate
from tests.helpers import ROOT, results_in, score, write


def test_the_wheels_demo_recovers_its_planted_regions_and_is_valid_bids(tmp_path):
    source = shutil.copytree(ROOT / "bids_dpn", tmp_path / "source" / "bids_dpn").parent
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "BIDS_DPN_DATA": str(tmp_path / "empty")}
    script = "import bids_dpn.cli as c; print(c.__file__); c.demo()"
    done = subprocess.run(
        [sys.executable, "-c", script, "demo"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        timeout=800,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.splitlines()[-1] == "Writing the report."  # and no library has the last word
    module, report = map(Path, done.stdout.splitlines())
    assert module.is_relative_to(tmp_path / "site") and report.is_file() and not (tmp_path / "empty").exists()

    results, planted = (
        results_in(report.parent),
        re.findall(r"Demo_\w+", (tmp_path / "demo/fmriprep/README").read_text()),
    )
    top = results.read("regions").query("path == 'fused' and group == 'patient' and rank <= 7")["name"]
    assert score(results, "dualpath-conn") > 0.85 and len(planted) == 6 and set(planted) <= set(top)
    (event,) = results.read("events").query("significant").itertuples()
    assert event.higher_in == "patient" and event.stimulus == "planted" and 90 < event.onset < 110

    validator = [Path(sys.executable).with_name("bids-validator-deno"), report.parent, "--format", "json"]
    checked = subprocess.run(validator, capture_output=True, text=True, timeout=200)
    assert [issue for issue in json.loads(checked.stdout)["issues"]["issues"] if issue["severity"] == "error"] == []


def test_the_demo_leaves_other_data_alone(tmp_path):
    write(tmp_path / "fmriprep/participants.tsv", "mine")
    assert demo.run([str(tmp_path)]) == 64 and (tmp_path / "fmriprep/participants.tsv").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [("--help", 0, "Simulate"), ("", 64, "FOLDER"), ("new many", 64, "many"), ("mine", 64, "left alone")],
)
def test_the_simulator_writes_nothing_unless_it_is_given_a_free_folder(
    arguments, code, said, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    notes = write(tmp_path / "mine/notes.txt", "mine")
    assert simulate.run(arguments.split()) == code
    assert said in "".join(capsys.readouterr())
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [notes]
