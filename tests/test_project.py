"""The files around the package: containers, CI and the descriptor."""

import json
import subprocess
import sys
from pathlib import Path

from bids_dpn import __version__
from bids_dpn.options.config import Config
from bids_dpn.options.groups import flag
from tests.helpers import ROOT, write


def tool(name, *arguments):
    done = subprocess.run([Path(sys.executable).with_name(name), *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_dockerfile_and_ci_configuration_are_valid():
    tool("hadolint", "Dockerfile")
    tool("check-jsonschema", "--builtin-schema", "vendor.circle-ci", ".circleci/config.yml")
    assert (
        f'version="{__version__}"' in (ROOT / "Dockerfile").read_text()
        and f"version: {__version__}" in (ROOT / "CITATION.cff").read_text()
    )


def test_the_descriptor_is_valid_and_has_every_option(tmp_path):
    text = tool("bids_dpn", "--bids-exec-spec")
    assert "OK" in tool("bosh", "validate", write(tmp_path / "d.json", text))
    assert {item.get("command-line-flag") for item in json.loads(text)["inputs"]} == {
        None,
        *map(flag, Config.model_fields),
    }
