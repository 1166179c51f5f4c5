"""The versions of what users store, and the migrations that bring old files up to date as they are read.

To change a format, append a migration to it. That raises its version, and no other format's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bids_dpn.errors import AppError, DataError, UsageError

Content = dict[str, Any]


@dataclass(frozen=True)
class Format:
    """A kind of stored file. `migrations[0]` turns version 1 into 2, the next 2 into 3, and so on."""

    migrations: tuple[Callable[[Content], Content], ...] = ()
    key: str = "FormatVersion"
    fault: type[AppError] = DataError

    @property
    def version(self) -> int:
        """The version that this release writes."""
        return len(self.migrations) + 1

    def stamped(self, content: Content) -> Content:
        """Return the content with the current version, ready to be written."""
        return {self.key: self.version} | content

    def upgraded(self, content: Content, path: Path) -> Content:
        """Return the content of the file `path` in the current version. Without a version, it is taken as current."""
        version = content.get(self.key, self.version)
        if not isinstance(version, int) or version < 1:
            raise self.fault(f"{path} gives {version!r} as its {self.key}. Restore the file as it was written.")
        if version > self.version:
            raise self.fault(f"{path} has format version {version}, from a newer bids_dpn. Upgrade to read it.")
        for migrate in self.migrations[version - 1 :]:
            content = migrate(content)
        return content | {self.key: self.version}


def _add_constants(summary: Content) -> Content:
    """Results 1 to 2: record the numbers that version 0.1.0 ran with, which the methods text quotes."""
    added: Content = {}
    if "Model" in summary:
        added |= {"Lag": 4.0, "Bootstraps": 1000, "ModelConstants": {"members": 5, "stopping_folds": 10}}
    if "NotTimeLocked" in summary:
        added |= {"TopRegions": 12, "TopCells": 0.05}
    if "AdjustedFor" in summary:
        added |= {"ContrastPermutations": 1999, "Widening": 2**0.5}
    if "LatentFeatures" in summary:
        added |= {"PLSCDraws": 5000}
    if summary.get("Options", {}).keys() & {"stimulus", "annotation_file", "ratings_file"}:
        added |= {"EmotionPrompts": 30}
    return summary | added


def _add_early_stopping(description: Content) -> Content:
    """Models 1 to 2: say whether an inner set chose the epoch. Version 1 shows it only where training ended early."""
    ended_early = description.get("Epochs", 0) < description.get("Spec", {}).get("max_epochs", 0)
    return description | {"EarlyStopping": ended_early}


SERIES = Format()
MODEL = Format((_add_early_stopping,))
CONFIGURATION = Format(key="format_version", fault=UsageError)
RESULTS = Format((_add_constants,))
