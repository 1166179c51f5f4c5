"""Opening what the group level wrote."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import pandas as pd

from bids_dpn.errors import MissingInputError, UsageError, listing
from bids_dpn.io.files import read_json, reading
from bids_dpn.io.results import SUMMARY, Results, table_names


@dataclass(frozen=True, repr=False)
class AnalysisResults:
    """One analysis: the content of its summary.json, its `tables`, and its `maps` with their `sidecars`.

    A table's key is its suffix, and it is also an attribute: `results.moments`. A map's key is its file's name without
    the task, the atlas and the extension. An image's data are read when they are first used.
    """

    folder: Path
    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    maps: dict[str, Any]
    sidecars: dict[str, dict[str, Any]]

    def __getattr__(self, name: str) -> pd.DataFrame:
        """Return a table."""
        tables = vars(self).get("tables", {})
        if name not in tables:
            raise AttributeError(f"These results have no table {name}. They have: {listing(tables, len(tables))}.")
        return tables[name]

    def __repr__(self) -> str:
        """List the tables, and count the maps."""
        return f"<Results in {self.folder}: {len(self.maps)} maps, and the tables {', '.join(self.tables)}>"


def _analysis_folder(path: Path) -> Path:
    if (path / SUMMARY).exists():
        return path
    found = sorted(summary.parent for summary in path.glob(f"group/[!.]*/{SUMMARY}"))
    if not found:
        raise MissingInputError(f"{path} holds no results. Give an analysis folder, OUTPUT_DIR/group/<analysis>.")
    if len(found) > 1:
        raise UsageError(f"{path} holds several analyses: {listing(found)}. Give one of them.")
    return found[0]


def load_results(folder: str | os.PathLike[str]) -> AnalysisResults:
    """Open OUTPUT_DIR/group/<analysis>, or an output folder that holds one analysis."""
    results = Results.open(_analysis_folder(Path(folder)))
    tables = {name: results.read(name) for name in table_names() if results.path(f"{name}.tsv").exists()}
    maps, sidecars = {}, {}
    for path in sorted((results.folder / "maps").glob(f"{results.prefix}_*.nii*")):
        name = path.name.removeprefix(f"{results.prefix}_").partition(".")[0]
        with reading(path, "an image", "Run the analysis again."):
            maps[name] = nib.load(path)
        if (sidecar := results.path(f"{name}.json", "maps")).exists():
            sidecars[name] = read_json(sidecar)
    return AnalysisResults(results.folder, results.summary(), tables, maps, sidecars)
