"""Reading NIfTI images: small ones whole, and BOLD runs a volume at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

import nibabel as nib
import numpy as np
from isal import igzip
from scipy import ndimage

from bids_dpn.errors import DataError
from bids_dpn.io.files import reading
from bids_dpn.io.limits import check_limit
from bids_dpn.types import Array

IMAGE = "a NIfTI image"
DAMAGED = "It may be truncated or corrupt: copy or download it again."


class Image(Protocol):
    """A map of the brain that can be written."""

    @property
    def extension(self) -> str:
        """How its file's name ends."""

    def to_bytes(self) -> bytes:
        """Return the content of its file."""


@dataclass(frozen=True)
class Volume:
    """A 3D array and its voxel-to-world affine."""

    data: Array
    affine: Array
    extension: ClassVar[str] = ".nii.gz"

    def resampled(self, shape: tuple[int, ...], affine: Array) -> Array:
        """Return the nearest voxel's value, by world coordinates, at each voxel of another grid."""
        if self.data.shape == shape and np.allclose(self.affine, affine, atol=1e-4):
            return self.data
        transform = np.linalg.inv(self.affine) @ affine
        return ndimage.affine_transform(self.data, transform, output_shape=shape, order=0, mode="grid-constant")

    def at(self, points: Array, outside: int = 0) -> Array:
        """Return the nearest voxel's value at each of (..., 3) world coordinates."""
        voxels = np.moveaxis(nib.affines.apply_affine(np.linalg.inv(self.affine), points), -1, 0)
        return ndimage.map_coordinates(self.data, voxels, order=0, mode="grid-constant", cval=outside)

    def to_bytes(self) -> bytes:
        """Return the content of a .nii.gz file."""
        image = nib.Nifti1Image(self.data, self.affine, dtype=self.data.dtype)
        image.set_qform(self.affine, "aligned")
        image.header.set_xyzt_units("mm")
        return igzip.compress(image.to_bytes(), mtime=0)


def open_image(path: Path) -> Any:
    """Read an image's header, and refuse one that is too large or has no place in the world."""
    with reading(path, IMAGE, DAMAGED):
        image: Any = nib.load(path)
        placed = image.header["sform_code"] or image.header["qform_code"]
    check_limit(path, math.prod(image.shape[:3]), "voxels a volume")
    check_limit(path, math.prod(image.shape[3:]), "volumes")
    if not placed or not abs(np.linalg.det(image.affine)) > 0:
        raise DataError(f"{path} has no usable sform or qform, so left and right are unknown. Restore its header.")
    return image


def read_volume(path: Path) -> Volume:
    """Read a 3D image, or a 4D one with a single volume."""
    image = open_image(path)
    if len(image.shape) < 3 or math.prod(image.shape[3:]) != 1:
        raise DataError(
            f"{path} has shape {image.shape}, where one 3D volume is needed. Check that it is the right file."
        )
    (stored,) = stream(path, image)
    return Volume(np.nan_to_num(scaled(image, stored)).reshape(image.shape[:3], order="F"), image.affine)


def scaled(image: Any, stored: Array) -> Array:
    """Apply the header's slope and intercept."""
    slope, intercept = image.dataobj.slope, image.dataobj.inter
    return (
        stored.astype(stored.dtype.newbyteorder("="))
        if (slope, intercept) == (1, 0)
        else stored * np.float64(slope) + intercept
    )


def stream(path: Path, image: Any) -> Iterator[Array]:
    """Yield each volume's stored values, flat in Fortran order, in one buffer that is used again."""
    buffer = np.empty(math.prod(image.shape[:3]), image.dataobj.dtype)
    count = math.prod(image.shape[3:])
    with reading(path, IMAGE, DAMAGED), igzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        file.read(image.dataobj.offset)
        for index in range(count):
            if file.readinto(buffer.view("u1").data) != buffer.nbytes:
                raise EOFError(f"it ends in volume {index + 1} of {count}")
            yield buffer
        while file.read(1 << 20):  # gzip's checksum is only verified at the end
            pass
