"""Where the input, its raw dataset and the output lie, and what their folders hold."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from bids_dpn.errors import CannotWriteError, DataError, MissingInputError, UsageError, listing
from bids_dpn.io.files import read_json
from bids_dpn.io.names import ANY, Filters, Name
from bids_dpn.options.groups import LONGEST_TR

BOLD_ENDINGS = ("desc-preproc_bold.nii.gz", "desc-preproc_bold.nii", "_preproc.nii.gz", "_preproc.nii")


@dataclass(frozen=True)
class Dataset:
    """The folders of one command. `roots` is the input derivative, then the raw datasets that it came from."""

    roots: tuple[Path, ...]
    output: Path
    work: Path

    @property
    def root(self) -> Path:
        """The input derivative."""
        return self.roots[0]


def subjects(root: Path) -> list[str]:
    """List the participants that have a folder, without 'sub-'."""
    return sorted(path.name.removeprefix("sub-") for path in root.glob("sub-*/"))


def func_folders(root: Path, filters: Filters) -> Iterator[list[Path]]:
    """Yield the files of each func folder, opening only those of the participants asked for."""
    wanted = filters.get("subject", [ANY])
    for subject in subjects(root):
        if ANY in wanted or subject in wanted:
            for pattern in ("func/", "ses-*/func/"):
                for folder in sorted((root / f"sub-{subject}").glob(pattern)):
                    yield sorted(path for path in folder.iterdir() if path.name.startswith("sub-"))


def named(files: list[Path], *endings: str) -> list[Name]:
    """Parse the files that have one of the endings."""
    return [Name.of(path) for path in files if path.name.endswith(endings)]


def inherited(name: Name, roots: tuple[Path, ...], ending: str) -> list[Path]:
    """List the files that apply to `name` by BIDS inheritance, most specific first."""
    found = []
    for root in roots:
        subject = root / f"sub-{name['subject']}"
        session = subject / f"ses-{name['session']}" if name["session"] else subject
        paths = [
            path
            for folder in dict.fromkeys([session / "func", session, subject])
            for path in folder.glob(f"sub-*{ending}")
        ]
        candidates = [Name.of(path) for path in paths] + _top_level(root, ending, root.stat().st_mtime_ns)
        applying = [other for other in candidates if other.entities.items() <= name.entities.items()]
        found += [
            other.path
            for other in sorted(applying, key=lambda other: (-len(other.entities), other.source != name.source))
        ]
    return found


@lru_cache(maxsize=32)
def _top_level(root: Path, ending: str, _changed: int) -> list[Name]:
    return [
        Name.of(path)
        for path in root.glob(f"*{ending.lstrip('_')}")
        if path.name.startswith(("task-", ending.lstrip("_")))
    ]


def repetition_time(path: Path, sidecar: dict[str, Any]) -> float | None:
    """Return the repetition time that a sidecar states, in seconds."""
    value = sidecar.get("RepetitionTime")
    try:
        if value is None and sidecar.get("SamplingFrequency") not in (None, "TR"):
            value = 1 / float(sidecar["SamplingFrequency"])
        if value is None or 0 < float(value) <= LONGEST_TR:
            return None if value is None else float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        pass
    raise DataError(f"{path} gives a repetition time of {value!r}. Write RepetitionTime in seconds, such as 0.8.")


def first_repetition_time(sidecars: list[Path]) -> float | None:
    """Return the repetition time from the first sidecar that states one."""
    return next((tr for path in sidecars if (tr := repetition_time(path, read_json(path)))), None)


def _holds(root: Path, *endings: str) -> bool:
    return any(path.name.endswith(endings) for files in func_folders(root, {}) for path in files)


def holds_runs(root: Path) -> bool:
    """Tell whether a folder has preprocessed runs or region series, laid out as BIDS."""
    return _holds(root, *BOLD_ENDINGS, "_timeseries.tsv")


def _derivative(given: Path, output: Path) -> Path:
    """Return the given folder, or the derivative inside it."""
    inside = [
        p
        for p in [
            given / "fmriprep",
            given / "derivatives",
            *sorted(given.glob("derivatives/*/")),
            *sorted(given.glob("derivatives/*/fmriprep/")),
        ]
        if p.resolve() != output
    ]
    if not any(p.is_dir() for p in inside) or holds_runs(given):
        return given
    found = [p for p in inside if _holds(p, *BOLD_ENDINGS)] or [p for p in inside if _holds(p, "_timeseries.tsv")]
    if len(found) > 1:
        raise UsageError(f"{given} holds several derivatives: {listing(found)}. Give the one to use as BIDS_DIR.")
    return found[0] if found else given


def _check_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise CannotWriteError(
            f"{folder} cannot be written: {existing} is not a writable folder. "
            "Choose another, or change its permissions."
        )


def _check_output(output: Path, inputs: tuple[Path, ...]) -> None:
    for root in inputs:
        inside = output.relative_to(root).parts if output.is_relative_to(root) else None
        if inside is not None and (not inside or inside[0].startswith("sub-")):
            raise UsageError(
                f"{output} is the input folder or a part of it, which is never written to. Choose another folder."
            )
    _check_writable(output)
    if (description := output / "dataset_description.json").exists() and "bids_dpn" not in str(
        read_json(description).get("GeneratedBy")
    ):
        raise UsageError(f"{output} holds another dataset, which would be overwritten. Choose an empty folder.")


def open_dataset(bids_dir: Path, output_dir: Path, work_dir: Path | None = None) -> Dataset:
    """Find the derivative and its raw dataset, and check that the output can be written without harming them."""
    if not bids_dir.is_dir():
        raise MissingInputError(f"{bids_dir} is not a folder. Give fMRIPrep's output folder as BIDS_DIR.")
    given, output = bids_dir.resolve(), output_dir.resolve()
    root = _derivative(given, output)
    above = [parent.parent for parent in (root, *root.parents[:2]) if parent.name == "derivatives"]
    roots = tuple(path for path in dict.fromkeys([root, given, *above, root / "sourcedata" / "raw"]) if path.is_dir())
    work = work_dir.resolve() if work_dir else output / "work"
    _check_output(output, roots)
    _check_output(work, roots)
    return Dataset(roots, output, work)


def data_folder() -> Path:
    """Return BIDS_DPN_DATA, else the user's cache."""
    return Path(os.environ.get("BIDS_DPN_DATA") or user_cache_path("bids_dpn"))
