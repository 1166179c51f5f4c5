"""The versions of what users store, and the migrations that bring old files up to date as they are read.

To change a format, append a migration to it. That raises its version, and no other format's.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bids_dpn.errors import AppError, DataError, UsageError

Content = dict[str, Any]

SPLINE = "cubic spline"  # how version 0.1.0 filled flagged volumes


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


def _two_groups(content: Content) -> Content:
    """Describe the only kind of target that version 1 has."""
    if "Positive" not in content:
        return {}
    return {
        "TargetType": "groups",
        "Levels": [content["Positive"], content.get("Negative")],
        "Pooled": {},
        "CutFrom": [],
    }


def _add_constants(summary: Content) -> Content:
    """Results 1 to 2: record the numbers that version 0.1.0 ran with, which the methods text quotes."""
    added = _two_groups(summary)
    if "Model" in summary:
        added |= {"Repair": SPLINE if summary["Cleaning"] else None, "Copies": []}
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


def _add_repair_and_stopping(description: Content) -> Content:
    """Models 1 to 2: say how the training series were filled, and whether an inner set chose the epoch.

    Version 1 shows the latter only where training ended early. It has two groups, no calibration and no response path.
    """
    ended_early = description.get("Epochs", 0) < description.get("Spec", {}).get("max_epochs", 0)
    repair = SPLINE if description.get("Cleaning") else None
    added = {"EarlyStopping": ended_early, "Repair": repair, "Calibration": [1.0, 0.0], "Scale": [1.0, 0.0]}
    added |= {"Response": None, "LabelMeans": [description.get("Prevalence")]}
    return description | added | _two_groups(description)


def _add_repair_and_dummies(sidecar: Content) -> Content:
    """Series 1 to 2: name the way of filling, and count the dummy volumes, which version 1 listed as repaired."""
    if "Settings" not in sidecar:
        return sidecar
    dummies = sidecar["Settings"]["dummy_scans"]
    if dummies is None:  # volume 0 has no displacement, so only a dummy volume can begin a flagged stretch there
        repaired = set(sidecar.get("RepairedVolumes", []))
        dummies = next(volume for volume in itertools.count() if volume not in repaired)
    # Version 1 does not say whether the repetition time came from a flag, so it may stand in for one.
    return sidecar | {"Repair": SPLINE, "DummyVolumes": dummies, "GivenRepetitionTime": sidecar.get("RepetitionTime")}


SERIES = Format((_add_repair_and_dummies,))
MODEL = Format((_add_repair_and_stopping,))
CONFIGURATION = Format(key="format_version", fault=UsageError)
RESULTS = Format((_add_constants,))
