"""Smoothed region means, streamed from the image through one sparse matrix."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import voxel_sizes
from scipy import ndimage, sparse

from bids_dpn.io.images import scaled, stream
from bids_dpn.types import Array

NEGLIGIBLE = 1e-4  # of a region's largest weight; dropping these halves the matrix and moves a series by 1e-4 SD


@dataclass(frozen=True)
class Means:
    """Region means (volumes, regions), which voxels or greyordinates were `usable`, and each region's share of them."""

    series: Array
    coverage: Array
    usable: Array


@dataclass(frozen=True)
class VoxelMeans(Means):
    """On the run's own grid, which `affine` places, `labels` is the atlas and `first` is the first volume."""

    labels: Array
    first: Array
    affine: Array


def averaging_matrix(labels: Array, n_regions: int, sigma: Array) -> sparse.csr_array:
    """Return M (regions, voxels in Fortran order), so that M v is each region's mean of v smoothed by `sigma` voxels.

    Smoothing is symmetric, so a row of M is the region's smoothed indicator, over its size.
    """
    labels, sigma = np.ascontiguousarray(labels.T), sigma[::-1]
    kernels = [ndimage.gaussian_filter(np.eye(n, dtype="f4"), (s, 0)) for n, s in zip(labels.shape, sigma, strict=True)]
    voxel = np.arange(labels.size, dtype="i4").reshape(labels.shape)
    columns, values = [], []
    for label, box in enumerate(ndimage.find_objects(labels, n_regions), 1):
        box = box or (slice(0, 1),) * 3
        weights = (labels[box] == label).astype("f4")
        weights /= max(weights.sum(), 1)
        reach = []
        for kernel, span in zip(kernels, box, strict=True):
            touched = np.flatnonzero(kernel[:, span].any(1))
            reach.append(slice(touched[0], touched[-1] + 1))
            weights = np.tensordot(weights, kernel[reach[-1], span], (0, 1))
        kept = weights > NEGLIGIBLE * weights.max()
        columns.append(voxel[tuple(reach)][kept])
        values.append(weights[kept])
    starts = np.cumsum([0, *map(len, values)], dtype="i4")
    return sparse.csr_array((np.concatenate(values), np.concatenate(columns), starts), shape=(n_regions, labels.size))


def _pass(
    path: Path, image: Any, matrix: sparse.csr_array, first: Array, watched: Array, broken: Array
) -> tuple[Array, Array, Array]:
    """Stream the run once.

    Return the means of each volume minus the first, and the voxels seen to change or not to be finite.

    Subtracting the first volume keeps float32 sums accurate, where the signal is a thousandth of the mean.
    """
    series = np.empty((image.shape[3], matrix.shape[0]))
    change = np.empty(len(first), "f4")
    changed, invalid = np.zeros(len(watched), bool), np.zeros(len(first), bool)
    with np.errstate(invalid="ignore", over="ignore"):
        for t, volume in enumerate(stream(path, image)):
            np.subtract(volume, first, out=change, casting="unsafe")
            change[broken] = 0
            changed |= change[watched] != 0
            series[t] = matrix @ change
            if not np.isfinite(series[t]).all():
                invalid |= ~np.isfinite(change)
    return series, watched[changed], np.flatnonzero(invalid)


def region_means(path: Path, image: Any, labels: Array, mask: Array, n_regions: int, fwhm: float) -> VoxelMeans:
    """Smooth by `fwhm` mm and average each region's usable voxels: in the mask, and neither NaN nor always zero.

    Which voxels those are is guessed from the first volume. In the rare run that proves the guess wrong, a second pass
    follows.
    """
    stored = next(stream(path, image)).copy()
    first = scaled(image, stored)
    broken = np.flatnonzero(~np.isfinite(first))
    zero = np.abs(first) <= (abs(image.dataobj.slope) / 2 if stored.dtype.kind in "iu" else 0)
    inside = mask.ravel("F") & (labels.ravel("F") > 0)
    silent = np.flatnonzero(zero & inside)
    sigma = fwhm / np.sqrt(8 * np.log(2)) / voxel_sizes(image.affine)
    stored = stored.astype(np.promote_types(stored.dtype, "f4").newbyteorder("="))
    while True:
        usable = inside.copy()
        usable[silent] = usable[broken] = False
        used = labels * usable.reshape(labels.shape, order="F")
        matrix = averaging_matrix(used, n_regions, sigma)
        series, changed, invalid = _pass(path, image, matrix, stored, silent, broken)
        if not len(changed) and not len(invalid):
            break
        silent, broken = np.setdiff1d(silent, changed), np.union1d(broken, invalid)
    first[broken] = 0
    sizes, covered = (np.bincount(part.ravel("K"), minlength=n_regions + 1)[1:] for part in (labels, used))
    return VoxelMeans(
        series * image.dataobj.slope + matrix @ first,
        covered / sizes.clip(1),
        used > 0,
        labels,
        first.reshape(labels.shape, order="F"),
        image.affine,
    )
