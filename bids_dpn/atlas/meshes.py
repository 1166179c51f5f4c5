"""Where the cortex lies: fsaverage5 in MNI152 coordinates, and fsLR's vertices on it.

nilearn is imported where it is used, so that a command that draws no brain does not wait for it.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import apply_affine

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
FSLR_VERTICES = 32_492  # in a hemisphere of a den-91k file
DENSITIES = {FSLR_VERTICES: "91k", 59_292: "170k"}  # as fMRIPrep names a file with that mesh
SIDES = {"CIFTI_STRUCTURE_CORTEX_LEFT": "left", "CIFTI_STRUCTURE_CORTEX_RIGHT": "right"}
PAIRS = Path(__file__).with_name("fslr.npz")  # made by benchmarks/fslr.py


@cache
def _fsaverage() -> Any:
    from nilearn.datasets import load_fsaverage

    return load_fsaverage("fsaverage5")  # the one size that nilearn ships, so nothing is downloaded


def mesh(surface: str, side: str) -> tuple[Array, Array]:
    """Return one hemisphere of a surface: (vertices, 3) coordinates, and (triangles, 3) vertex numbers."""
    hemisphere = _fsaverage()[surface].parts[side]
    return hemisphere.coordinates, hemisphere.faces


def triangle_centres(side: str, depths: Array) -> Array:
    """Return (depths, triangles, 3) MNI152 coordinates. Depth 0 is the white-matter surface, and 1 the pial."""
    white, triangles = mesh("white_matter", side)
    pial, _ = mesh("pial", side)
    layers = np.array([white + depth * (pial - white) for depth in depths])
    centres: Array = apply_affine(TO_MNI152, layers[:, triangles].mean(axis=2))
    return centres


@cache
def _pairs() -> dict[str, Array]:
    with np.load(PAIRS) as stored:
        return dict(stored)


def fslr_coordinates(side: str) -> Array:
    """Return (vertices, 3) MNI152 coordinates of a hemisphere of fsLR, midway through the cortex."""
    (centres,) = triangle_centres(side, np.array([0.5]))
    coordinates: Array = centres[_pairs()[f"{side}_triangles"]]
    return coordinates


def on_triangles(values: Array, side: str) -> Array:
    """Give each triangle of fsaverage5 the value of the nearest vertex of fsLR."""
    nearest: Array = values[_pairs()[f"{side}_vertices"]]
    return nearest
