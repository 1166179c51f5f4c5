"""The vertices and voxels that the rows of a CIFTI file stand for, and maps of them."""

import colorsys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine

from bids_dpn.io.images import Volume
from bids_dpn.types import Array

ABSENT = -1
GOLDEN_RATIO = 0.618  # as a step of hue, it keeps neighbouring labels apart


class GridError(ValueError):
    """Two files' greyordinates are not on one mesh, or not on one grid of voxels."""


@dataclass(frozen=True)
class BrainModel:
    """One structure's greyordinates: (n,) vertices of a surface that has `mesh` of them, or else (n, 3) voxels."""

    structure: str
    indices: Array
    mesh: int = 0


@dataclass(frozen=True)
class Greyordinates:
    """Structures in the order of a file's rows. Their voxels lie on a grid of `shape`, placed by `affine`."""

    models: tuple[BrainModel, ...]
    shape: tuple[int, ...]
    affine: Array

    def __len__(self) -> int:
        """Count them."""
        return sum(len(model.indices) for model in self.models)

    def with_rows(self) -> Iterator[tuple[BrainModel, Array]]:
        """Yield each structure with the numbers of its rows."""
        start = 0
        for model in self.models:
            yield model, np.arange(start, start + len(model.indices))
            start += len(model.indices)

    @property
    def meshes(self) -> dict[str, int]:
        """The number of vertices of each whole surface."""
        return {model.structure: model.mesh for model in self.models if model.mesh}

    @property
    def has_voxels(self) -> bool:
        """Whether any structure is of voxels."""
        return not all(model.mesh for model in self.models)

    def on_surface(self, values: Array, structure: str, mesh: int, elsewhere: int = 0) -> Array:
        """Spread a value for each row over all the vertices of one surface."""
        surface = np.full(mesh, elsewhere, values.dtype)
        for model, rows in self.with_rows():
            if model.mesh and model.structure == structure:
                surface[model.indices] = values[rows]
        return surface

    def in_volume(self, values: Array, elsewhere: int = 0) -> Volume:
        """Spread a value for each row over the grid of voxels."""
        volume = np.full(self.shape, elsewhere, values.dtype)
        for model, rows in self.with_rows():
            if not model.mesh:
                volume[tuple(model.indices.T)] = values[rows]
        return Volume(volume, self.affine)

    def _check_grids(self, other: Greyordinates) -> None:
        for structure, mesh in self.meshes.items():
            if (theirs := other.meshes.get(structure, mesh)) != mesh:
                raise GridError(f"a hemisphere has {theirs:,} vertices in one and {mesh:,} in the other")
        if self.has_voxels and other.has_voxels:
            transform = np.linalg.inv(other.affine) @ self.affine
            is_whole = np.allclose(transform, transform.round(), atol=0.01)
            if not is_whole or not np.isclose(abs(np.linalg.det(transform)), 1, atol=0.01):
                raise GridError("their voxels differ in size or position")

    def rows_in(self, other: Greyordinates) -> Array:
        """Return the row of `other` that holds each of these greyordinates, or `ABSENT`.

        A vertex is known by its surface and number, and a voxel by its place in the world. Files differ in order.
        """
        self._check_grids(other)
        numbers = np.arange(len(other), dtype="i4")
        of_voxels = other.in_volume(numbers, ABSENT)
        found = []
        for model in self.models:
            if model.mesh:
                found.append(other.on_surface(numbers, model.structure, model.mesh, ABSENT)[model.indices])
            else:
                found.append(of_voxels.at(apply_affine(self.affine, model.indices), ABSENT))
        return np.concatenate(found)

    def _axis(self) -> Any:
        vertices, voxels = np.full(len(self), -1), np.full((len(self), 3), -1)
        for model, rows in self.with_rows():
            (vertices if model.mesh else voxels)[rows] = model.indices
        names = np.repeat([model.structure for model in self.models], [len(model.indices) for model in self.models])
        return nib.cifti2.BrainModelAxis(names, voxels, vertices, self.affine, self.shape, self.meshes)

    def header(self, first_axis: Any, intent: str) -> bytes:
        """Return all that comes before the values in a CIFTI-2 file of one float32 map."""
        values = np.zeros((1, len(self)), "f4")
        image = nib.Cifti2Image(values, (first_axis, self._axis()))
        image.nifti_header.set_intent(intent)
        return image.to_bytes()[: -values.nbytes]

    @cached_property
    def scalar_header(self) -> bytes:
        """The header of a dscalar file. All maps share it, since nibabel takes most of a second to write one."""
        return self.header(nib.cifti2.ScalarAxis(["map"]), "ConnDenseScalar")


@dataclass(frozen=True)
class Dense:
    """A value for each greyordinate. With `names`, by value, they are labels."""

    data: Array
    greyordinates: Greyordinates
    names: dict[int, str] | None = None

    @property
    def extension(self) -> str:
        """How its file's name ends."""
        return ".dlabel.nii" if self.names else ".dscalar.nii"

    def to_bytes(self) -> bytes:
        """Return the content of a CIFTI-2 file."""
        values = self.data.astype("f4").tobytes()
        if not self.names:
            return self.greyordinates.scalar_header + values
        table = {0: ("???", (1.0, 1.0, 1.0, 0.0))}
        for label, name in self.names.items():
            table[label] = name, (*colorsys.hsv_to_rgb(label * GOLDEN_RATIO % 1, 0.6, 0.9), 1.0)
        return self.greyordinates.header(nib.cifti2.LabelAxis(["regions"], table), "ConnDenseLabel") + values
