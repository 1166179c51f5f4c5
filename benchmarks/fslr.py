"""Make bids_dpn/atlas/fslr.npz, which pairs the vertices of fsLR 32k with the triangles of fsaverage5.

python -m benchmarks.fslr STANDARD_MESH_ATLASES

The folder is global/templates/standard_mesh_atlases of the Human Connectome Project's pipelines. It has fsLR's sphere,
and the place on it of each vertex of fsaverage, whose first 10,242 are those of fsaverage5.
"""

import sys
from pathlib import Path

import nibabel as nib
import numpy as np
from nilearn.datasets import load_fsaverage
from scipy.spatial import KDTree

from bids_dpn.atlas.meshes import PAIRS


def directions(points: np.ndarray) -> np.ndarray:
    """Put points on the unit sphere."""
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def main(folder: Path) -> None:
    """Pair each vertex with the nearest triangle's centre, and each triangle with the nearest vertex."""
    pairs = {}
    for side, letter in (("left", "L"), ("right", "R")):
        vertices = directions(nib.load(folder / f"{letter}.sphere.32k_fs_LR.surf.gii").agg_data("pointset"))
        (registered,) = folder.glob(f"fs_{letter}/fs_{letter}-to-fs_LR_fsaverage.*.164k_fs_{letter}.surf.gii")
        triangles = load_fsaverage("fsaverage5")["pial"].parts[side].faces
        centres = directions(nib.load(registered).agg_data("pointset")[triangles].mean(axis=1))
        distances, nearest = KDTree(centres).query(vertices)
        pairs[f"{side}_triangles"] = nearest.astype("u2")
        pairs[f"{side}_vertices"] = KDTree(vertices).query(centres)[1].astype("u2")
        print(f"{side}: a vertex is at most {np.degrees(distances.max()):.1f} degrees from its triangle's centre")
    np.savez_compressed(PAIRS, **pairs)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
