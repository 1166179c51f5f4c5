"""A 4D run made by painting region series into a real grid and mask, and nilearn's extraction of it."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.image import resample_to_img
from nilearn.maskers import NiftiLabelsMasker

REGRESSORS = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z", "white_matter", "csf"]


def paint(series: np.ndarray, confounds: pd.DataFrame, atlas: Path, mask: Path, seed: int = 0) -> nib.Nifti1Image:
    """Fill each region with its series (volumes, regions) and a mix of the confounds, over voxel noise."""
    rng, grid = np.random.default_rng(seed), nib.load(mask)
    labels = np.asarray(resample_to_img(atlas, grid, interpolation="nearest").dataobj).astype(int)
    nuisance = confounds[REGRESSORS].apply(lambda column: (column - column.mean()) / column.std()).to_numpy()
    mixture = rng.normal(0, 0.5, (len(REGRESSORS), series.shape[1]))
    outside = np.zeros(len(series))
    values = np.column_stack([outside, series + nuisance @ mixture])
    data = np.empty((*labels.shape, len(series)), "f4", order="F")
    baseline = np.where(grid.get_fdata() > 0, 1000, 50)
    for t, row in enumerate(values):
        data[..., t] = baseline + 10 * row[labels] + 10 * rng.standard_normal(labels.shape, "f4")
    return nib.Nifti1Image(data, grid.affine)


def with_nilearn(bold: Path, mask: Path, confounds: Path, atlas: Path, tr: float) -> np.ndarray:
    """Extract and clean a run as the papers do."""
    masker = NiftiLabelsMasker(
        atlas,
        mask_img=mask,
        smoothing_fwhm=6,
        detrend=True,
        high_pass=0.008,
        low_pass=0.09,
        t_r=tr,
        standardize="zscore_sample",
    )
    return masker.fit_transform(bold, confounds=pd.read_csv(confounds, sep="\t")[REGRESSORS])
