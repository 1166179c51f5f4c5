"""Extraction on the real atlas, grids, masks, series and confounds."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.maskers import NiftiLabelsMasker

from benchmarks.painted import paint, with_nilearn
from bids_dpn import extract_run
from bids_dpn.atlas.means import region_means
from bids_dpn.atlas.regions import brainnetome_regions
from bids_dpn.errors import UsageError
from bids_dpn.io.images import open_image, read_volume
from bids_dpn.io.names import MNI_SPACES
from tests.helpers import INPUTS, SHARED, make_confounds, make_run, needs_shared, save, tsv, write

pytestmark = needs_shared
RAW = {"smoothing": 0, "high_pass": 0, "low_pass": 0, "denoise": "none", "fd_thresh": 0}


def test_real_series_and_confounds_agree_with_nilearn_in_every_region(app, data, out):
    (mask,), (confounds,) = INPUTS.glob("images/*desc-brain_mask.nii.gz"), INPUTS.glob("confounds/sub-v1*.tsv")
    (atlas,), table = SHARED.glob("atlases/tpl-*dseg.nii.gz"), tsv(confounds)[:100]
    with np.load(SHARED / "cohorts/qtab/series.npz") as packed:
        series = packed[packed.files[0]].cumsum(0)[:200:2, :246] / 100
    bold, own_mask, own_confounds = make_run(data, grid="space-MNI152NLin2009cAsym")
    paint(series, table, atlas, mask).to_filename(bold := bold.with_suffix(""))
    bold.with_suffix(".nii.gz").unlink()
    own_mask.write_bytes(mask.read_bytes())
    write(own_confounds, table)
    app("participant --fd-thresh 0 --dummy-scans 0 --min-coverage 0")
    ours = tsv(next(out.glob("sub-01/func/*timeseries.tsv")))
    assert list(ours) == brainnetome_regions()["name"].tolist()
    assert (
        ours.corrwith(pd.DataFrame(with_nilearn(bold, mask, own_confounds, atlas, 2.0), columns=ours.columns)).min(
            skipna=False
        )
        > 0.999
    )


@pytest.mark.parametrize("space", MNI_SPACES)
@pytest.mark.parametrize("direction", [1, -1], ids=["RAS", "LAS"])
def test_a_signal_comes_out_under_its_regions_name(space, direction, tmp_path):
    affine = nib.affines.from_matvec(np.diag([3 * direction, 3, 3]), [-90 * direction, -126, -72])
    rng, shape, regions = np.random.default_rng(0), (61, 73, 61), brainnetome_regions().set_index("name")
    world = nib.affines.apply_affine(affine, np.indices(shape).transpose(1, 2, 3, 0))
    bold, signals = np.full((*shape, 30), 100, "f4"), {}
    for name in ("SFG_L_7_1", "SFG_R_7_1", "Amyg_L_2_1", "Tha_R_8_1", "IPL_L_6_4"):
        signals[name] = rng.normal(size=30)
        bold[np.linalg.norm(world - regions.loc[name, ["x", "y", "z"]].to_numpy("f8"), axis=3) < 3] += signals[name]
    bold += 0.01 * rng.standard_normal(bold.shape, "f4")
    files = (
        save(tmp_path / "b.nii", bold, affine),
        save(tmp_path / "m.nii", np.ones(shape, "u1"), affine),
        write(tmp_path / "c.tsv", make_confounds(30, rng)),
    )
    series = extract_run(*files, 2.0, space=space, cleaning=RAW)
    assert {name: series.mul(values, axis=0).sum().idxmax() for name, values in signals.items()} == {
        name: name for name in signals
    }


def test_real_native_volumes_give_nilearns_means():
    bold, mask = INPUTS / "images/sample_raw.nii.gz", read_volume(INPUTS / "images/sample_raw_mask.nii.gz")
    labels = (mask.data > 0) * (1 + np.indices(mask.data.shape)[2] % 3).astype("i2")
    ours = region_means(bold, open_image(bold), labels, mask.data > 0, 3, 6.0).series
    theirs = NiftiLabelsMasker(nib.Nifti1Image(labels, mask.affine), smoothing_fwhm=6, standardize=None).fit_transform(
        nib.Nifti1Image(nib.load(bold).get_fdata(), mask.affine)
    )
    np.testing.assert_allclose(ours, theirs, rtol=2e-3)


def test_brainnetome_is_not_applied_in_another_space(data):
    with pytest.raises(UsageError, match="not in MNIPediatricAsym"):
        extract_run(*make_run(data, grid="space-MNIPediatricAsym_cohort-2"), 2.0)
