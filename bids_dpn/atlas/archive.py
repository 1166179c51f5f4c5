"""TemplateFlow's archive: what it holds, which files are on this machine, and getting the others through its client.

The user's TEMPLATEFLOW_HOME is only ever read. What it lacks is kept in the data folder, laid out in the same way.
"""

import fnmatch
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from bids_dpn.errors import MissingInputError
from bids_dpn.io.dataset import data_folder, templateflow_home
from bids_dpn.io.files import write_files, writing

log = logging.getLogger(__name__)

CLIENT_OPTIONS: dict[str, Any] = {"use_datalad": False, "timeout": 20}
# Importing the client writes into its home, or fails where it cannot. So it gets a process and a home of its own.
CLIENT = "import json, sys, templateflow; templateflow.TemplateFlowClient(**json.loads(sys.argv[1])).get(None)"

IsWhole = Callable[[Path], bool]


@cache
def _skeleton() -> ZipFile:
    """Open the client's copy of the archive, which has its small files, and an empty one for each of the others."""
    return ZipFile(str(distribution("templateflow").locate_file("templateflow/conf/templateflow-skel.zip")))


def own_home() -> Path:
    """Return where downloaded files are kept."""
    return data_folder() / "templateflow"


def homes() -> tuple[Path, Path]:
    """Return the folders in which files are looked for, in order."""
    return templateflow_home(), own_home()


def names(pattern: str) -> list[Path]:
    """List the files in the templates' own folders that match, such as tpl-*/*.tsv, downloaded or not."""
    known = {Path(name) for name in fnmatch.filter(_skeleton().namelist(), pattern) if name.count("/") == 1}
    for home in homes():
        known |= {path.relative_to(home) for path in home.glob(pattern)}
    return sorted(known)


def on_this_machine(name: Path, is_whole: IsWhole) -> Path | None:
    """Find a file of the archive. An empty placeholder, a dangling link or a download that was cut off is none."""
    for path in (home / name for home in homes()):
        if path.is_file() and path.stat().st_size and is_whole(path):
            return path
    return None


def kept(name: Path, path: Path) -> Path:
    """Copy a file of the archive from `path` into the data folder, unless that is where it lies."""
    target = own_home() / name
    if path != target:
        write_files({target: path.read_bytes()})
    return target


def _ask_client(name: Path, home: Path) -> str:
    """Have the client fill a new home that lists only this file. Return why it failed, or ''."""
    listed = name.as_posix() in _skeleton().namelist()
    write_files({home / name: _skeleton().read(name.as_posix()) if listed else b""})
    command = [sys.executable, "-P", "-c", CLIENT, json.dumps(CLIENT_OPTIONS)]
    done = subprocess.run(command, env=os.environ | {"TEMPLATEFLOW_HOME": str(home)}, capture_output=True, text=True)
    if done.returncode == 0:
        return ""
    kind, _, message = done.stderr.strip().rpartition("\n")[2].partition(": ")
    return message if kind == "RuntimeError" else kind.rpartition(".")[2] or "the client was killed"


def download(name: Path, target: Path, is_whole: IsWhole, command: str) -> Path:
    """Download a file to `target`, where it appears whole or not at all. `command` would fetch it elsewhere."""
    log.info("Getting %s from TemplateFlow.", name.name)
    with tempfile.TemporaryDirectory(prefix="bids_dpn-") as home:
        fetched = Path(home) / name
        cause = _ask_client(name, Path(home))
        if not cause and is_whole(fetched):
            with writing(target) as partial:
                shutil.copyfile(fetched, partial)
            return target
    raise MissingInputError(
        f"{name.name} is missing, empty or damaged in {templateflow_home()} (TEMPLATEFLOW_HOME) and in "
        f"{target.parent}, and could not be downloaded ({cause or 'it arrived damaged'}). Run {command} on a machine "
        "with a network, and set BIDS_DPN_DATA to a copy of the folder that it fills."
    )
