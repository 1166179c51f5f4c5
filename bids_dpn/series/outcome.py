"""What became of a run: it has a series, it was excluded for its quality, or its files failed."""

from dataclasses import dataclass
from enum import StrEnum
from math import nan
from pathlib import Path
from typing import Any, Self

from bids_dpn.errors import AppError, CannotWriteError, DataError
from bids_dpn.types import Array


class Cause(StrEnum):
    """The kinds of reason for leaving a run out."""

    UNREADABLE = "unreadable"
    TOO_MUCH_MOTION = "too much motion to clean"
    HIGH_MOTION = "high motion"
    REPAIRED = "too many repaired volumes"
    MISSING_REGIONS = "too many missing regions"
    NO_SIGNAL = "no signal"
    TOO_SHORT = "too short"
    TIMING_LOST = "timing lost"


@dataclass(frozen=True)
class Reason:
    """Why a run is left out."""

    cause: Cause
    detail: str

    def __str__(self) -> str:
        """Spell it as the tables do."""
        return f"{self.cause}: {self.detail}"


@dataclass(frozen=True)
class Measures:
    """What is known of a run, with NaN for what is not.

    `repaired` is a share of its volumes. Neither it nor the means of motion count dummy volumes. `start_time` is the
    scan time of the first acquired volume, in seconds. `timing_lost` says that the rows' times cannot be known.
    """

    repetition_time: float = nan
    volumes: float = nan
    mean_fd: float = nan
    mean_rmsd: float = nan
    mean_dvars: float = nan
    repaired: float = nan
    degrees_of_freedom: float = nan
    timing_lost: bool = False
    start_time: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """How we made a series: the cleaning options, the key of the atlas, and how flagged volumes were filled."""

    settings: dict[str, Any]
    atlas_key: str
    repair: str


@dataclass(frozen=True)
class Signal:
    """A series in memory, with a row for each acquired volume.

    `values` is (volumes, regions), z-scored, and NaN for a missing region. `columns` identifies the regions. For each
    volume, `repaired` says whether it was interpolated, and `displacement` is its FD in mm, or NaN. The first
    `dummies` volumes are dummy or non-steady-state ones, and are marked as repaired too.
    """

    values: Array
    columns: tuple[str, ...]
    repaired: Array
    displacement: Array
    dummies: int = 0


@dataclass(frozen=True)
class Series:
    """A run that gives a series.

    `path` is None in a dry run, before the file exists. `recipe` is None for another app's series, and `signal` is
    None until the file is read.
    """

    measures: Measures
    path: Path | None = None
    recipe: Recipe | None = None
    signal: Signal | None = None


@dataclass(frozen=True)
class Excluded:
    """A run whose files are sound, but whose quality leaves no series."""

    reason: Reason


@dataclass(frozen=True)
class Failed:
    """A run whose files cannot be read, or whose series cannot be written."""

    message: str
    exit_code: int = DataError.exit_code

    @classmethod
    def of(cls, error: AppError) -> Self:
        """Record an error. A fault of any input counts as one of the data."""
        if isinstance(error, CannotWriteError):
            return cls(str(error), error.exit_code)
        return cls(str(error))

    @property
    def reason(self) -> Reason:
        """The reason that the tables give."""
        return Reason(Cause.UNREADABLE, self.message)

    @property
    def unwritable(self) -> bool:
        """Whether the fault lies with the output folder."""
        return self.exit_code == CannotWriteError.exit_code


RunOutcome = Series | Excluded | Failed
