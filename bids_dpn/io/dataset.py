"""Where the input, its raw dataset and the output lie, and what their folders hold."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from bids_dpn.errors import CannotWriteError, MissingInputError, UsageError, listing
from bids_dpn.io.files import read_json
from bids_dpn.io.names import ANY, Filters, Name
from bids_dpn.io.sidecars import raw_folders

BOLD_ENDINGS = ("desc-preproc_bold.nii.gz", "desc-preproc_bold.nii", "_preproc.nii.gz", "_preproc.nii")
DENSE_ENDINGS = ("_space-fsLR_den-91k_bold.dtseries.nii", "_space-fsLR_den-170k_bold.dtseries.nii")
SERIES_ENDINGS = ("_timeseries.tsv", ".ptseries.nii", "_timeseries.1D")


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


def _subject(folder: Path) -> str:
    """Return a folder's participant, without 'sub-'. Early C-PAC adds the session, as in sub-01_ses-1."""
    return folder.name.removeprefix("sub-").partition("_ses-")[0]


def subjects(root: Path) -> list[str]:
    """List the participants that have a folder, without 'sub-'."""
    return sorted(set(map(_subject, root.glob("sub-*/"))))


def _files(func: Path) -> list[Path]:
    """List a func folder's files, with those of its folder for each task, which HALFpipe makes."""
    paths = list(func.iterdir())
    paths += [path for task in paths if task.name.startswith("task-") and task.is_dir() for path in task.iterdir()]
    return sorted(path for path in paths if path.name.startswith("sub-"))


def func_folders(root: Path, filters: Filters) -> Iterator[list[Path]]:
    """Yield the files of each func folder, opening only those of the participants asked for."""
    wanted = filters.get("subject", [ANY])
    for subject in sorted(root.glob("sub-*/")):
        if ANY in wanted or _subject(subject) in wanted:
            for pattern in ("func/", "ses-*/func/"):
                yield from map(_files, sorted(subject.glob(pattern)))


def named(files: list[Path], *endings: str) -> list[Name]:
    """Parse the files that have one of the endings."""
    return [Name.of(path) for path in files if path.name.endswith(endings)]


def _holds(root: Path, *endings: str) -> bool:
    return any(path.name.endswith(endings) for files in func_folders(root, {}) for path in files)


def holds_runs(root: Path) -> bool:
    """Tell whether a folder has preprocessed runs or region series, laid out as BIDS."""
    return _holds(root, *BOLD_ENDINGS, *DENSE_ENDINGS, *SERIES_ENDINGS)


def _derivative(given: Path, output: Path) -> Path:
    """Return the given folder, or the derivative inside it."""
    patterns = ["fmriprep/", "derivatives/", "derivatives/*/", "derivatives/*/fmriprep/"]
    patterns += ["pipeline_*/", "cpac_*/", "output/pipeline_*/", "output/cpac_*/"]  # C-PAC's
    folders = [folder for pattern in patterns for folder in sorted(given.glob(pattern)) if folder.resolve() != output]
    if not folders or holds_runs(given):
        return given
    for endings in ((*BOLD_ENDINGS, *DENSE_ENDINGS), SERIES_ENDINGS):
        if derivatives := [folder for folder in folders if _holds(folder, *endings)]:
            break
    if len(derivatives) > 1:
        raise UsageError(f"{given} holds several derivatives: {listing(derivatives)}. Give the one to use as BIDS_DIR.")
    return derivatives[0] if derivatives else given


def _check_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise CannotWriteError(
            f"{folder} cannot be written: {existing} is not a writable folder. "
            "Choose another, or change its permissions."
        )


def _holds_another_dataset(output: Path) -> bool:
    """Tell by the description or, without one, by whether the participants' folders hold any record of ours."""
    description = output / "dataset_description.json"
    if description.exists():
        programs = read_json(description).get("GeneratedBy")
        return not isinstance(programs, list) or not any(
            isinstance(program, dict) and program.get("Name") == "bids_dpn" for program in programs
        )
    if not any(func_folders(output, {})):
        return False
    return not any(b'"InputKey"' in path.read_bytes() for path in output.glob("sub-*/**/*_timeseries.json"))


def _check_output(output: Path, inputs: tuple[Path, ...]) -> None:
    for root in inputs:
        inside = output.relative_to(root).parts if output.is_relative_to(root) else None
        if inside is not None and (not inside or inside[0].startswith("sub-")):
            raise UsageError(
                f"{output} is the input folder or a part of it, which is never written to. Choose another folder."
            )
    _check_writable(output)
    if _holds_another_dataset(output):
        raise UsageError(f"{output} holds another dataset, which would be overwritten. Choose an empty folder.")


def open_dataset(bids_dir: Path, output_dir: Path, work_dir: Path | None = None) -> Dataset:
    """Find the derivative and its raw dataset, and check that the output can be written without harming them."""
    if not bids_dir.is_dir():
        raise MissingInputError(f"{bids_dir} is not a folder. Give fMRIPrep's output folder as BIDS_DIR.")
    given, output = bids_dir.resolve(), output_dir.resolve()
    root = _derivative(given, output)
    roots = tuple(path for path in dict.fromkeys([root, given, *raw_folders(root)]) if path.is_dir())
    work = work_dir.resolve() if work_dir else output / "work"
    _check_output(output, roots)
    _check_output(work, roots)
    return Dataset(roots, output, work)


def data_folder() -> Path:
    """Return BIDS_DPN_DATA, else the user's cache."""
    return Path(os.environ.get("BIDS_DPN_DATA") or user_cache_path("bids_dpn"))


def templateflow_home() -> Path:
    """Return TEMPLATEFLOW_HOME, else the place where TemplateFlow's client keeps its files."""
    return Path(os.environ.get("TEMPLATEFLOW_HOME") or user_cache_path("templateflow"))
