import tracemalloc

import nibabel as nib
import numpy as np
import pytest
from nilearn.image import smooth_img

from bids_dpn.atlas.means import region_means
from bids_dpn.errors import DataError
from bids_dpn.io.images import open_image, read_volume
from tests.helpers import AFFINE, LABELS, save

ROWS = np.searchsorted([0, 1, 2, 3, 7], LABELS)
DATA = 1000 + 10 * np.random.default_rng(0).normal(size=(*LABELS.shape, 6))


def means(path, mask=LABELS > 0, fwhm=0.0):
    return region_means(path, open_image(path), ROWS, mask, 4, fwhm)


def expected(data, mask=LABELS > 0):
    return np.array([data[(row == ROWS) & mask].mean(0) for row in range(1, 5)]).T


@pytest.mark.parametrize("dtype", ["<i2", ">i2", "<u2", "<f4", ">f4", "<f8", ">f8"])
@pytest.mark.parametrize("extension", [".nii", ".nii.gz"])
@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
def test_every_storage_gives_nilearns_smoothed_means(dtype, extension, kind, tmp_path):
    image = kind(DATA, np.diag([-2, 3, 4, 1]), kind.header_class(endianness=dtype[0]))
    image.set_data_dtype(dtype[1:])
    image.to_filename(path := tmp_path / f"bold{extension}")
    smoothed = smooth_img(nib.Nifti1Image(nib.load(path).get_fdata(), image.affine), 6).get_fdata()
    np.testing.assert_allclose(
        np.diff(means(path, fwhm=6).series, axis=0), np.diff(expected(smoothed), axis=0), atol=2e-3
    )


def test_voxels_without_signal_are_left_out_whenever_they_show(tmp_path):
    data, usable = DATA.copy(), LABELS > 0
    data[1, 1, 1], data[2, 1, 1], data[3, 1, 1, 4], data[4, 1, 1, 0] = 0, np.nan, np.inf, 0
    usable[1:4, 1, 1] = False
    found = means(save(tmp_path / "bold.nii", data))
    np.testing.assert_allclose(found.series, expected(data, usable), rtol=1e-6)
    assert found.coverage.tolist() == [117 / 120, 1, 1, 1]


def test_memory_does_not_grow_with_run_length(tmp_path):
    path = save(tmp_path / "bold.nii.gz", np.ones((*LABELS.shape, 6000), "f4"))  # 23 MB
    tracemalloc.start()
    means(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_an_image_with_no_place_in_the_world_is_refused(tmp_path):
    image = nib.Nifti1Image(LABELS, AFFINE)
    image.set_sform(None, 0)
    image.set_qform(None, 0)
    nib.Nifti1Image(LABELS, None, image.header).to_filename(tmp_path / "lost.nii")
    with pytest.raises(DataError, match="left and right are unknown"):
        read_volume(tmp_path / "lost.nii")
