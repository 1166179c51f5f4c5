"""An atlas of voxels or of greyordinates: how regions are averaged from a run, painted back into a map, and drawn."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bids_dpn.atlas.means import Means
from bids_dpn.io.images import Image, Volume
from bids_dpn.types import Array

if TYPE_CHECKING:
    from bids_dpn.atlas.views import View


@dataclass(frozen=True)
class Parcellation(ABC):
    """An atlas.

    `regions` has the columns index and name, in order of index. `space` is '' where the file does not say. `key`
    identifies the content.
    """

    name: str
    space: str
    regions: pd.DataFrame
    key: str

    @property
    @abstractmethod
    def in_mni152(self) -> bool:
        """Whether adult MNI152 surfaces and networks line up with it."""

    @property
    @abstractmethod
    def grid(self) -> str:
        """How fine it is, in words."""

    @abstractmethod
    def region_means(self, bold: Path, image: Any, mask: Path | None, fwhm: float) -> Means:
        """Average each region in every volume. `image` is the opened header of `bold`."""

    @abstractmethod
    def painted(self, values: Array) -> Image:
        """Fill each region with its value, and the rest with zero."""

    @abstractmethod
    def label_image(self) -> Image:
        """Return the atlas with each region's own index as its label."""

    @abstractmethod
    def points(self) -> tuple[Array, Array]:
        """Return, for each labelled voxel or greyordinate, its region's row in `regions`, and its (x, y, z) in mm."""

    @abstractmethod
    def overlay(self, other: Volume) -> tuple[Array, Array]:
        """Return, at points that sample the regions evenly, their row in `regions`, and the value of `other`."""

    @abstractmethod
    def views(self) -> list[View]:
        """Return pictures of the brain in which each pixel holds its region's index."""

    def centroids(self) -> pd.DataFrame:
        """Return each region's centre as x, y and z in mm, by name. A region without points lies at the origin."""
        rows, coordinates = self.points()
        centres = pd.DataFrame(coordinates, columns=["x", "y", "z"]).groupby(rows).mean()
        return centres.reindex(range(len(self.regions)), fill_value=0).set_axis(self.regions["name"])


def by_label(values: Array) -> Array:
    """Put a zero for the background before the regions' values."""
    return np.concatenate([np.zeros(1, values.dtype), values])
