"""What every reader reports: how a table's rows lie among the acquired volumes."""

from dataclasses import dataclass
from pathlib import Path

from bids_dpn.io.names import Name
from bids_dpn.types import Array


@dataclass(frozen=True)
class Layout:
    """For each acquired volume, whether it was `censored`, and whether it is `present` as a row of the table.

    `unplaced` counts the further volumes that were dropped at unknown times.
    """

    censored: Array
    present: Array
    unplaced: int = 0


def beside(name: Name, ending: str) -> Path | None:
    """Find the file of the same acquisition, in the same folder, whose name has this ending."""
    candidates = sorted(name.path.parent.glob(f"{name.participant}_*{ending}"))
    return name.companion(map(Name.of, candidates))
