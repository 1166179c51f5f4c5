"""Time the Python API against its peers on one core, at sizes that nothing was tuned to.

python -m benchmarks.sizes SCRATCH_DIR [extraction] [training] [attribution]
"""

import sys
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import torch
from isal import igzip
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from benchmarks.network import attribution, race, training
from benchmarks.painted import REGRESSORS, paint, with_nilearn
from bids_dpn import extract_run

RUNS = [(4.0, 60, 32, "f4"), (3.0, 900, 100, "i2"), (2.4, 150, 1000, "i2"), (1.6, 80, 400, "f4")]
BATCHES = [(8, 60, 64), (32, 120, 100), (16, 400, 1000), (8, 1200, 400), (32, 300, 200, 80)]
EXPLAINED = [(60, 64), (150, 1000), (1200, 400)]


def extraction(folder: Path, millimetres: float, volumes: int, regions: int, dtype: str) -> str:
    """Compare one run of an ellipsoid brain, which is cut into regions around random voxels."""
    rng, half = np.random.default_rng(0), np.array([96, 114, 96])
    axes = [np.arange(-extent, extent, millimetres) for extent in half]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    inside = np.linalg.norm(points / half, axis=-1) < 0.72
    centres = rng.choice(points[inside], regions, replace=False)
    _, nearest = KDTree(centres).query(points[inside])
    labels = np.zeros(inside.shape, "i2")
    labels[inside] = nearest + 1
    bold, mask = folder / "bold.nii.gz", folder / "mask.nii.gz"
    atlas, table = folder / "atlas.nii.gz", folder / "table.tsv"
    folder.mkdir(parents=True, exist_ok=True)
    for path, data in ((mask, inside.astype("u1")), (atlas, labels)):
        nib.Nifti1Image(data, nib.affines.from_matvec(millimetres * np.eye(3), -half)).to_filename(path)
    confounds = pd.DataFrame(rng.normal(size=(volumes, len(REGRESSORS))), columns=REGRESSORS)
    confounds.assign(framewise_displacement=0.1).to_csv(table, sep="\t", index=False)
    image = paint(rng.normal(size=(volumes, regions)), confounds, atlas, mask)
    stored = nib.Nifti1Image(image.get_fdata(dtype="f4").astype(dtype), image.affine)
    bold.write_bytes(igzip.compress(stored.to_bytes()))
    ours = partial(extract_run, bold, mask, table, 2, atlas=atlas)
    peer = partial(with_nilearn, bold, mask, table, atlas, 2)
    return race(ours, peer, rounds=1, calls=1)


if __name__ == "__main__":
    torch.set_num_threads(1)
    threadpool_limits(1)
    parts = {
        "extraction": ("{} mm, {} volumes, {} regions, {}", partial(extraction, Path(sys.argv[1])), RUNS),
        "training": ("batch {}, up to {} volumes, {} regions", training, BATCHES),
        "attribution": ("{} volumes, {} regions", attribution, EXPLAINED),
    }
    for name in sys.argv[2:] or parts:
        title, compare, sizes = parts[name]
        for size in sizes:
            print(f"{name}, {title.format(*size)}: {compare(*size)}", flush=True)
