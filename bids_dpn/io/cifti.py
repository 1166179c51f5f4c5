"""Reading CIFTI-2 files: labels and parcels whole, and dense runs a block of greyordinates at a time.

nibabel's own reader takes longer over the XML than a run takes to average, and refuses the zero pixdim of Schaefer's
files. So it reads only the NIfTI header here.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, fromstring

import nibabel as nib
import numpy as np

from bids_dpn.errors import DataError
from bids_dpn.io.files import reading
from bids_dpn.io.greyordinates import BrainModel, Greyordinates
from bids_dpn.io.images import DAMAGED
from bids_dpn.io.limits import check_limit
from bids_dpn.types import Array

CIFTI = "a CIFTI-2 file"
XML_EXTENSION = 32
BLOCK_BYTES = 1 << 22  # with smaller blocks, the calls cost more than the sums
VOXELS_OF_PARCELS = "CIFTI_STRUCTURE_OTHER"  # a parcel does not say which structure its voxels are in
# What the columns and the rows of each kind of file are.
KINDS = {
    "dtseries": ("SERIES", "BRAIN_MODELS"),
    "dlabel": ("LABELS", "BRAIN_MODELS"),
    "ptseries": ("SERIES", "PARCELS"),
}


def is_cifti(path: Path, kind: str | None = None) -> bool:
    """Tell by its name whether a file is CIFTI, of one kind or of any."""
    kinds = [kind] if kind else [*KINDS, "dscalar"]
    return path.name.endswith(tuple(f".{kind}.nii" for kind in kinds))


def _integers(element: Element | None, limits: tuple[int, ...]) -> Array:
    """Read a list of vertices, or (n, 3) voxels, each of whose indices is under its limit."""
    text = "" if element is None else element.text or ""
    indices = np.fromstring(text.strip(), "i8", sep=" ").reshape(-1, len(limits))
    if ((indices < 0) | (indices >= limits)).any():
        raise ValueError("a vertex or voxel lies outside its grid")
    return indices if len(limits) > 1 else indices[:, 0]


@dataclass(frozen=True)
class Cifti:
    """An opened file. It stores a row for each greyordinate or parcel, with a column for each volume or map."""

    path: Path
    header: Any
    of_columns: Element
    of_rows: Element

    @property
    def n_columns(self) -> int:
        """The number of volumes or maps."""
        return int(self.header["dim"][5])

    @property
    def n_rows(self) -> int:
        """The number of greyordinates or parcels."""
        return int(self.header["dim"][6])

    @property
    def nbytes(self) -> int:
        """The size of its values."""
        return int(self.n_rows * self.n_columns * self.header.get_data_dtype().itemsize)

    @property
    def step(self) -> float | None:
        """The seconds between volumes that the header states."""
        if self.of_columns.get("SeriesUnit") != "SECOND":
            return None
        with reading(self.path, CIFTI, DAMAGED):
            return float(self.of_columns.attrib["SeriesStep"]) * 10.0 ** int(self.of_columns.get("SeriesExponent", 0))

    def _grid(self) -> tuple[tuple[int, ...], Array]:
        """Return the shape of the grid of voxels, and its affine in mm."""
        volume = self.of_rows.find("Volume")
        if volume is None:
            return (1, 1, 1), np.eye(4)
        shape = tuple(map(int, volume.attrib["VolumeDimensions"].split(",")))
        check_limit(self.path, shape[0] * shape[1] * shape[2], "voxels a volume")
        (matrix,) = volume.iter("TransformationMatrixVoxelIndicesIJKtoXYZ")
        affine = np.array(str(matrix.text).split(), "f8").reshape(4, 4)
        affine[:3] *= 10.0 ** (int(matrix.attrib["MeterExponent"]) + 3)
        if not abs(np.linalg.det(affine)) > 0:
            raise ValueError("its voxels have no place in the world")
        return shape, affine

    def _mesh(self, element: Element) -> int:
        mesh = int(element.attrib["SurfaceNumberOfVertices"])
        check_limit(self.path, mesh, "greyordinates")
        return mesh

    def _model(self, element: Element, shape: tuple[int, ...]) -> BrainModel:
        structure = element.attrib["BrainStructure"]
        if element.attrib["ModelType"] == "CIFTI_MODEL_TYPE_VOXELS":
            return BrainModel(structure, _integers(element.find("VoxelIndicesIJK"), shape))
        mesh = self._mesh(element)
        return BrainModel(structure, _integers(element.find("VertexIndices"), (mesh,)), mesh)

    @cached_property
    def greyordinates(self) -> Greyordinates:
        """What the rows of a dense file stand for."""
        with reading(self.path, CIFTI, DAMAGED):
            shape, affine = self._grid()
            elements = sorted(self.of_rows.iter("BrainModel"), key=lambda element: int(element.attrib["IndexOffset"]))
            found = Greyordinates(tuple(self._model(element, shape) for element in elements), shape, affine)
            if len(found) != self.n_rows:
                raise ValueError(f"it describes {len(found)} greyordinates, and holds {self.n_rows}")
        return found

    def label_names(self) -> dict[int, str]:
        """Return the name of each label of a dlabel file."""
        with reading(self.path, CIFTI, DAMAGED):
            return {int(label.attrib["Key"]): label.text or "" for label in self.of_columns.iter("Label")}

    def parcel_names(self) -> list[str]:
        """Return the name of each row of a parcellated file."""
        names = [parcel.get("Name", "") for parcel in self.of_rows.iter("Parcel")]
        if len(names) != self.n_rows:
            raise DataError(f"{self.path} names {len(names)} parcels, and holds {self.n_rows}. {DAMAGED}")
        return names

    def parcels(self) -> tuple[Greyordinates, Array]:
        """Return the greyordinates of all parcels, and the number of each one's parcel, from 1."""
        models, labels = [], []
        with reading(self.path, CIFTI, DAMAGED):
            shape, affine = self._grid()
            meshes = {surface.attrib["BrainStructure"]: self._mesh(surface) for surface in self.of_rows.iter("Surface")}
            for structure, mesh in (meshes | {VOXELS_OF_PARCELS: 0}).items():
                tag = f"Vertices[@BrainStructure='{structure}']" if mesh else "VoxelIndicesIJK"
                limits = (mesh,) if mesh else shape
                parts = [_integers(parcel.find(tag), limits) for parcel in self.of_rows.iter("Parcel")]
                if any(map(len, parts)):
                    models.append(BrainModel(structure, np.concatenate(parts), mesh))
                    labels.append(np.repeat(np.arange(1, len(parts) + 1), list(map(len, parts))))
            return Greyordinates(tuple(models), shape, affine), np.concatenate(labels)

    def blocks(self, wanted: Array) -> Iterator[tuple[slice, Array]]:
        """Yield each block of rows that has a `wanted` one, with its scaled values, in a buffer that is used again."""
        stored = self.header.get_data_dtype()
        real = np.promote_types(stored, "f4").newbyteorder("=")
        row_bytes = self.n_columns * stored.itemsize
        buffer = np.empty((max(BLOCK_BYTES // row_bytes, 1), self.n_columns), stored)
        with reading(self.path, CIFTI, DAMAGED), self.path.open("rb") as file:
            slope, intercept = self.header.get_slope_inter()
            for start in range(0, self.n_rows, len(buffer)):
                rows = slice(start, min(start + len(buffer), self.n_rows))
                if not wanted[rows].any():
                    continue
                block = buffer[: rows.stop - start]
                file.seek(self.header.get_data_offset() + start * row_bytes)
                if file.readinto(block.view("u1").data) != block.nbytes:
                    raise EOFError("it ends early")
                if slope is not None and (slope, intercept) != (1, 0):
                    yield rows, block * np.float64(slope) + intercept
                else:
                    yield rows, block.astype(real, copy=False)

    def values(self) -> Array:
        """Return all (rows, columns) of a small file."""
        check_limit(self.path, self.nbytes, "bytes")
        return np.concatenate([block.copy() for _, block in self.blocks(np.ones(self.n_rows, bool))])


def _index_maps(header: Any) -> list[Element]:
    """Return the XML that describes the columns, and that of the rows."""
    (xml,) = (extension.content for extension in header.extensions if extension.get_code() == XML_EXTENSION)
    root = fromstring(xml.rstrip(b"\0"))
    if not root.attrib["Version"].startswith("2"):
        raise ValueError("it is CIFTI-1, which wb_command -file-convert updates")
    by_dimension = {
        dimension: element
        for element in root.iter("MatrixIndicesMap")
        for dimension in element.attrib["AppliesToMatrixDimension"].split(",")
    }
    return [by_dimension["0"], by_dimension["1"]]


def open_cifti(path: Path, kind: str) -> Cifti:
    """Read the header of a dtseries, dlabel or ptseries file, and refuse one that is too large, or cut short."""
    with reading(path, CIFTI, DAMAGED), path.open("rb") as file:
        header = nib.Nifti2Header(file.read(nib.Nifti2Header.sizeof_hdr), check=False)
        if header["magic"] != b"n+2" or header["dim"][0] != 6 or header["dim"][5:7].min() < 1:
            raise ValueError("it lacks the header of one")
        check_limit(path, int(header["dim"][5]), "volumes")
        check_limit(path, int(header["dim"][6]), "regions" if kind == "ptseries" else "greyordinates")
        check_limit(path, header.get_data_offset(), "bytes")
        file.seek(0)
        header = nib.Nifti2Header.from_fileobj(file, check=False)
        cifti = Cifti(path, header, *_index_maps(header))
        if path.stat().st_size < header.get_data_offset() + cifti.nbytes:
            raise EOFError("it ends early")
    held = [element.get("IndicesMapToDataType", "") for element in (cifti.of_columns, cifti.of_rows)]
    if held != [f"CIFTI_INDEX_TYPE_{axis}" for axis in KINDS[kind]] or header.get_data_dtype().kind not in "iuf":
        raise DataError(f"{path} is not a {kind} file of real numbers. Check that it is the right file.")
    return cifti
