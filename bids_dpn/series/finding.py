"""Finding region series, whichever app wrote them."""

from pathlib import Path

from bids_dpn.io.dataset import func_folders, named
from bids_dpn.io.names import Filters, Name
from bids_dpn.series.readers import abide, xcpd


def atlas_of(name: Name) -> str:
    """Return the atlas that a series' name gives."""
    return str(name["atlas"] or name["segmentation"] or "unnamed")


def find_series(root: Path, filters: Filters) -> list[Name]:
    """List every version of the series that pass the filters."""
    names = []
    for files in func_folders(root, filters):
        tables = named(files, "_timeseries.tsv")
        series = [name for name in tables if name["desc"] != "confounds" and name["stat"] in ("", "mean")]
        names += xcpd.without_concatenations(series)
    return [name for name in names or abide.find(root) if name.passes(filters)]
