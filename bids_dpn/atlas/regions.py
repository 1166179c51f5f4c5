"""An atlas: a table of regions, and a label image in one space."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.atlas.data import brainnetome_image
from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.errors import DataError, MissingInputError, UsageError, listing, suggestion
from bids_dpn.io.files import digest, require
from bids_dpn.io.images import Volume, read_volume
from bids_dpn.io.limits import check_limit
from bids_dpn.io.names import MNI_SPACES, Name
from bids_dpn.io.numbers import to_numbers
from bids_dpn.io.tables import read_table, simplified

BRAINNETOME = "Brainnetome"


def brainnetome_regions() -> pd.DataFrame:
    """Return the 246 regions with their Dev-Atlas networks."""
    return pd.read_csv(Path(__file__).with_name("regions.tsv"), sep="\t")


def numbered_regions(atlas: str, labels: Sequence[int]) -> pd.DataFrame:
    """Return a table for regions that have nothing but their labels."""
    return pd.DataFrame({"index": labels, "name": [f"{atlas}_{label:03d}" for label in labels]})


def is_brainnetome(choice: str | None) -> bool:
    """Tell whether --atlas means the default."""
    return choice is None or choice.casefold() == BRAINNETOME.casefold()


def is_file(choice: str | None) -> bool:
    """Tell whether --atlas is a path rather than a name."""
    return choice is not None and not choice.isalnum()


def _stem(path: Path) -> str:
    return re.sub(r"\.nii(\.gz)?$", "", path.name)


def atlas_name(path: Path) -> str:
    """Return the label that an atlas file gives its outputs."""
    name = Name.of(Path(f"_{path.name}"))
    return str(
        name["atlas"]
        or name["segmentation"]
        or re.sub(r"[^a-zA-Z0-9]", "", _stem(path).removesuffix("_dseg"))
        or "custom"
    )


def _table_beside(path: Path) -> Path | None:
    tables = [path.with_name(_stem(path) + extension) for extension in (".tsv", ".csv")]
    tables += sorted(path.parent.glob(f"*atlas-{atlas_name(path)}_dseg.tsv"))
    return next((table for table in tables if table.exists() or table.is_symlink()), None)


def _read_regions(path: Path) -> pd.DataFrame:
    table = read_table(path, ["index", "id"]).rename(columns=simplified)
    table = table.loc[:, ~table.columns.duplicated()]
    index = to_numbers(table.index.to_series()).to_numpy()
    column = next((column for column in ("name", "label") if column in table), None)
    if column is None or not all(number.is_integer() for number in index):
        raise DataError(
            f"{path} needs a column index of whole numbers and a column name. Add them, one row per region."
        )
    extra = ["network", "system"] if {"network", "system"} <= set(table) else []
    regions = table[extra].assign(index=index.astype(int), name=table[column]).reset_index(drop=True)
    regions = regions[regions["index"] > 0].sort_values("index", ignore_index=True)
    for key in ("index", "name"):
        if (bad := regions[key].duplicated() | regions[key].isna()).any():
            raise DataError(
                f"{path} repeats or lacks the {key} of regions {listing(regions['index'][bad])}. "
                "Give each region its own."
            )
    return regions[["index", "name", *extra]]


def read_parcellation(name: str, space: str, path: Path, regions: pd.DataFrame | None) -> Parcellation:
    """Read a label image. Without a table of `regions`, in order of index, they are named by number."""
    volume = read_volume(path)
    present = np.unique(pd.unique(volume.data.ravel("K")))
    if np.abs(present - present.round()).max() > 1e-3 or present[0] < 0 or present[-1] < 1:
        raise DataError(
            f"{path} is not a label image: it needs one positive whole number per region. "
            "Resample atlases by nearest neighbour."
        )
    labels = np.setdiff1d(present.round().astype(int), [0])
    check_limit(path, len(labels), "regions")
    if regions is None:
        regions = numbered_regions(name, labels.tolist())
    check_limit(path, len(regions), "regions")
    if len(unknown := np.setdiff1d(labels, regions["index"])):
        raise DataError(
            f"{path} holds labels that its table does not name: {listing(unknown)}. Add them to the TSV beside it."
        )
    position = np.searchsorted(regions["index"], present.round(), side="right").astype("i2")
    rows = position[np.searchsorted(present, volume.data.ravel("F"))].reshape(volume.data.shape, order="F")
    affine = volume.affine.round(3) + 0.0  # adding zero turns -0.0 into 0.0
    key = digest(rows.T, affine, regions["name"].tolist())
    return Parcellation(name, space, regions, Volume(rows, volume.affine), key)


@lru_cache(maxsize=4)
def _load(path: Path, _changed: tuple[int, ...], space: str | None) -> Parcellation:
    if space:
        return read_parcellation(BRAINNETOME, space, path, brainnetome_regions())
    name, table = Name.of(Path(f"_{path.name}")), _table_beside(path)
    regions = _read_regions(table) if table else None
    return read_parcellation(atlas_name(path), name["space"] or name["tpl"], path, regions)


def load_atlas(choice: str | Path | None, space: str = "") -> Parcellation:
    """Load Brainnetome in a space, or a label image with the TSV beside it.

    Without a TSV, regions are named by number.
    """
    if choice is None or is_brainnetome(str(choice)):
        if space not in MNI_SPACES:
            raise UsageError(
                f"Brainnetome exists in {' and '.join(MNI_SPACES)}, not in {space or 'native space'}. "
                "Give an atlas in that space with --atlas."
            )
        path = brainnetome_image(space)
        return _load(path, (path.stat().st_mtime_ns,), space)
    path = Path(choice)
    if not is_file(str(choice)):
        raise MissingInputError(
            f"There is no atlas named {choice}.{suggestion(str(choice), [BRAINNETOME])} Give Brainnetome, or the path "
            "of a label image."
        )
    files = [file for file in (path, _table_beside(path)) if file]
    return _load(path, tuple(require(file).stat().st_mtime_ns for file in files), None)
