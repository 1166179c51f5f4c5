"""Views of an atlas as pictures of its labels. Each is rendered once, and then coloured by lookup for every map.

nilearn is imported where it is used, so that a command that draws no brain does not wait for it.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import nibabel as nib
import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage, stats

from bids_dpn.io.images import Volume
from bids_dpn.types import Array

# FreeSurfer's published affine from fsaverage's MNI305 coordinates to MNI152.
TO_MNI152 = np.array(
    [
        [0.9975, -0.0073, 0.0176, -0.0429],
        [0.0146, 1.0009, -0.0024, 1.5496],
        [-0.013, -0.0093, 0.9971, 1.184],
        [0, 0, 0, 1],
    ]
)
SURFACE_PIXELS = 460
FROM_LEFT, FROM_RIGHT = -1, 1  # the sign of the viewer's x
DEPTHS = np.linspace(-0.5, 1.25, 6)  # through the cortex: 0 is the white-matter surface, and 1 the pial
HEIGHTS = (-30, -18, -6, 6, 16)  # mm: cerebellum, amygdala and hippocampus, striatum, thalamus, caudate


@dataclass(frozen=True)
class View:
    """A picture of the brain, as two (height, width) arrays.

    `labels` has each pixel's atlas label, or 0. `shade` has its brightness, or NaN outside the brain.
    """

    title: str
    labels: Array
    shade: Array
    is_surface: bool

    @cached_property
    def _borders(self) -> Array:
        """Which pixels lie near another label."""
        return ndimage.morphological_gradient(self.labels, 5) > 0

    @cached_property
    def _brightness(self) -> Array:
        """How much of its colour each pixel shows, from 0 to 1."""
        in_regions = self.shade if self.is_surface else 0.85 + 0.15 * self.shade
        brightness = np.where(self.labels > 0, in_regions, 0.8 * self.shade)
        return np.nan_to_num(brightness, nan=1).clip(0, 1).astype("f4")

    def coloured(self, colours: Array, outlined: Array) -> Array:
        """Return the picture as (height, width, 3) bytes, with a black outline around the labels in `outlined`.

        `colours` is (labels, 3), in [0, 1], with white for label 0.
        """
        outline = self._borders & np.isin(self.labels, outlined)
        brightness = np.where(outline, 0, self._brightness)
        pixels = (255 * colours).astype("f4").take(self.labels, axis=0)
        return (pixels * brightness[..., None]).astype("u1")


@cache
def template() -> Volume:
    """Return the skull-stripped MNI152 T1 image at 1 mm, scaled from 0 to 1."""
    from nilearn.datasets import load_mni152_template

    image = load_mni152_template(resolution=1)
    return Volume(np.asarray(image.dataobj), image.affine)


@cache
def _fsaverage() -> Any:
    from nilearn.datasets import load_fsaverage

    return load_fsaverage("fsaverage5")  # the one size that nilearn ships, so nothing is downloaded


def _mesh(surface: str, side: str) -> tuple[Array, Array]:
    """Return one hemisphere of a surface: (vertices, 3) coordinates, and (triangles, 3) vertex numbers."""
    mesh = _fsaverage()[surface].parts[side]
    return mesh.coordinates, mesh.faces


def _sample(volume: Volume, points: Array) -> Array:
    """Return the nearest voxel's value at each of (..., 3) world coordinates."""
    voxels = nib.affines.apply_affine(np.linalg.inv(volume.affine), points)
    return ndimage.map_coordinates(volume.data, np.moveaxis(voxels, -1, 0), order=0)


def _triangle_labels(atlas: Volume, side: str) -> Array:
    """Give each triangle of a hemisphere the commonest label through the depth of the cortex."""
    white, triangles = _mesh("white_matter", side)
    pial, _ = _mesh("pial", side)
    layers = np.array([white + depth * (pial - white) for depth in DEPTHS])
    centres = layers[:, triangles].mean(axis=2)  # (depths, triangles, 3)
    labels = _sample(atlas, nib.affines.apply_affine(TO_MNI152, centres))
    # Each unlabelled depth votes for a negative number of its own, so together they cannot outvote a label.
    abstentions = -np.arange(1, len(DEPTHS) + 1)[:, None]
    commonest = stats.mode(np.where(labels > 0, labels, abstentions), axis=0).mode
    return np.where(commonest > 0, commonest, labels.max(axis=0)).astype(int)


def _surface(triangle_labels: Array, side: str, viewer: int, title: str) -> View:
    """Draw an inflated hemisphere, as seen and lit `FROM_LEFT` or `FROM_RIGHT`."""
    vertices, triangles = _mesh("inflated", side)
    corners = vertices[triangles]  # (triangles, 3 corners, xyz)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    light = viewer * normals[:, 0] / np.linalg.norm(normals, axis=1)  # negative if a triangle faces away

    projected = corners[..., 1:] * [viewer, -1]
    pixels = (projected - projected.min(axis=(0, 1))) / np.ptp(projected[..., 0]) * SURFACE_PIXELS + 3
    size = [int(extent) + 4 for extent in pixels.max(axis=(0, 1))]

    # Paint each triangle with its own number, so that near ones cover far ones.
    image = Image.new("I", size, -1)
    draw = ImageDraw.Draw(image)
    far_to_near = np.argsort(viewer * corners[..., 0].mean(axis=1))
    for triangle in far_to_near[light[far_to_near] > 0].tolist():
        draw.polygon(pixels[triangle].ravel().tolist(), fill=triangle)

    visible = np.asarray(image)
    background = visible < 0
    labels = np.where(background, 0, triangle_labels[visible])
    shade = np.where(background, np.nan, 0.55 + 0.45 * light[visible])
    return View(title, labels, shade, is_surface=True)


def _slice(atlas: Volume, height: float, *, on_template: bool) -> View:
    """Draw an axial slice, with the front at the top."""
    y, x = np.mgrid[76:-110:-0.5, -76:76:0.5]
    points = np.stack([x, y, np.full_like(x, height)], axis=-1)
    labels = _sample(atlas, points).astype(int)
    grey = _sample(template(), points) if on_template else np.zeros_like(x)
    in_brain = (grey > 0) | (labels > 0)
    return View(f"z = {height} mm", labels, np.where(in_brain, grey, np.nan), is_surface=False)


def views(atlas: Volume, *, in_mni152: bool) -> list[View]:
    """Return four cortical views and axial slices, left on the left.

    An atlas in another space gets the slices alone, because the surfaces would not line up with it.
    """
    slices = [_slice(atlas, height, on_template=in_mni152) for height in HEIGHTS]
    if not in_mni152:
        return slices
    left = _triangle_labels(atlas, "left")
    right = _triangle_labels(atlas, "right")
    return [
        _surface(left, "left", FROM_LEFT, "Left, lateral"),
        _surface(left, "left", FROM_RIGHT, "Left, medial"),
        _surface(right, "right", FROM_LEFT, "Right, medial"),
        _surface(right, "right", FROM_RIGHT, "Right, lateral"),
        *slices,
    ]
