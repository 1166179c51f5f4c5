"""Small CIFTI files, written by nibabel."""

import nibabel as nib
import numpy as np
from nibabel import cifti2

from tests.helpers import AFFINE, NAMES, make_confounds, write

MESH = 40
VOXELS = np.argwhere(np.ones((2, 3, 2))) + 4
# The hemispheres share their vertex numbers, and the last region is of voxels.
LABELS = np.repeat([1, 2, 0, 3, 0, 7], [15, 12, 3, 20, 10, 12])


def brain(mesh=MESH, voxels=VOXELS, affine=AFFINE):
    left, right = (cifti2.BrainModelAxis.from_surface(np.arange(5, 35), mesh, f"Cortex{s}") for s in ("Left", "Right"))
    return left + right + cifti2.BrainModelAxis("ThalamusLeft", voxel=voxels, affine=affine, volume_shape=(12, 10, 8))


def save(path, values, first_axis, second_axis, dtype=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Cifti2Image(values, (first_axis, second_axis), dtype=dtype).to_filename(path)
    return path


def make_dlabel(path, labels=LABELS, axis=None, names=None):
    names = {0: "???"} | (names or dict(zip([1, 2, 3, 7], NAMES, strict=True)))
    table = {label: (name, (0.5, 0.5, 0.5, 1)) for label, name in names.items()}
    return save(path, labels[None].astype("f4"), cifti2.LabelAxis(["toy"], table), axis or brain())


def make_dense_run(root, source="sub-01_task-film", values=None, axis=None, seed=0, dtype=None):
    """Write one of fMRIPrep's surface runs, and return its image and confounds."""
    rng = np.random.default_rng(seed)
    if values is None:
        values = (1000 + 10 * rng.normal(size=(80, 8))[:, LABELS] + rng.normal(size=(80, len(LABELS)))).astype("f4")
    stem = root / source.partition("_")[0] / "func" / f"{source}_space-fsLR_den-91k_bold"
    write(stem.with_suffix(".json"), {"RepetitionTime": 2.0})
    time = cifti2.SeriesAxis(0, 2.0, len(values))
    return (
        save(stem.with_suffix(".dtseries.nii"), values, time, axis or brain(), dtype),
        write(stem.with_name(f"{source}_desc-confounds_timeseries.tsv"), make_confounds(len(values), rng)),
    )
