"""An atlas on its grid: how regions are averaged from an image, painted back into one, and drawn."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from bids_dpn.atlas.means import Means, region_means
from bids_dpn.io.images import Volume, read_volume
from bids_dpn.types import Array

if TYPE_CHECKING:
    from bids_dpn.atlas.views import View


@dataclass(frozen=True)
class Parcellation:
    """An atlas of voxels.

    `regions` has the columns index and name, in order of index. `labels` holds each voxel's row in `regions` plus one,
    and 0 outside. `space` is '' where the file does not say. `key` identifies the content.
    """

    name: str
    space: str
    regions: pd.DataFrame
    labels: Volume
    key: str

    @property
    def in_mni152(self) -> bool:
        """Whether adult MNI152 surfaces and networks line up with it. A file that names no space is taken to."""
        return self.space.startswith("MNI152") or not self.space

    def region_means(self, bold: Path, image: Any, mask: Path, fwhm: float) -> Means:
        """Average each region's voxels inside the mask, volume by volume. `image` is the opened header of `bold`."""
        shape, affine = image.shape[:3], image.affine
        inside = read_volume(mask).resampled(shape, affine) > 0.5
        return region_means(bold, image, self.labels.resampled(shape, affine), inside, len(self.regions), fwhm)

    def painted(self, values: Array) -> Volume:
        """Fill each region with its value, and the rest with zero."""
        by_label = np.concatenate([np.zeros(1, values.dtype), values])
        return Volume(by_label[self.labels.data], self.labels.affine)

    def label_image(self) -> Volume:
        """Return the atlas with each region's own index as its label."""
        return self.painted(self.regions["index"].to_numpy("i4"))

    def points(self) -> tuple[Array, Array]:
        """Return, for each labelled voxel, its region's row in `regions`, and its (x, y, z) in mm."""
        voxels = np.argwhere(self.labels.data)
        return self.labels.data[tuple(voxels.T)] - 1, apply_affine(self.labels.affine, voxels)

    def centroids(self) -> pd.DataFrame:
        """Return each region's centre as x, y and z in mm, by name. A region without voxels lies at the origin."""
        rows, coordinates = self.points()
        centres = pd.DataFrame(coordinates, columns=["x", "y", "z"]).groupby(rows).mean()
        return centres.reindex(range(len(self.regions)), fill_value=0).set_axis(self.regions["name"])

    def views(self) -> "list[View]":
        """Return pictures of the brain in which each pixel holds its region's index."""
        from bids_dpn.atlas.views import views

        return views(self.label_image(), in_mni152=self.in_mni152)
