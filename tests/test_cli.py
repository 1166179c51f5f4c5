import re
import subprocess
import sys

import pytest

from bids_dpn import cli
from bids_dpn.options.config import Config, resolve
from bids_dpn.options.groups import flag
from tests.helpers import ROOT, write


def test_help_lists_every_option_and_loads_no_heavy_library():
    script = (
        "import sys, bids_dpn.cli as c; c.main.run(['--help']); "
        "print(sorted({'torch', 'numpy', 'pandas'} & set(sys.modules)))"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert shown.endswith("[]\n") and all(flag(name) in shown for name in Config.model_fields)


def test_every_option_is_used():
    source = "".join(path.read_text() for path in ROOT.glob("bids_dpn/**/*.py"))
    assert not [name for name in Config.model_fields if not re.search(rf'\.{name}\b|"{name}"', source)]


@pytest.mark.parametrize(
    "words",
    [
        "a b group --participant-label 01 02 --folds 3",
        "a b group --participant_label=01 02 --folds=3",
        "--folds 3 --participant-label 01 02 a b group",
    ],
)
def test_lists_take_several_values_and_either_spelling(words):
    found = cli.main.make_context("bids_dpn", words.split()).params
    assert (found["participant_label"], found["folds"], found["level"]) == (("01", "02"), "3", "group")


def test_flags_beat_the_file_which_beats_the_preset(tmp_path):
    path = write(tmp_path / "c.toml", 'preset = "stdnn"\nlow-pass = 0.2\nfolds = 3\n')
    config = resolve({"config_file": path, "folds": "4"})
    assert (config.model, config.high_pass, config.low_pass, config.folds) == ("stdnn", 0.01, 0.2, 4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("group --fodls 3", "--folds"),
        ("group --folds 1", "--folds 1"),
        ("group --model cnn", "dualpath-conn"),
        ("group --high-pass 0.2", "must be below"),
        ("group --analysis-name ../x", "--analysis-name"),
        ("subject", "participant"),
    ],
)
def test_usage_errors_exit_64(words, message, app):
    assert message in app(words, code=64)


def test_a_misspelt_option_in_a_file_gets_a_suggestion(app, tmp_path):
    assert "Did you mean folds" in app("group --config-file", write(tmp_path / "c.toml", "fold = 3"), code=64)
