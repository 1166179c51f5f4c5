"""What every reader reports: how a table's rows lie among the acquired volumes."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bids_dpn.errors import DataError
from bids_dpn.io.files import read_json
from bids_dpn.io.limits import check_limit
from bids_dpn.io.names import Name
from bids_dpn.io.tables import simplified
from bids_dpn.types import Array

GRID = ("space", "cohort", "res", "den")


@dataclass(frozen=True)
class Layout:
    """For each acquired volume, whether it was `censored`, and whether it is `present` as a row of the table.

    `unplaced` counts the further volumes that were dropped at unknown times, and `unmarked` the rows that were
    interpolated at unknown times. The first `dummies` volumes are dummy or non-steady-state ones. `uncertain` says that
    the rows may be displaced in ways that nothing records.
    """

    censored: Array
    present: Array
    unplaced: int = 0
    dummies: int = 0
    unmarked: int = 0
    uncertain: bool = False

    @classmethod
    def whole(cls, rows: int) -> Layout:
        """Return the layout of a table with a sound row for every volume."""
        return cls(np.zeros(rows, bool), np.ones(rows, bool))

    def after_cut(self, dummies: int) -> Layout:
        """Put the dummy volumes that were cut from the start back in front."""
        censored = np.pad(self.censored, (dummies, 0), constant_values=True)
        present = np.pad(self.present, (dummies, 0), constant_values=False)
        return replace(self, censored=censored, present=present, dummies=dummies)


def _belongs(file: Name, series: Name, kinds: tuple[str, ...]) -> bool:
    if file.scan != series.scan:
        return False
    for key, value in file.version.items():
        names_its_kind = key == "desc" and value in kinds
        adds_its_grid = key in GRID and not series[key]
        if value != series[key] and not names_its_kind and not adds_its_grid:
            return False
    return True


def beside(name: Name, ending: str, kinds: tuple[str, ...] = ()) -> Path | None:
    """Find the file of the same scan and version, in the same folder, whose name has this ending.

    Its desc is the series' own, one of `kinds`, or absent. Of several, the one with the most entities is taken.
    """
    candidates = map(Name.of, sorted(name.path.parent.glob(f"{name.participant}_*{ending}")))
    found = [file for file in candidates if _belongs(file, name, kinds)]
    if not found:
        return None
    return min(found, key=lambda file: (-len(file.entities), file.source != name.source)).path


def description(root: Path) -> dict[str, Any]:
    """Return a dataset's description, which is empty if it has none."""
    path = root / "dataset_description.json"
    return read_json(path) if path.is_file() else {}


def generated_by(root: Path, app: str) -> bool:
    """Tell whether a dataset's description names an app, whatever the case and punctuation. `app` has neither."""
    return app in simplified(str(description(root).get("GeneratedBy")))


def volume_count(path: Path, key: str, value: Any) -> int:
    """Return a number of volumes that a file states."""
    if not re.fullmatch(r"\d+(\.0*)?", str(value)):
        raise DataError(f"{path} gives {value} as {key}, which is not a number of volumes. Correct it.")
    count = int(float(value))
    check_limit(path, count, "volumes")
    return count
