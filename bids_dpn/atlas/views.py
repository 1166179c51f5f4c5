"""Views of an atlas as pictures of its labels. Each is rendered once, and then coloured by lookup for every map.

nilearn is imported where it is used, so that a command that draws no brain does not wait for it.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage, stats

from bids_dpn.atlas.meshes import FSLR_VERTICES, SIDES, mesh, on_triangles, triangle_centres
from bids_dpn.io.greyordinates import Dense
from bids_dpn.io.images import Volume
from bids_dpn.types import Array

SURFACE_PIXELS = 460
FROM_LEFT, FROM_RIGHT = -1, 1  # the sign of the viewer's x
FROM_BELOW = 0
FACES = (
    ("left", FROM_LEFT, "Left, lateral"),
    ("left", FROM_RIGHT, "Left, medial"),
    ("right", FROM_LEFT, "Right, medial"),
    ("right", FROM_RIGHT, "Right, lateral"),
)
UNDERSIDES = (("left", FROM_BELOW, "Left, ventral"), ("right", FROM_BELOW, "Right, ventral"))
DEPTHS = np.linspace(-0.5, 1.25, 6)  # through the cortex: 0 is the white-matter surface, and 1 the pial
HEIGHTS = (-30, -18, -6, 6, 16)  # mm: cerebellum, amygdala and hippocampus, striatum, thalamus, caudate

Faces = tuple[tuple[str, int, str], ...]  # each with its hemisphere, its viewer and its title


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


def _triangle_labels(atlas: Volume, side: str) -> Array:
    """Give each triangle of a hemisphere the commonest label through the depth of the cortex."""
    labels = atlas.at(triangle_centres(side, DEPTHS))
    # Each unlabelled depth votes for a negative number of its own, so together they cannot outvote a label.
    abstentions = -np.arange(1, len(DEPTHS) + 1)[:, None]
    commonest = stats.mode(np.where(labels > 0, labels, abstentions), axis=0).mode
    return np.where(commonest > 0, commonest, labels.max(axis=0)).astype(int)


@cache
def _rendered(side: str, viewer: int) -> tuple[Array, Array]:
    """Draw an inflated hemisphere, as seen and lit `FROM_LEFT`, `FROM_RIGHT` or `FROM_BELOW`.

    Return each pixel's triangle, or -1, and its shade.
    """
    vertices, triangles = mesh("inflated", side)
    if viewer == FROM_BELOW:  # roll it until its underside faces the left
        vertices, viewer = vertices[:, ::-1] * [1, 1, -1], FROM_LEFT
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
    return visible, np.where(visible < 0, np.nan, 0.55 + 0.45 * light[visible])


def _surfaces(triangle_labels: dict[str, Array], faces: Faces = FACES) -> list[View]:
    """Draw these faces of the hemispheres, given the labels of each side's triangles."""
    drawn = []
    for side, viewer, title in faces:
        visible, shade = _rendered(side, viewer)
        drawn.append(View(title, np.where(visible < 0, 0, triangle_labels[side][visible]), shade, is_surface=True))
    return drawn


@cache
def _slice_points(height: float) -> Array:
    y, x = np.mgrid[76:-110:-0.5, -76:76:0.5]
    return np.stack([x, y, np.full_like(x, height)], axis=-1)


@cache
def _template_slice(height: float) -> Array:
    return template().at(_slice_points(height))


def _slice(atlas: Volume, height: float, *, on_template: bool) -> View:
    """Draw an axial slice, with the front at the top."""
    labels = atlas.at(_slice_points(height)).astype(int)
    grey = _template_slice(height) if on_template else np.zeros(labels.shape)
    in_brain = (grey > 0) | (labels > 0)
    return View(f"z = {height} mm", labels, np.where(in_brain, grey, np.nan), is_surface=False)


def views(atlas: Volume, *, in_mni152: bool) -> list[View]:
    """Return four cortical views and axial slices, left on the left.

    An atlas in another space gets the slices alone, because the surfaces would not line up with it.
    """
    slices = [_slice(atlas, height, on_template=in_mni152) for height in HEIGHTS]
    if not in_mni152:
        return slices
    return _surfaces({side: _triangle_labels(atlas, side) for side in SIDES.values()}) + slices


def dense_views(atlas: Dense, *, in_mni152: bool, faces: Faces = FACES) -> list[View]:
    """Return the same views of labelled greyordinates. The slices show only those that are voxels."""
    voxels = atlas.greyordinates.in_volume(atlas.data)
    slices = [_slice(voxels, height, on_template=in_mni152) for height in HEIGHTS]
    if not in_mni152:
        return slices
    triangle_labels = {}
    for structure, side in SIDES.items():
        triangle_labels[side] = on_triangles(atlas.greyordinates.on_surface(atlas.data, structure, FSLR_VERTICES), side)
    return _surfaces(triangle_labels, faces) + slices
