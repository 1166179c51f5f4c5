"""Carrying a label image through an ITK composite transform."""

from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from bids_dpn.io.images import Volume, read_volume
from bids_dpn.types import Array


def _moved(points: Array, step: Any) -> Array:
    """Apply an affine or a field of displacements to (n, 3) world coordinates."""
    if not isinstance(step, nib.Nifti1Image):
        return np.asarray(apply_affine(step.to_ras(), points))
    field = np.asarray(step.dataobj)
    voxels = apply_affine(np.linalg.inv(step.affine), points).T
    shifts = [ndimage.map_coordinates(field[..., axis], voxels, order=1, mode="grid-constant") for axis in range(3)]
    return points + np.column_stack(shifts)


def warp_labels(labels: Path, transform: Path, shape: tuple[int, ...], affine: Array) -> Volume:
    """Carry labels under 256 onto a grid, a slice at a time. nitransforms' own resampling would take 2.6 GB."""
    from nitransforms.io.itk import ITKCompositeH5

    steps = ITKCompositeH5.from_filename(transform)
    source, warped = read_volume(labels), np.zeros(shape, "u1")
    in_first_slice = np.indices((*shape[:2], 1)).reshape(3, -1).T
    for height in range(shape[2]):
        points = apply_affine(affine, np.add(in_first_slice, (0, 0, height)))
        for step in reversed(steps):  # ITK applies the last one first
            points = _moved(points, step)
        warped[:, :, height] = source.at(points).reshape(shape[:2])
    return Volume(warped, affine)
