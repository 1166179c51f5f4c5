"""The sidecars and tables that apply to a file by BIDS inheritance, and the timing that they state."""

import math
import os
from contextlib import suppress
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import Any

from bids_dpn.errors import AppError, DataError
from bids_dpn.io.files import read_json, require
from bids_dpn.io.names import Name
from bids_dpn.options.groups import LONGEST_TR

TIMING_KEYS = ("RepetitionTime", "SamplingFrequency", "StartTime")


def raw_folders(root: Path) -> list[Path]:
    """List the raw datasets of a derivative: the one above it, and the one in its sourcedata."""
    above = [parent.parent for parent in (root, *root.parents[:2]) if parent.name == "derivatives"]
    return [path for path in (*above, root / "sourcedata" / "raw") if path.is_dir()]


def preprocessed_folders(root: Path) -> list[Path]:
    """List the folders that a derivative names, holds or lies beside, as its preprocessed input."""
    folders = [root / "sourcedata" / "fmriprep"]
    if root.name == "halfpipe":  # it runs fMRIPrep itself
        folders.append(root.with_name("fmriprep"))
    with suppress(AppError):  # it may have no description, and a damaged one is reported where series are found
        links = read_json(root / "dataset_description.json").get("DatasetLinks")
        if isinstance(links, dict) and isinstance(link := links.get("preprocessed"), str):
            folders.insert(0, root / link.removeprefix("file://"))
    return [folder for folder in folders if os.access(folder, os.R_OK | os.X_OK)]


def _files(folder: Path, ending: str) -> list[Name]:
    """Parse the files with this ending whose names are otherwise all entities, which old_bold.json is not."""
    suffix = ending.lstrip("_")
    names = []
    for path in sorted(folder.glob(f"*{suffix}")):
        *parts, last = path.name.split("_")
        if last == suffix and all("-" in part for part in parts):
            names.append(Name.of(path))
    return names


@lru_cache(maxsize=32)
def _top_level(root: Path, ending: str, _changed: int) -> list[Name]:
    return _files(root, ending)


def _levels(name: Name, root: Path, ending: str) -> list[list[Name]]:
    """Return the files of each folder from the run's own up to the top of the dataset."""
    subject = root / name.participant
    session = subject / f"ses-{name['session']}" if name["session"] else subject
    below = [_files(folder, ending) for folder in dict.fromkeys([session / "func", session, subject])]
    return [*below, _top_level(root, ending, root.stat().st_mtime_ns)]


def _statements(path: Path) -> dict[str, Any]:
    """Return what two files can disagree on: a sidecar's timing, key by key, or a table as a whole."""
    if path.suffix == ".json":
        return {key: value for key, value in read_json(path).items() if key in TIMING_KEYS}
    return {"their content": require(path).read_bytes().splitlines()}


def _check_agreement(name: Name, level: list[Name], lower: list[Path]) -> None:
    """Stop if two files of one folder disagree, and neither they nor a file in `lower` say which of them counts."""
    for one, other in combinations(level, 2):
        if one.entities.items() >= other.entities.items():
            continue
        closer = [file.path for file in level if file.entities.items() >= (one.entities | other.entities).items()]
        settled = {key for path in lower + closer for key in _statements(path)}
        first, second = _statements(one.path), _statements(other.path)
        for key in sorted(first.keys() & second.keys() - settled):
            if first[key] != second[key]:
                raise DataError(
                    f"{one.path} and {other.path.name} both apply to {name.path.name}, and differ in {key}. "
                    "Correct one, or give the run a file of its own."
                )


def inherited(name: Name, roots: tuple[Path, ...], ending: str) -> list[Path]:
    """List the files that apply to `name` by BIDS inheritance, the one that wins first.

    A file applies if `name` has all of its entities. An earlier root beats a later one, a file lower in the tree beats
    a higher one, and within a folder the file with more entities wins.
    """
    found: list[Path] = []
    for root in roots:
        for files in _levels(name, root, ending):
            level = [file for file in files if file.entities.items() <= name.entities.items()]
            level.sort(key=lambda file: (-len(file.entities), file.source != name.source))
            _check_agreement(name, level, found)
            found += [file.path for file in level]
    return found


def repetition_time(path: Path, sidecar: dict[str, Any]) -> float | None:
    """Return the repetition time that a sidecar states, in seconds."""
    value = sidecar.get("RepetitionTime")
    try:
        if value is None and sidecar.get("SamplingFrequency") not in (None, "TR"):
            value = 1 / float(sidecar["SamplingFrequency"])
        if value is None or 0 < float(value) <= LONGEST_TR:
            return None if value is None else float(value)
    except TypeError, ValueError, ZeroDivisionError:
        pass
    raise DataError(f"{path} gives a repetition time of {value!r}. Write RepetitionTime in seconds, such as 0.8.")


def first_repetition_time(sidecars: list[Path]) -> float | None:
    """Return the repetition time from the first sidecar that states one."""
    return next((tr for path in sidecars if (tr := repetition_time(path, read_json(path)))), None)


def first_start_time(sidecars: list[Path]) -> float:
    """Return the time of volume 0, in seconds, from the first sidecar that states one; else zero."""
    for path in sidecars:
        value = read_json(path).get("StartTime")
        if value is None:
            continue
        if not isinstance(value, int | float) or not math.isfinite(value):
            raise DataError(f"{path} gives a StartTime of {value!r}. Write it as a number of seconds, such as 0.96.")
        return float(value)
    return 0.0
