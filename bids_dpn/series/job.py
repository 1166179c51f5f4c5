"""One run's extraction as a job: what it depends on, whether it is up to date, and what it writes."""

import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.atlas.regions import atlas_labels, load_atlas
from bids_dpn.errors import AppError, CannotWriteError, DataError, MissingInputError
from bids_dpn.formats import SERIES
from bids_dpn.io.dataset import Dataset
from bids_dpn.io.files import digest, reading, to_json, to_tsv, write_files
from bids_dpn.io.sidecars import first_repetition_time, first_start_time, inherited
from bids_dpn.options.groups import Cleaning
from bids_dpn.series.bold import BoldRun
from bids_dpn.series.cleaning import REPAIR
from bids_dpn.series.confounds import FD, Confounds
from bids_dpn.series.extraction import Extracted, TooMuchMotionError, extract, prepare
from bids_dpn.series.outcome import Excluded, Failed, RunOutcome
from bids_dpn.series.pictures import pictures
from bids_dpn.series.stored import RunFiles, failure_record, outcome_of, series_of
from bids_dpn.version import __version__

BLOCKS, BLOCK_BYTES = 16, 4096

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
SURFACE_COVERAGE_COLUMNS = {"coverage": {"Description": "Share of the region's greyordinates that hold signal."}}


def _fingerprint(path: Path) -> tuple[int, ...]:
    """Identify a file's content cheaply: by all of a table, and by blocks from throughout an image.

    A gzip file ends with the checksum of all that it holds. A plain image has none, so its time of change counts too.
    """
    with reading(path, "a file"), path.open("rb") as file:
        status = path.stat()
        if ".nii" not in path.suffixes:
            return status.st_size, zlib.crc32(file.read())
        checksum = 0
        for offset in np.linspace(0, max(0, status.st_size - BLOCK_BYTES), BLOCKS).astype(int):
            file.seek(offset)
            checksum = zlib.crc32(file.read(BLOCK_BYTES), checksum)
    if path.suffix == ".gz":
        return status.st_size, checksum
    return status.st_size, checksum, status.st_mtime_ns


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
        "DummyVolumes": confounds.dummies,
        "MeanFramewiseDisplacement": float(confounds.motion[FD][confounds.dummies :].mean()),
        "DegreesOfFreedom": round(left, 1),
    }


@dataclass(frozen=True)
class Job:
    """A run to extract. `atlas` is as --atlas takes it, and `fallback_tr` serves where no JSON gives one.

    `label` names the atlas in the outputs, where that is not its usual label.
    """

    dataset: Dataset
    run: BoldRun
    atlas: str | None
    settings: Cleaning
    fallback_tr: float | None
    in_atlas_space: bool = True
    label: str = ""

    @property
    def files(self) -> RunFiles:
        """Where the outputs go."""
        return RunFiles(self.dataset.output, self.run.name, self.label or atlas_labels(self.atlas)[0])

    @property
    def participant(self) -> str:
        """The id of the run's participant."""
        return self.run.name.participant

    def parcellation(self) -> Parcellation:
        """Load the atlas in the run's space."""
        return load_atlas(self.atlas, self.run.name["space"])

    def _sidecars(self) -> list[Path]:
        return inherited(self.run.name, self.dataset.roots, "_bold.json")

    def stated_tr(self) -> float | None:
        """Return the repetition time that the image's own sidecars give."""
        return first_repetition_time(self._sidecars())

    def _is_dropped(self) -> bool:
        """Tell whether an input is a link whose content was removed, as by `datalad drop`."""
        paths = [self.run.name.path, self.run.mask, self.run.confounds]
        return any(path and path.is_symlink() and not path.exists() for path in paths)

    def _inputs(self) -> tuple[Path, Path | None, Path, float]:
        name, bold = self.run.name, self.run.name.path
        if not self.in_atlas_space:
            raise DataError(
                f"{bold} is in {name['space'] or 'native'} space, and the run has no version in the space of "
                f"{self.files.atlas}. Run fMRIPrep with --output-spaces MNI152NLin6Asym:res-2 for volumes or "
                "--cifti-output 91k for the surface, which cannot be mixed; or choose the run's own space with --space "
                "and --atlas."
            )
        if self.run.mask is None and not name.on_surface:
            raise _lacking(bold, "brain mask (desc-brain_mask) in its space")
        if self.run.confounds is None:
            raise _lacking(bold, "confounds table (desc-confounds_timeseries.tsv)")
        tr = self.stated_tr() or self.fallback_tr
        if tr is None:
            raise DataError(
                f"{bold} has no JSON that gives its RepetitionTime, and headers are unreliable. "
                "Add one, or give --repetition-time."
            )
        return bold, self.run.mask, self.run.confounds, tr

    def _identity(self) -> dict[str, Any]:
        """Return what the outcome depends on. `InputKey` is None where the inputs cannot be read."""
        try:
            bold, mask, confounds, tr = self._inputs()
            paths = [bold, mask, confounds]
            described = confounds.with_suffix(".json")  # says which confounds are aCompCor's combined components
            if described.exists():
                paths.append(described)
            inputs = digest([_fingerprint(path) for path in paths if path], tr, first_start_time(self._sidecars()))
        except DataError, MissingInputError:
            inputs = None
        return {
            SERIES.key: SERIES.version,
            "Sources": [f"bids:source:{self.run.name.path.relative_to(self.dataset.root).as_posix()}"],
            "Settings": self.settings.model_dump(),
            "Repair": REPAIR,
            "AtlasKey": self.parcellation().key if self.in_atlas_space else None,
            "InputKey": inputs,
        }

    def was_attempted(self) -> bool:
        """Tell whether the last attempt at this run used this version of it."""
        return any(source.endswith(f"/{self.run.name.path.name}") for source in self.files.record().get("Sources", []))

    def _is_intact(self, record: dict[str, Any]) -> bool:
        """Tell whether the files of a finished run are all there, with the series at its full length."""
        if "NumberOfVolumes" not in record:
            return True
        rows = self.files.series.read_bytes().count(b"\n") - 1
        return self.files.motion.exists() and rows == record["NumberOfVolumes"]

    def current(self) -> RunOutcome | None:
        """Return the last outcome if a fresh attempt would have the same. A fault is always tried again.

        Where the inputs were dropped there can be no fresh attempt, so a series with the right settings stands.
        """
        record = self.files.record()
        if not record or not self._is_intact(record):
            return None
        identity = self._identity()
        if self._is_dropped():
            del identity["InputKey"], identity["Repair"]
            with suppress(AppError):  # version 0.1.0 did not record it
                record = {"StartTime": first_start_time(self._sidecars())} | record
        outcome = outcome_of(record, self.files.series)
        if isinstance(outcome, Failed) or not identity.items() <= record.items():
            return None
        return outcome

    def preview(self) -> tuple[RunOutcome, int]:
        """Return the outcome that headers and confounds promise, and the bytes of image that there are to stream."""
        try:
            bold, _, confounds_file, tr = self._inputs()
            run, confounds, left = prepare(bold, confounds_file, tr, self.settings)
        except AppError as error:
            return _without_series(error), 0
        return series_of(_quality(tr, confounds, left), None), run.nbytes

    def execute(self) -> RunOutcome:
        """Extract the run unless its outcome is up to date. A fault is recorded, and does not stop other runs."""
        if last := self.current():
            return last
        identity = self._identity()
        try:
            bold, mask, confounds, tr = self._inputs()
            result = extract(bold, mask, confounds, tr, self.parcellation(), self.settings)
            sidecar = identity | _quality(tr, result.confounds, result.degrees_of_freedom)
            sidecar["StartTime"] = first_start_time(self._sidecars())
            if not self.stated_tr():
                sidecar["GivenRepetitionTime"] = tr
            self._write(result, sidecar | {"SoftwareVersion": __version__})
        except CannotWriteError as error:
            return Failed.of(error)
        except AppError as error:
            outcome = _without_series(error)
            self._write_failure(outcome, identity)
            return outcome
        return series_of(sidecar, self.files.series)

    def _write_failure(self, outcome: Excluded | Failed, identity: dict[str, Any]) -> None:
        """Record why there is no series. An earlier one goes if the run is now excluded.

        After a fault it stays, unused, since it may be all that is left of a damaged image.
        """
        files, stale = self.files, []
        if self._is_dropped() and files.sidecar.exists():
            return  # the series is still good for its own settings
        if isinstance(outcome, Excluded):
            stale = [files.sidecar, files.series, files.coverage, files.coverage.with_suffix(".json")]
        write_files({files.failure: to_json(identity | failure_record(outcome))}, stale)

    def _write(self, result: Extracted, sidecar: dict[str, Any]) -> None:
        files = self.files
        outliers = pd.DataFrame({"outlier": result.confounds.repaired.astype(int)})
        coverage = result.atlas.regions[["index", "name"]].assign(coverage=result.means.coverage)
        missing = list(result.series.columns[result.series.isna().any()])
        tables = [
            (files.motion, result.confounds.motion, MOTION_COLUMNS),
            (files.func(f"{files.name.source}_outliers.tsv"), outliers, OUTLIER_COLUMNS),
            (files.coverage, coverage, SURFACE_COVERAGE_COLUMNS if files.name.on_surface else COVERAGE_COLUMNS),
            (files.series, result.series, sidecar | {"MissingRegions": missing}),
        ]
        content: dict[Path, str | bytes] = {}
        for kind, png in pictures(result, self.run.reference).items():
            content[files.figure(kind)] = png
        for path, table, description in tables:
            content[path] = to_tsv(table, 6)
            content[path.with_suffix(".json")] = to_json(description)
        write_files(content, stale=[files.sidecar, files.failure])
