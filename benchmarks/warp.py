"""Measure the time and memory of carrying Brainnetome into MNI152NLin2009cAsym.

python -m benchmarks.warp SCRATCH_DIR

The transform is made up, with the size and layout of TemplateFlow's: an affine, and a float64 field on the 1 mm grid.
"""

import sys
from pathlib import Path

import h5py
import numpy as np

from benchmarks.commands import timed
from bids_dpn.atlas.data import BRAINNETOME, GRID_2009C, fetched
from bids_dpn.atlas.warp import warp_labels


def write_transform(path: Path) -> None:
    """Write displacements of up to 3 mm, a slice at a time. ITK's coordinates are LPS."""
    shape, _ = GRID_2009C
    with h5py.File(path, "w") as file:
        file["TransformGroup/0/TransformType"] = [b"CompositeTransform_double_3_3"]
        file["TransformGroup/1/TransformType"] = [b"AffineTransform_double_3_3"]
        file["TransformGroup/1/TransformFixedParameters"] = np.zeros(3)
        file["TransformGroup/1/TransformParameters"] = [*np.diag([0.98, 1.01, 0.99]).ravel(), 1, -2, 1]
        file["TransformGroup/2/TransformType"] = [b"DisplacementFieldTransform_double_3_3"]
        grid = [*shape, 96, 132, -78, 1, 1, 1, *np.diag([-1, -1, 1]).ravel()]
        file["TransformGroup/2/TransformFixedParameters"] = np.array(grid, "f8")
        size = 3 * shape[0] * shape[1]
        field = file.create_dataset("TransformGroup/2/TransformParameters", (size * shape[2],), "f8")
        for height in range(shape[2]):
            field[height * size : (height + 1) * size] = 3 * np.sin(np.arange(size) / 5000 + height / 20)


if __name__ == "__main__":
    if sys.argv[1] == "warp":
        warp_labels(fetched(BRAINNETOME), Path(sys.argv[2]), *GRID_2009C)
    else:
        write_transform(transform := Path(sys.argv[1]) / "xfm.h5")
        print(f"{transform.stat().st_size:,} bytes: {timed('-m benchmarks.warp warp', transform)}")
