"""An atlas of voxels."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes

from bids_dpn.atlas.means import VoxelMeans, region_means
from bids_dpn.atlas.parcellation import Parcellation, by_label
from bids_dpn.errors import UsageError
from bids_dpn.io.images import Volume, read_volume
from bids_dpn.types import Array

if TYPE_CHECKING:
    from bids_dpn.atlas.views import View


@dataclass(frozen=True)
class VoxelParcellation(Parcellation):
    """`labels` holds each voxel's row in `regions` plus one, and 0 outside."""

    labels: Volume

    @property
    def in_mni152(self) -> bool:
        """Whether adult MNI152 surfaces and networks line up with it. A file that names no space is taken to."""
        return self.space.startswith("MNI152") or not self.space

    @property
    def grid(self) -> str:
        """The size of its voxels."""
        return " x ".join(f"{size:.3g}" for size in sorted(voxel_sizes(self.labels.affine))) + " mm"

    def region_means(self, bold: Path, image: Any, mask: Path | None, fwhm: float) -> VoxelMeans:
        """Smooth by `fwhm` mm, and average each region's voxels inside the mask, volume by volume."""
        if mask is None:
            raise UsageError(f"{bold} is a volume, and needs a brain mask. Give its desc-brain_mask file.")
        shape, affine = image.shape[:3], image.affine
        inside = read_volume(mask).resampled(shape, affine) > 0.5
        return region_means(bold, image, self.labels.resampled(shape, affine), inside, len(self.regions), fwhm)

    def painted(self, values: Array) -> Volume:
        """Fill each region with its value, and the rest with zero."""
        return Volume(by_label(values)[self.labels.data], self.labels.affine)

    def label_image(self) -> Volume:
        """Return the atlas with each region's own index as its label."""
        return self.painted(self.regions["index"].to_numpy("i4"))

    def points(self) -> tuple[Array, Array]:
        """Return, for each labelled voxel, its region's row in `regions`, and its (x, y, z) in mm."""
        voxels = np.argwhere(self.labels.data)
        return self.labels.data[tuple(voxels.T)] - 1, apply_affine(self.labels.affine, voxels)

    def overlay(self, other: Volume) -> tuple[Array, Array]:
        """Return the region's row and the value at each voxel of `other` that lies in a region."""
        labels = self.labels.resampled(other.data.shape, other.affine)
        return labels[labels > 0] - 1, other.data[labels > 0]

    def views(self) -> list[View]:
        """Return pictures of the brain in which each pixel holds its region's index."""
        from bids_dpn.atlas.views import views

        return views(self.label_image(), in_mni152=self.in_mni152)
