"""Replacing an analysis folder as a set, without losing anything that is not ours.

A folder's manifest lists the checksum of each file that we wrote. A file that is not listed is the user's, and stays
where it is. One that was edited since is the user's too, but has a name of ours, so it moves to kept/.
"""

import itertools
import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from bids_dpn.errors import AppError, CannotWriteError
from bids_dpn.io.files import checksum, read_json, to_json, write_files
from bids_dpn.io.results import SUMMARY, Results, table_names

log = logging.getLogger(__name__)

MANIFEST = ".manifest.json"
KEPT = "kept"
ALL = "**/*"
_PREFIX = r"task-[^_/]*_atlas-[^_/]*"
_OUR_NAMES = [
    r"config\.toml|summary\.json|CITATION\.md",
    r"attribution/sub-[^/]*_atlas-[^_/]*(_class-[a-zA-Z0-9]+)?_attribution\.npz",
    rf"figures/{_PREFIX}_desc-[a-z0-9]+_figure\.svg",
    r"frames/scene-\d+\.jpg",
    rf"maps/{_PREFIX}_([a-z]+-[a-zA-Z0-9]+_)*(dseg|attribution|statmap)\.(nii\.gz|dscalar\.nii|dlabel\.nii|json)",
    r"models/fold-\w+\.(json|safetensors)",
]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold an analysis folder. The lock ends with the process, however that ends."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder.with_name(f".{folder.name}.lock")).acquire(timeout=0)
    except Timeout:
        raise CannotWriteError(
            f"Another bids_dpn is writing {folder}. Wait for it, or choose another --analysis-name."
        ) from None
    with lock:
        yield


def _files(folder: Path, *patterns: str) -> dict[str, Path]:
    """Return the files and links that match these patterns, by their path from the folder."""
    matches = sorted(path for pattern in patterns for path in folder.glob(pattern))
    files = [path for path in matches if path.is_symlink() or not path.is_dir()]
    return {path.relative_to(folder).as_posix(): path for path in files if path != folder / MANIFEST}


def _has_our_name(name: str) -> bool:
    tables = rf"{_PREFIX}_({'|'.join(table_names())})\.(tsv|json)"
    return any(re.fullmatch(pattern, name) for pattern in (tables, *_OUR_NAMES))


def _manifest(folder: Path) -> dict[str, int]:
    """Return the checksum of each file that we wrote. Version 0.1.0 left no manifest, so there the names alone tell."""
    with suppress(AppError):
        return read_json(folder / MANIFEST)
    if not (folder / SUMMARY).is_file() or b'"Prefix"' not in (folder / SUMMARY).read_bytes():
        return {}
    return _checksums(folder, ALL)


def _checksums(folder: Path, *patterns: str) -> dict[str, int]:
    files = _files(folder, *patterns)
    return {name: checksum(path) for name, path in files.items() if _has_our_name(name) and path.is_file()}


def _record(folder: Path, *patterns: str) -> None:
    """Enter the files that match these patterns, which we have just written, in the folder's manifest."""
    write_files({folder / MANIFEST: to_json(_manifest(folder) | _checksums(folder, *patterns))})


def our_files(folder: Path, *patterns: str) -> set[str]:
    """Name the files that match these patterns and are as we wrote them."""
    manifest = _manifest(folder)
    return {name for name, value in _checksums(folder, *patterns).items() if manifest.get(name) == value}


def unused(path: Path) -> Path:
    """Return the path, or the same with a number before its name if it is taken."""
    numbered = (path.with_name(f"{number}_{path.name}") for number in itertools.count(2))
    return next(other for other in itertools.chain([path], numbered) if not (other.exists() or other.is_symlink()))


def _move(path: Path, target: Path) -> Path:
    target = unused(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    return path.rename(target)


def _keep(path: Path, name: str, folder: Path) -> None:
    kept = _move(path, folder / KEPT / name)
    log.warning("%s is not as bids_dpn wrote it, and is kept as %s.", folder / name, kept)


@contextmanager
def rewriting(folder: Path, *patterns: str) -> Iterator[None]:
    """Let the block write the files that match these patterns anew, in place. Edited ones move to kept/ first."""
    ours = our_files(folder, *patterns)
    for name, path in _files(folder, *patterns).items():
        if name not in ours and _has_our_name(name):
            _keep(path, name, folder)
    try:
        yield
    finally:
        _record(folder, *patterns)


def _retire(old: Path, folder: Path) -> None:
    """Move the user's files from a replaced folder into its successor, and remove the rest."""
    ours = our_files(old, ALL)
    for name, path in _files(old, ALL).items():
        if name in ours:
            continue
        if _has_our_name(name):
            _keep(path, name, folder)
        else:
            _move(path, folder / name)
    shutil.rmtree(old, ignore_errors=True)


@contextmanager
def replacing(folder: Path, prefix: str, page: Path) -> Iterator[Results]:
    """Yield an empty folder, which takes the place of the locked `folder` if the block succeeds.

    The old results' `page` goes first, so that it never stands beside the new tables.
    """
    folder = folder.resolve()
    new, old = (folder.with_name(f".{folder.name}.{state}") for state in ("new", "old"))
    if old.exists() and not folder.exists():  # killed between the two renames below
        old.rename(folder)
    elif old.exists():  # killed after them
        _retire(old, folder)
    shutil.rmtree(new, ignore_errors=True)
    new.mkdir()
    try:
        yield Results(new, prefix)
        write_files({new / MANIFEST: to_json(_checksums(new, ALL))})
        keep_if_foreign(page)
        page.unlink(missing_ok=True)
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
        if old.exists():
            _retire(old, folder)
    finally:
        shutil.rmtree(new, ignore_errors=True)


def keep_if_foreign(path: Path) -> None:
    """Before a page or a methods text is written, rename any file in its place that never mentions us."""
    if path.exists() and b"bids_dpn" not in path.read_bytes():
        kept = _move(path, path.with_name(f"{KEPT}_{path.name}"))
        log.warning("%s was not written by bids_dpn, and is kept as %s.", path, kept)
