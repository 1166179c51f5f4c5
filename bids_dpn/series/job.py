"""One run's extraction as a job: what it depends on, whether it is up to date, and what it writes."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.atlas.regions import BRAINNETOME, atlas_name, is_brainnetome, load_atlas
from bids_dpn.errors import AppError, CannotWriteError, DataError, MissingInputError
from bids_dpn.formats import SERIES
from bids_dpn.io.dataset import Dataset
from bids_dpn.io.files import digest, reading, to_json, to_tsv, write_files
from bids_dpn.io.sidecars import first_repetition_time, inherited
from bids_dpn.options.groups import Cleaning
from bids_dpn.series.bold import BoldRun
from bids_dpn.series.confounds import FD, Confounds
from bids_dpn.series.extraction import Extracted, TooMuchMotionError, extract, prepare
from bids_dpn.series.outcome import Excluded, Failed, RunOutcome, Series
from bids_dpn.series.pictures import pictures
from bids_dpn.series.stored import RunFiles, failure_record, outcome_of, series_of
from bids_dpn.version import __version__

MOTION_COLUMNS = {
    FD: {"Description": "Framewise displacement.", "Units": "mm"},
    "rmsd": {"Description": "Root-mean-square displacement, from fMRIPrep.", "Units": "mm"},
    "dvars": {"Description": "DVARS, from fMRIPrep."},
}
OUTLIER_COLUMNS = {
    "outlier": {"Description": "1 for a volume that was interpolated and left out of the regression fit."}
}
COVERAGE_COLUMNS = {
    "coverage": {"Description": "Share of the region's voxels that lie in the brain mask and hold signal."}
}


def _fingerprint(path: Path) -> tuple[int, int]:
    """Identify a file's content cheaply. A gzip file ends with the checksum of all it holds."""
    with reading(path, "a file"), path.open("rb") as file:
        status = path.stat()
        if path.suffix == ".nii":
            return status.st_size, status.st_mtime_ns
        file.seek(max(0, status.st_size - (64 if path.suffix == ".gz" else 1 << 24)))
        return status.st_size, zlib.crc32(file.read())


def _lacking(bold: Path, what: str) -> MissingInputError:
    return MissingInputError(f"{bold} has no {what} beside it. Copy it from fMRIPrep's output.")


def _without_series(error: AppError) -> Excluded | Failed:
    if isinstance(error, TooMuchMotionError):
        return Excluded(error.reason)
    return Failed.of(error)


def _quality(tr: float, confounds: Confounds, left: float) -> dict[str, Any]:
    return {
        "RepetitionTime": tr,
        "NumberOfVolumes": len(confounds.repaired),
        "ConfoundRegressors": list(confounds.regressors),
        "RepairedVolumes": np.flatnonzero(confounds.repaired).tolist(),
        "MeanFramewiseDisplacement": float(confounds.motion[FD].mean()),
        "DegreesOfFreedom": round(left, 1),
    }


@dataclass(frozen=True)
class Job:
    """A run to extract. `atlas` is as --atlas takes it, and `fallback_tr` serves where no JSON gives one."""

    dataset: Dataset
    run: BoldRun
    atlas: str | None
    settings: Cleaning
    fallback_tr: float | None
    in_atlas_space: bool = True

    @property
    def files(self) -> RunFiles:
        """Where the outputs go."""
        name = BRAINNETOME if is_brainnetome(self.atlas) else atlas_name(Path(str(self.atlas)))
        return RunFiles(self.dataset.output, self.run.name, name)

    @property
    def participant(self) -> str:
        """The id of the run's participant."""
        return self.run.name.participant

    def parcellation(self) -> Parcellation:
        """Load the atlas in the run's space."""
        return load_atlas(self.atlas, self.run.name["space"])

    def _inputs(self) -> tuple[Path, Path, Path, float]:
        name, bold = self.run.name, self.run.name.path
        if not self.in_atlas_space:
            raise DataError(
                f"{bold} is in {name['space'] or 'native'} space, and the run has no version in the space of "
                f"{self.files.atlas}. "
                "Run fMRIPrep with --output-spaces MNI152NLin6Asym:res-2, or give an atlas in the run's space with "
                "--atlas."
            )
        if self.run.mask is None:
            raise _lacking(bold, "brain mask (desc-brain_mask) in its space")
        if self.run.confounds is None:
            raise _lacking(bold, "confounds table (desc-confounds_timeseries.tsv)")
        tr = first_repetition_time(inherited(name, self.dataset.roots, "_bold.json")) or self.fallback_tr
        if tr is None:
            raise DataError(
                f"{bold} has no JSON that gives its RepetitionTime, and headers are unreliable. "
                "Add one, or give --repetition-time."
            )
        return bold, self.run.mask, self.run.confounds, tr

    def _identity(self) -> dict[str, Any]:
        """Return what the outcome depends on. `InputKey` is None where the inputs cannot be read."""
        try:
            *paths, tr = self._inputs()
            inputs = digest([_fingerprint(path) for path in paths], tr)
        except (DataError, MissingInputError):
            inputs = None
        return {
            SERIES.key: SERIES.version,
            "Sources": [f"bids:source:{self.run.name.path.relative_to(self.dataset.root).as_posix()}"],
            "Settings": self.settings.model_dump(),
            "AtlasKey": self.parcellation().key if self.in_atlas_space else None,
            "InputKey": inputs,
        }

    def was_attempted(self) -> bool:
        """Tell whether the last attempt at this run used this version of it."""
        return any(source.endswith(f"/{self.run.name.path.name}") for source in self.files.record().get("Sources", []))

    def current(self) -> RunOutcome | None:
        """Return the last outcome if nothing has changed since.

        Inputs that were removed since, as by `datalad drop`, are no change.
        """
        record = self.files.record()
        if not record:
            return None
        identity = self._identity()
        if identity["InputKey"] is None:
            del identity["InputKey"]
        if identity.items() <= record.items():
            return outcome_of(record, self.files.series)
        return None

    def preview(self) -> tuple[RunOutcome, int]:
        """Return the outcome that headers and confounds promise, and the bytes of image that there are to stream."""
        try:
            bold, _, confounds_file, tr = self._inputs()
            image, confounds, left = prepare(bold, confounds_file, tr, self.settings)
        except AppError as error:
            return _without_series(error), 0
        size = int(np.prod(image.shape)) * image.dataobj.dtype.itemsize
        return series_of(_quality(tr, confounds, left), None), size

    def execute(self) -> RunOutcome:
        """Extract the run unless its series is up to date. A fault is recorded, and does not stop other runs."""
        if isinstance(last := self.current(), Series):
            return last
        identity = self._identity()
        try:
            bold, mask, confounds, tr = self._inputs()
            result = extract(bold, mask, confounds, tr, self.parcellation(), self.settings)
            sidecar = identity | _quality(tr, result.confounds, result.degrees_of_freedom)
            self._write(result, sidecar | {"SoftwareVersion": __version__})
        except CannotWriteError as error:
            return Failed.of(error)
        except AppError as error:
            outcome = _without_series(error)
            write_files({self.files.failure: to_json(identity | failure_record(outcome))})
            return outcome
        return series_of(sidecar, self.files.series)

    def _write(self, result: Extracted, sidecar: dict[str, Any]) -> None:
        files = self.files
        outliers = pd.DataFrame({"outlier": result.confounds.repaired.astype(int)})
        coverage = self.parcellation().regions[["index", "name"]].assign(coverage=result.means.coverage)
        missing = list(result.series.columns[result.series.isna().any()])
        tables = [
            (files.motion, result.confounds.motion, MOTION_COLUMNS),
            (files.func(f"{files.name.source}_outliers.tsv"), outliers, OUTLIER_COLUMNS),
            (files.func(f"{files.stem}_stat-coverage_bold.tsv"), coverage, COVERAGE_COLUMNS),
            (files.series, result.series, sidecar | {"MissingRegions": missing}),
        ]
        content: dict[Path, str | bytes] = {}
        for kind, png in pictures(result, self.run.reference).items():
            content[files.figure(kind)] = png
        for path, table, description in tables:
            content[path] = to_tsv(table, 6)
            content[path.with_suffix(".json")] = to_json(description)
        write_files(content, stale=[files.sidecar, files.failure])
