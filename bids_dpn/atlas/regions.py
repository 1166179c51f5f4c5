"""An atlas: a table of regions, and a label image in one space."""

import re
from collections.abc import Sequence
from functools import lru_cache
from multiprocessing import parent_process
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.atlas import lookup
from bids_dpn.atlas.data import brainnetome_image
from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.errors import DataError, MissingInputError, UsageError, suggestion
from bids_dpn.io.files import digest, require
from bids_dpn.io.images import Volume, read_volume
from bids_dpn.io.limits import check_limit
from bids_dpn.io.names import MNI_SPACES, Name
from bids_dpn.types import Array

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


def atlas_name(path: Path) -> str:
    """Return the label that an atlas file gives its outputs."""
    name = Name.of(Path(f"_{path.name}"))
    return str(
        name["atlas"]
        or name["segmentation"]
        or re.sub(r"[^a-zA-Z0-9]", "", lookup.image_stem(path).removesuffix("_dseg"))
        or "custom"
    )


def _labels(path: Path, present: Array) -> list[int]:
    """Return the labels among the distinct values of an image."""
    if np.abs(present - present.round()).max() > 1e-3 or present[0] < 0 or present[-1] < 1:
        raise DataError(
            f"{path} is not a label image: it needs one positive whole number per region. "
            "Resample atlases by nearest neighbour."
        )
    labels = np.setdiff1d(present.round().astype(int), [0]).tolist()
    check_limit(path, len(labels), "regions")
    return list(labels)


def read_parcellation(name: str, space: str, path: Path, table: pd.DataFrame | Path | None) -> Parcellation:
    """Read a label image, with its table of regions or that table's file. Without one, regions are named by number."""
    volume = read_volume(path)
    present = np.unique(pd.unique(volume.data.ravel("K")))
    labels = _labels(path, present)
    if table is None:
        regions = numbered_regions(name, labels)
    elif isinstance(table, Path):
        regions = lookup.checked_regions(table, lookup.read_regions(table), labels)
    else:
        regions = lookup.checked_regions(path, table, labels)
    check_limit(path, len(regions), "regions")
    row_of_value = np.searchsorted(regions["index"], present.round(), side="right").astype("i2")
    rows = row_of_value[np.searchsorted(present, volume.data.ravel("F"))].reshape(volume.data.shape, order="F")
    affine = volume.affine.round(3) + 0.0  # adding zero turns -0.0 into 0.0
    key = digest(rows.T, affine, regions["name"].tolist())
    return Parcellation(name, space, regions, Volume(rows, volume.affine), key)


@lru_cache(maxsize=4)
def _load_brainnetome(path: Path, space: str, _changed: int) -> Parcellation:
    return read_parcellation(BRAINNETOME, space, path, brainnetome_regions())


@lru_cache(maxsize=4)
def _load_file(path: Path, table: Path | None, _changed: tuple[int, ...]) -> Parcellation:
    name = Name.of(Path(f"_{path.name}"))
    atlas = read_parcellation(atlas_name(path), name["space"] or name["tpl"], path, table)
    if not table and not parent_process():  # workers load it too
        lookup.say_why_unnamed(path)
    return atlas


def load_atlas(choice: str | Path | None, space: str = "") -> Parcellation:
    """Load Brainnetome in a space, or a label image with the table beside it.

    Without a table, regions are named by number.
    """
    if choice is None or is_brainnetome(str(choice)):
        if space not in MNI_SPACES:
            raise UsageError(
                f"Brainnetome exists in {' and '.join(MNI_SPACES)}, not in {space or 'native space'}. "
                "Give an atlas in that space with --atlas."
            )
        path = brainnetome_image(space)
        return _load_brainnetome(path, space, path.stat().st_ctime_ns)
    path = Path(choice)
    if not is_file(str(choice)):
        raise MissingInputError(
            f"There is no atlas named {choice}.{suggestion(str(choice), [BRAINNETOME])} Give Brainnetome, or the path "
            "of a label image."
        )
    table = lookup.table_beside(require(path))
    changed = tuple(require(file).stat().st_ctime_ns for file in (path, table) if file)
    return _load_file(path, table, changed)
