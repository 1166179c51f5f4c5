"""An atlas: a table of regions, and a label image in one space."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from multiprocessing import parent_process
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.atlas import lookup, templateflow
from bids_dpn.atlas.data import brainnetome_image
from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.atlas.surface import SurfaceParcellation
from bids_dpn.atlas.voxels import VoxelParcellation
from bids_dpn.errors import DataError, UsageError, listing
from bids_dpn.io.cifti import is_cifti, open_cifti
from bids_dpn.io.files import digest, require
from bids_dpn.io.greyordinates import Dense
from bids_dpn.io.images import Volume, read_volume
from bids_dpn.io.limits import check_limit
from bids_dpn.io.names import MNI_SPACES, SURFACE_SPACE
from bids_dpn.io.tables import tidy
from bids_dpn.types import Array

BRAINNETOME = "Brainnetome"
BRAINNETOME_SPACES = (*MNI_SPACES, SURFACE_SPACE)

type Table = pd.DataFrame | Path | None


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
    return choice is not None and not re.fullmatch(r"[^\W_]+(:[^\W_]+)?", choice)


def atlas_labels(choice: str | None) -> tuple[str, str]:
    """Return the label that an atlas gives its outputs, and that of its family, which has all its sizes."""
    if choice is None or is_brainnetome(choice):
        return BRAINNETOME, BRAINNETOME
    if is_file(choice):
        family, variant = lookup.family_and_variant(Path(choice))
    else:
        family, _, variant = (templateflow.spelled(choice) or choice).partition(":")
    return family + variant, family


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


def _rows(path: Path, values: Array, present: Array, regions: pd.DataFrame) -> Array:
    """Replace each of the values, whose distinct ones are `present`, by its row in `regions` plus one."""
    check_limit(path, len(regions), "regions")
    row_of_value = np.searchsorted(regions["index"], present.round(), side="right").astype("i2")
    return row_of_value[np.searchsorted(present, values)]


def _of_voxels(name: str, space: str, path: Path, table: Table) -> VoxelParcellation:
    volume = read_volume(path)
    present = np.unique(pd.unique(volume.data.ravel("K")))
    labels = _labels(path, present)
    if table is None:
        regions = numbered_regions(name, labels)
    elif isinstance(table, Path):
        regions = lookup.checked_regions(table, lookup.read_regions(table), labels)
    else:
        regions = lookup.checked_regions(path, table, labels)
    rows = _rows(path, volume.data.ravel("F"), present, regions).reshape(volume.data.shape, order="F")
    affine = volume.affine.round(3) + 0.0  # adding zero turns -0.0 into 0.0
    key = digest(rows.T, affine, regions["name"].tolist())
    return VoxelParcellation(name, space, regions, key, Volume(rows, volume.affine))


def _dense_labels(path: Path) -> Dense:
    """Read a dlabel file, or the parcels of a ptseries file. Labels that are named as no region become 0."""
    if is_cifti(path, "ptseries"):
        cifti = open_cifti(path, "ptseries")
        greyordinates, labels = cifti.parcels()
        return Dense(labels, greyordinates, dict(enumerate(map(tidy, cifti.parcel_names()), 1)))
    cifti = open_cifti(path, "dlabel")
    if cifti.n_columns > 1:
        raise DataError(
            f"{path} holds {cifti.n_columns} atlases, where one is needed. "
            "Take one out with wb_command -cifti-merge OUT.dlabel.nii -cifti FILE -column 1."
        )
    names = {label: tidy(name) for label, name in cifti.label_names().items()}
    background = [label for label, name in names.items() if lookup.names_no_region(name)]
    labels = np.nan_to_num(cifti.values()[:, 0])
    return Dense(np.where(np.isin(labels, background), 0, labels), cifti.greyordinates, names)


def _of_greyordinates(name: str, space: str, path: Path, table: Table) -> SurfaceParcellation:
    dense = _dense_labels(path)
    names, present = dense.names or {}, np.unique(dense.data)
    labels = _labels(path, present)
    if table is None:  # a dlabel may name many labels that it does not use, but even an empty parcel has a column
        listed = list(names) if is_cifti(path, "ptseries") else labels
        table = pd.DataFrame({"index": listed, "name": [names.get(label) for label in listed]})
    if isinstance(table, Path):
        regions = lookup.checked_regions(table, lookup.renumbered(lookup.read_regions(table), names, labels), labels)
    else:
        regions = lookup.checked_regions(path, table, labels)
    rows = _rows(path, dense.data, present, regions)
    models = dense.greyordinates.models
    places = [part for model in models for part in (model.structure, model.mesh, model.indices)]
    key = digest(rows, *places, regions["name"].tolist())
    return SurfaceParcellation(name, space or SURFACE_SPACE, regions, key, rows, dense.greyordinates)


def read_parcellation(name: str, space: str, path: Path, table: Table) -> Parcellation:
    """Read a label image, with its table of regions or that table's file.

    Without one, a CIFTI file's regions have the names in it, and a volume's are named by number.
    """
    read = _of_greyordinates if is_cifti(path) else _of_voxels
    return read(name, space, path, table)


@lru_cache(maxsize=4)
def _load_brainnetome(path: Path, space: str, _changed: int) -> Parcellation:
    return read_parcellation(BRAINNETOME, space, path, brainnetome_regions())


@lru_cache(maxsize=4)
def _load_file(path: Path, table: Path | None, _changed: tuple[int, ...]) -> Parcellation:
    name = lookup.name_of(path)
    label, family = atlas_labels(str(path))
    atlas = read_parcellation(family, name["space"] or name["tpl"], path, table)
    if not table and not is_cifti(path) and not parent_process():  # workers load it too
        lookup.say_why_unnamed(path)
    return replace(atlas, name=label)


def load_atlas(choice: str | Path | None, space: str = "") -> Parcellation:
    """Load Brainnetome or an atlas of TemplateFlow in a space, or a label image with the table beside it."""
    if choice is None or is_brainnetome(str(choice)):
        if space not in BRAINNETOME_SPACES:
            raise UsageError(
                f"Brainnetome exists in {listing(BRAINNETOME_SPACES)}, not in {space or 'native space'}. "
                "Give an atlas in that space with --atlas."
            )
        path = brainnetome_image(space)
        return _load_brainnetome(path, space, path.stat().st_ctime_ns)
    if is_file(str(choice)):
        path = require(Path(choice))
        table = lookup.table_beside(path)
    else:
        path, table = templateflow.atlas_files(str(choice), space)
    changed = tuple(require(file).stat().st_ctime_ns for file in (path, table) if file)
    return _load_file(path, table, changed)
