"""Names and content of the files that the participant level writes for a run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bids_dpn.errors import DataError
from bids_dpn.formats import SERIES
from bids_dpn.io.files import read_json
from bids_dpn.io.names import Name
from bids_dpn.series.outcome import Cause, Excluded, Failed, Measures, Reason, Recipe, RunOutcome, Series


def series_of(sidecar: dict[str, Any], path: Path | None) -> Series:
    """Describe the series at `path` by our own sidecar. Dummy volumes do not count in the share that is repaired."""
    volumes, dummies = sidecar["NumberOfVolumes"], sidecar["DummyVolumes"]
    measures = Measures(
        repetition_time=float(sidecar["RepetitionTime"]),
        volumes=volumes,
        mean_fd=sidecar["MeanFramewiseDisplacement"],
        repaired=(len(sidecar["RepairedVolumes"]) - dummies) / (volumes - dummies),
        degrees_of_freedom=sidecar["DegreesOfFreedom"],
        start_time=sidecar.get("StartTime", 0.0),
    )
    recipe = None
    if "Settings" in sidecar:
        recipe = Recipe(sidecar["Settings"], sidecar["AtlasKey"], sidecar["Repair"])
    return Series(measures, path, recipe)


def outcome_of(record: dict[str, Any], path: Path) -> RunOutcome:
    """Decode a stored record: the sidecar of the series at `path`, or what `failure_record` returned."""
    if "Reason" not in record:
        return series_of(record, path)
    if record["ExitCode"]:
        return Failed(record["Reason"], record["ExitCode"])
    cause, _, detail = record["Reason"].partition(": ")
    return Excluded(Reason(Cause(cause), detail))


def failure_record(outcome: Excluded | Failed) -> dict[str, Any]:
    """Encode why a run has no series."""
    if isinstance(outcome, Excluded):
        return {"Reason": str(outcome.reason), "ExitCode": 0}
    return {"Reason": outcome.message, "ExitCode": outcome.exit_code}


def read_record(path: Path) -> dict[str, Any]:
    """Read a sidecar or a failure of ours. A damaged one counts as a failure, so its run is extracted again."""
    try:
        record = read_json(path)
    except DataError as error:
        return failure_record(Failed.of(error))
    return SERIES.upgraded(record, path)


@dataclass(frozen=True)
class RunFiles:
    """The output files of one run and atlas."""

    output: Path
    name: Name
    atlas: str

    @property
    def subject(self) -> Path:
        """The participant's folder."""
        return self.output / f"sub-{self.name['subject']}"

    @property
    def stem(self) -> str:
        """The entities shared by the files that depend on the atlas."""
        return f"{self.name.source}_space-{self.name['space'] or 'native'}_atlas-{self.atlas}"

    def func(self, filename: str) -> Path:
        """Return a path in the run's func folder."""
        if session := self.name["session"]:
            return self.subject / f"ses-{session}" / "func" / filename
        return self.subject / "func" / filename

    @property
    def series(self) -> Path:
        """The series."""
        return self.func(f"{self.stem}_stat-mean_timeseries.tsv")

    @property
    def sidecar(self) -> Path:
        """The series' sidecar. It is written last, so the run is finished once it exists."""
        return self.series.with_suffix(".json")

    @property
    def motion(self) -> Path:
        """The motion trace."""
        return self.func(f"{self.name.source}_motion.tsv")

    @property
    def coverage(self) -> Path:
        """Each region's share of usable voxels."""
        return self.func(f"{self.stem}_stat-coverage_bold.tsv")

    @property
    def failure(self) -> Path:
        """Why the last attempt gave no series."""
        return self.subject / "log" / f"{self.stem}.json"

    def figure(self, kind: str) -> Path:
        """Return the path of a quality picture."""
        return self.subject / "figures" / f"{self.stem}_desc-{kind}_bold.png"

    def record(self) -> dict[str, Any]:
        """Return what the last attempt left: its failure, else its sidecar, else nothing."""
        if self.failure.exists():
            return read_record(self.failure)
        if self.sidecar.exists() and self.series.exists():
            return read_record(self.sidecar)
        return {}

    def outcome(self) -> RunOutcome | None:
        """Return how the last attempt ended, if there was one."""
        record = self.record()
        return outcome_of(record, self.series) if record else None
