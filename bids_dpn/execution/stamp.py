"""Knowing, before anything heavy is imported or read, that a command has nothing to do.

A stamp records the size and change time of every file that a command could have read, and of those that it wrote. Any
difference sends the command down its usual path, where reuse is decided by content.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from bids_dpn.execution.cache import PACKAGE, code_key, is_intact, seal
from bids_dpn.io.dataset import Dataset, data_folder, holds_runs
from bids_dpn.io.files import digest, read_json, to_json, write_files
from bids_dpn.io.sidecars import preprocessed_folders

NEVER_READ = {".git", ".datalad", "__pycache__"}
# The companions of a named file.
BESIDE = {".json", ".tsv", ".csv", ".xlsx", ".txt", ".lut", ".ctab", ".safetensors", ".jpg", ".jpeg", ".png"}
UNREAD_IN_BIDS = {"figures", "dwi", "fmap", "code", "derivatives", "sourcedata", "freesurfer"}


def _files(folder: str, skipped: set[str]) -> Iterator[tuple[str, int, int]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name in skipped or entry.path in skipped:
            continue
        if entry.is_dir():
            yield from _files(entry.path, skipped)
        elif entry.is_file():
            yield entry.path, entry.stat().st_size, entry.stat().st_ctime_ns


def _state(paths: Iterable[Path], skipped: Collection[str] = ()) -> str | None:
    """Return a key of these files and folders, or None if it cannot be had."""

    def listed(path: Path) -> object:
        if path.is_dir():
            return list(_files(str(path), {*NEVER_READ, *skipped}))
        return path, path.exists() and path.stat().st_ctime_ns

    try:
        return digest(list(map(listed, paths)))
    except OSError:
        return None


class Stamp:
    """One group command's inputs, as they were when it started."""

    def __init__(self, dataset: Dataset, options: dict[str, Any], named: list[Path]) -> None:
        """Take the stamp of a command with these `options`, which name the files and folders `named`."""
        self.output = dataset.output
        others = [data_folder(), PACKAGE, dataset.root / "sourcedata" / "atlases"]
        if not holds_runs(dataset.root):  # ABIDE's files are found in any subfolder
            others.append(dataset.root)
        for path in map(Path.absolute, named):
            others += [path, *(other for other in sorted(path.parent.glob("*")) if other.suffix.lower() in BESIDE)]
        written = {str(dataset.output), str(dataset.work)}
        datasets = [*dataset.roots, *preprocessed_folders(dataset.root)]
        self.inputs = [_state(datasets, UNREAD_IN_BIDS | written), _state(others, written)]
        key = digest(options, dataset.roots, dataset.output, code_key())
        self.path = dataset.work / "stamps" / f"{key}.json"

    def _outputs(self, pages: list[Path]) -> str | None:
        series = [path for pattern in ("sub-*/", "tpl-*/") for path in sorted(self.output.glob(pattern))]
        results = [self.output / "group" / page.stem.removeprefix("group_") for page in pages]
        return _state([*series, *results, *pages])

    def finished(self) -> list[Path]:
        """Return the reports of an earlier, identical command, if nothing has changed since."""
        record = read_json(self.path) if is_intact(self.path) else {}
        pages = list(map(Path, record.get("Reports", [])))
        state = [*self.inputs, self._outputs(pages)] if pages else [None]
        return pages if all(state) and state == record["State"] else []

    def save(self, pages: list[Path]) -> None:
        """Record a command that succeeded."""
        record = {"Reports": list(map(str, pages)), "State": [*self.inputs, self._outputs(pages)]}
        write_files({self.path: to_json(record)})
        seal(self.path)
