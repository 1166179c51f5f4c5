"""An atlas of greyordinates: vertices of the cortex, and voxels below it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from nibabel.affines import apply_affine
from scipy import sparse

from bids_dpn.atlas.means import Means
from bids_dpn.atlas.meshes import FSLR_VERTICES, SIDES, fslr_coordinates
from bids_dpn.atlas.parcellation import Parcellation, by_label
from bids_dpn.errors import DataError
from bids_dpn.io.cifti import Cifti
from bids_dpn.io.greyordinates import ABSENT, Dense, Greyordinates, GridError
from bids_dpn.io.images import Volume
from bids_dpn.io.names import SURFACE_SPACE
from bids_dpn.types import Array

if TYPE_CHECKING:
    from bids_dpn.atlas.views import View


def _sums(block: Array, labels: Array) -> tuple[Array, Array]:
    """Return the distinct labels of a block's rows, and the sum of each one's rows."""
    present, rows = np.unique(labels, return_inverse=True)
    members = np.ones(len(rows), block.dtype), rows, np.arange(len(rows) + 1)
    return present, sparse.csc_array(members, shape=(len(present), len(rows))) @ block


def dense_means(run: Cifti, labels: Array, n_regions: int) -> tuple[Array, Array]:
    """Average each region's usable rows, which are neither NaN nor always zero. Label 0 is no region.

    Return the (volumes, regions) means, and which rows were used. Each row's first value is subtracted before the
    float32 sums, which keeps them accurate where the signal is a thousandth of the mean.
    """
    labels, first = labels.copy(), np.zeros(len(labels))
    totals = np.zeros((n_regions + 1, run.n_columns))
    with np.errstate(invalid="ignore", over="ignore"):
        for rows, block in run.blocks(labels > 0):
            own = labels[rows]  # a view, in which unusable rows lose their label
            start = first[rows] = block[:, 0].copy()
            block -= start[:, None]
            zero = np.flatnonzero(start == 0)
            own[zero[~block[zero].any(axis=1)]] = 0
            present, sums = _sums(block, own)
            if not np.isfinite(sums[present > 0]).all():
                own[~np.isfinite(block).all(axis=1)] = 0
                present, sums = _sums(block, own)
            totals[present] += sums
        totals += np.bincount(labels, first, n_regions + 1)[:, None]
    sizes = np.bincount(labels, minlength=n_regions + 1)
    return totals[1:].T / sizes[1:].clip(1), labels > 0


@dataclass(frozen=True)
class SurfaceParcellation(Parcellation):
    """`labels` holds, for each of the `greyordinates`, its row in `regions` plus one, or 0."""

    labels: Array
    greyordinates: Greyordinates

    @property
    def in_mni152(self) -> bool:
        """Whether it is on fsLR 32k, the one mesh whose vertices we can place."""
        meshes = self.greyordinates.meshes
        return self.space == SURFACE_SPACE and all(meshes[side] == FSLR_VERTICES for side in meshes.keys() & SIDES)

    @property
    def grid(self) -> str:
        """The size of its meshes."""
        return f"{max(self.greyordinates.meshes.values(), default=0):,} vertices a hemisphere"

    def rows_in(self, run: Cifti) -> Array:
        """Return the run's row for each greyordinate of the atlas, or `ABSENT`."""
        try:
            return self.greyordinates.rows_in(run.greyordinates)
        except GridError as error:
            raise DataError(
                f"{run.path} and atlas {self.name} are on different grids: {error}. "
                "Give an atlas of the run's density with --atlas, or run fMRIPrep with --cifti-output 91k."
            ) from None

    def region_means(self, bold: Path, image: Cifti, mask: Path | None, fwhm: float) -> Means:  # noqa: ARG002
        """Average each region's greyordinates. They are all grey matter, so there is no mask; nor are they smoothed."""
        rows = self.rows_in(image)
        shared = rows != ABSENT
        labels = np.zeros(image.n_rows, self.labels.dtype)
        labels[rows[shared]] = self.labels[shared]
        series, used = dense_means(image, labels, len(self.regions))
        usable = shared & used[rows]
        sizes = np.bincount(self.labels, minlength=len(self.regions) + 1)
        covered = np.bincount(self.labels[usable], minlength=len(sizes))
        return Means(series, covered[1:] / sizes[1:].clip(1), usable)

    def painted(self, values: Array) -> Dense:
        """Fill each region with its value, and the rest with zero."""
        return Dense(by_label(values)[self.labels], self.greyordinates)

    def label_image(self) -> Dense:
        """Return the atlas with each region's own index as its label, and its name."""
        index = self.regions["index"].to_numpy("i4")
        names = dict(zip(index.tolist(), self.regions["name"], strict=True))
        return Dense(self.painted(index).data, self.greyordinates, names)

    def points(self) -> tuple[Array, Array]:
        """Return each labelled greyordinate's row in `regions`, and its (x, y, z) in mm, if that is known."""
        coordinates = np.full((len(self.labels), 3), np.nan)
        for model, rows in self.greyordinates.with_rows():
            if not model.mesh:
                coordinates[rows] = apply_affine(self.greyordinates.affine, model.indices)
            elif self.in_mni152 and model.structure in SIDES:
                coordinates[rows] = fslr_coordinates(SIDES[model.structure])[model.indices]
        placed = (self.labels > 0) & np.isfinite(coordinates[:, 0])
        return self.labels[placed] - 1, coordinates[placed]

    def overlay(self, other: Volume) -> tuple[Array, Array]:
        """Return each labelled greyordinate's row in `regions`, and the value of `other` where it lies."""
        rows, coordinates = self.points()
        return rows, other.at(coordinates)

    def views(self) -> list[View]:
        """Return pictures of the brain in which each pixel holds its region's index."""
        from bids_dpn.atlas.views import dense_views

        return dense_views(self.label_image(), in_mni152=self.in_mni152)
