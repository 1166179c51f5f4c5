"""Sizes that are refused from a header or a file's length, before anything is allocated."""

from pathlib import Path

from bids_dpn.errors import DataError

LIMITS = {
    "volumes": 20_000,
    "voxels a volume": 100_000_000,
    "greyordinates": 2_000_000,
    "regions": 2_000,
    "bytes": 500_000_000,
}


def check_limit(path: Path, count: int, unit: str) -> None:
    """Refuse a file that has more than the limit of `unit`."""
    if count > LIMITS[unit]:
        raise DataError(
            f"{path} has {count:,} {unit}; the limit is {LIMITS[unit]:,}. "
            "Check that it is the right file, or use a smaller one."
        )
