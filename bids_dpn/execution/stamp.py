"""Knowing, before anything heavy is imported or read, that a command has nothing to do.

A stamp records the size and change time of every file that a command could have read, and of those that it wrote. Any
difference sends the command down its usual path, where reuse is decided by content.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from importlib.metadata import version
from pathlib import Path

from bids_dpn.io.dataset import Dataset, data_folder, holds_runs
from bids_dpn.io.files import digest, read_json, to_json, write_files
from bids_dpn.options.config import NO_EFFECT, Config

NEVER_READ = {".git", ".datalad", "__pycache__"}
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

    def __init__(self, dataset: Dataset, config: Config) -> None:
        self.output = dataset.output
        options = config.model_dump(exclude=NO_EFFECT)
        named = [*config.phenotype_file, *(value for value in options.values() if isinstance(value, Path))]
        named += [
            Path(name)
            for name in (config.atlas, config.embedding_model, config.caption_model)
            if name and Path(name).exists()
        ]
        beside = [
            other
            for path in named
            for pattern in (f"{path.stem}.*", "*.[ct]sv")
            for other in sorted(path.parent.glob(pattern))
        ]
        written = {str(dataset.output), str(dataset.work)}
        free_form = [] if holds_runs(dataset.root) else [dataset.root]  # ABIDE's files are found in any subfolder
        others = [*free_form, data_folder(), Path(__file__).parents[1], *(path.absolute() for path in named + beside)]
        self.inputs = [_state(dataset.roots, UNREAD_IN_BIDS | written), _state(others, written)]
        key = digest(options, dataset.roots, dataset.output, list(map(version, ("torch", "scikit-learn", "numpy"))))
        self.path = dataset.work / "stamps" / f"{key}.json"

    def _outputs(self, pages: list[Path]) -> str | None:
        series = [path for pattern in ("sub-*/", "tpl-*/") for path in sorted(self.output.glob(pattern))]
        results = [self.output / "group" / page.stem.removeprefix("group_") for page in pages]
        return _state([*series, *results, *pages])

    def finished(self) -> list[Path]:
        """Return the reports of an earlier, identical command, if nothing has changed since."""
        record = read_json(self.path) if self.path.exists() else {}
        pages = list(map(Path, record.get("Reports", [])))
        state = [*self.inputs, self._outputs(pages)] if pages else [None]
        return pages if all(state) and state == record["State"] else []

    def save(self, pages: list[Path]) -> None:
        """Record a command that succeeded."""
        write_files(
            {self.path: to_json({"Reports": list(map(str, pages)), "State": [*self.inputs, self._outputs(pages)]})}
        )
