"""Matching the columns of series to the regions of an atlas, by identity and never by position alone."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import pandas as pd

from bids_dpn.atlas.regions import numbered_regions
from bids_dpn.errors import DataError, listing
from bids_dpn.io.tables import simplified

# These name confounds in most tables, but regions in some atlases. Only an atlas's table can make them regions.
DOUBTFUL = re.compile(r"csf|wm|gm|gs|fd|tr|(white|gr[ae]y).?matter|global", re.IGNORECASE)


def regions_of(headers: Sequence[tuple[str, ...]], atlas: str) -> pd.DataFrame:
    """Make a region table for series that come without an atlas, from every header that resembles the commonest."""
    counts = Counter(headers)
    usual = counts.most_common(1)[0][0]
    if usual[0].startswith("@"):
        return numbered_regions(atlas, range(1, len(usual) + 1))
    similar = [header for header, _ in counts.most_common() if len(set(header) & set(usual)) > len(usual) / 2]
    spellings = {simplified(name) for name in usual}  # another spelling of a usual name is no further region
    others = [name for header in similar for name in header if simplified(name) not in spellings]
    names = list(dict.fromkeys([*usual, *others]))
    if doubtful := [name for name in names if DOUBTFUL.fullmatch(name)]:
        raise DataError(
            f"The series of atlas {atlas} have columns that may not be regions: {listing(doubtful)}. "
            "Remove them, or give --atlas a label image whose table names them."
        )
    if all(name.isdigit() for name in names):
        return numbered_regions(atlas, sorted(map(int, names)))
    return pd.DataFrame({"index": range(1, len(names) + 1), "name": names})


def column_matcher(regions: pd.DataFrame) -> Callable[[tuple[str, ...], object], list[int]]:
    """Return a function that gives each column's region: by name, label, index or '@position'."""
    rows = {f"@{row}": row for row in range(len(regions))}
    for key in ("index", "label", "name"):
        rows |= {str(value): row for row, value in enumerate(regions.get(key, []))}

    def match(header: tuple[str, ...], path: object) -> list[int]:
        if header[0].startswith("@") and len(header) != len(regions):
            raise DataError(
                f"{path} numbers {len(header)} columns from 0, for {len(regions)} regions, so which are missing is "
                "unknown. Name its columns."
            )
        if unknown := [column for column in header if column not in rows]:
            raise DataError(
                f"{path} has columns that are not regions of the atlas: {listing(unknown, 4)}. "
                "Use series and a table of one atlas."
            )
        positions = [rows[column] for column in header]
        counts = Counter(positions)
        if twice := [column for column in header if counts[rows[column]] > 1]:
            raise DataError(f"{path} has more than one column for a region: {listing(twice, 4)}. Give each region one.")
        return positions

    return match
