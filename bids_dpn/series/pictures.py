"""The pictures of a run's quality page. They are plain pixel arrays: matplotlib would cost as much as extraction."""

import io
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
from PIL import Image

from bids_dpn.atlas.means import VoxelMeans
from bids_dpn.atlas.surface import SurfaceParcellation
from bids_dpn.errors import AppError
from bids_dpn.io.greyordinates import Dense
from bids_dpn.io.images import read_volume
from bids_dpn.series.extraction import Extracted
from bids_dpn.stats.linear import zscore
from bids_dpn.types import Array

BLUE = np.array([0, 114, 178])
ORANGE = np.array([230, 159, 0])
GREYS = np.array([[0] * 3, [255] * 3])
DIVERGING = np.array([[33, 102, 172], [247, 247, 247], [178, 24, 43]])
MOST_COLUMNS = 1500
MARGIN = 8  # pixels


def _png(image: Image.Image) -> bytes:
    image.save(buffer := io.BytesIO(), "png", compress_level=3)
    return buffer.getvalue()


def _heatmap(values: Array, limit: float, colours: Array) -> bytes:
    """Colour values from -limit to limit; missing ones are orange."""
    ramp = [np.interp(np.arange(64), np.linspace(0, 63, len(colours)), channel) for channel in colours.T]
    image = Image.fromarray(np.nan_to_num((values / limit).clip(-1, 1) * 31.5 + 32, nan=64).astype("u1"))
    image.putpalette(np.vstack([np.column_stack(ramp), ORANGE]).astype("u1").tobytes())
    return _png(image)


def _voxel_coverage(means: VoxelMeans, reference: Path | None) -> bytes:
    """Draw axial slices, left on the left: atlas voxels that were used in blue, and the others in orange.

    Without a readable reference image, the first volume is the background.
    """
    background = means.first
    with suppress(AppError):
        background = read_volume(reference).resampled(background.shape, means.affine) if reference else background
    orientation = nib.io_orientation(means.affine)
    background, labels, usable = (
        nib.apply_orientation(v, orientation) for v in (background, means.labels, means.usable)
    )
    heights = np.flatnonzero(labels.any((0, 1)))
    chosen = heights[np.linspace(0, len(heights) - 1, 9)[1:-1].astype(int)]
    grey, labels, usable = (np.hstack([np.rot90(v[:, :, z]) for z in chosen]) for v in (background, labels, usable))
    pixels = (255.0 * grey / (np.percentile(np.abs(grey), 99.5) or 1)).clip(0, 255)[..., None].repeat(3, 2)
    pixels[usable] = 0.6 * pixels[usable] + 0.4 * BLUE
    pixels[(labels > 0) & ~usable] = ORANGE
    return _png(Image.fromarray(pixels.astype("u1")))


def _side_by_side(pictures: list[Array], width: int) -> Array:
    """Centre each picture in its share of a white strip."""
    strip = np.full((max(map(len, pictures)) + MARGIN, width, 3), 255, "u1")
    for slot, picture in enumerate(pictures):
        rows, columns, _ = picture.shape
        left = int((slot + 0.5) * width / len(pictures) - columns / 2)
        strip[:rows, left : left + columns] = picture
    return strip


def _surface_coverage(atlas: SurfaceParcellation, usable: Array) -> bytes:
    """Draw the cortex above slices of what lies below it, in the same colours. Most dropout is on its underside."""
    from bids_dpn.atlas.views import FACES, UNDERSIDES, dense_views

    states = Dense(np.where(usable, 1, 2) * (atlas.labels > 0), atlas.greyordinates)
    colours = np.array([[255] * 3, 0.6 * 255 + 0.4 * BLUE, ORANGE]) / 255
    rows: dict[bool, list[Array]] = {}
    for view in dense_views(states, in_mni152=atlas.in_mni152, faces=FACES + UNDERSIDES):
        halved = replace(view, labels=view.labels[::2, ::2], shade=view.shade[::2, ::2])
        rows.setdefault(view.is_surface, []).append(halved.coloured(colours, np.empty(0)))
    width = max(sum(picture.shape[1] + MARGIN for picture in row) for row in rows.values())
    return _png(Image.fromarray(np.vstack([_side_by_side(row, width) for row in rows.values()])))


def _coverage(result: Extracted, reference: Path | None) -> bytes:
    if isinstance(result.means, VoxelMeans):
        return _voxel_coverage(result.means, reference)
    assert isinstance(result.atlas, SurfaceParcellation)
    return _surface_coverage(result.atlas, result.means.usable)


def pictures(result: Extracted, reference: Path | None) -> dict[str, bytes]:
    """Draw a run's carpets, connectivity and coverage."""
    clean = result.series.to_numpy()
    step = -(-len(clean) // MOST_COLUMNS)
    return {
        "raw": _heatmap(zscore(result.means.series)[::step].T, 2.5, GREYS),
        "clean": _heatmap(clean[::step].T, 2.5, GREYS),
        "connectivity": _heatmap(clean.T @ clean / (len(clean) - 1), 1, DIVERGING),
        "coverage": _coverage(result, reference),
    }
