import numpy as np
import pandas as pd
import pytest
from nibabel.affines import apply_affine, from_matvec

from bids_dpn.atlas.anatomy import anatomy_of
from bids_dpn.atlas.networks import with_networks
from bids_dpn.atlas.regions import brainnetome_regions, load_atlas
from tests.helpers import SHARED, needs_shared, save

BALLS = {
    (-12, -18, 8): "left thalamus",
    (30, -66, -36): "right cerebellum",
    (0, -28, -32): "bilateral brainstem",
    (38, 2, 2): "right insula",
}


def balls(folder, space, flip):
    affine = from_matvec(np.diag([2 * flip, 2, 2]), [-60 * flip, -80, -50])
    points = apply_affine(affine, np.moveaxis(np.indices((61, 50, 40)), 0, -1))
    labels = sum(number * (np.linalg.norm(points - centre, axis=-1) < 5) for number, centre in enumerate(BALLS, 1))
    return load_atlas(save(folder / f"tpl-{space}_atlas-Balls_dseg.nii.gz", labels.astype("i2"), affine))


@pytest.mark.parametrize("flip", [1, -1], ids=["RAS", "LAS"])
def test_a_region_has_its_side_its_centre_and_a_name(tmp_path, flip):
    atlas = balls(tmp_path, "MNI152NLin6Asym", flip)
    places = anatomy_of(atlas.regions, atlas)
    assert places["anatomy"].tolist() == [f"near {name}" for name in BALLS.values()]
    assert places["hemisphere"].tolist() == ["left", "right", "bilateral", "right"]
    np.testing.assert_allclose(places[["x", "y", "z"]], list(BALLS))


def test_another_space_gets_no_adult_names(tmp_path):
    atlas = balls(tmp_path, "MNIInfant", 1)
    assert anatomy_of(atlas.regions, atlas)["anatomy"][1] == "right posterior ventral brain"


def test_brainnetome_needs_no_image_and_others_do():
    places = anatomy_of(brainnetome_regions(), None).set_index("name")
    assert places.loc["SFG_L_7_1", ["anatomy", "x"]].tolist() == ["left superior frontal gyrus", -4.9]
    assert places["anatomy"].notna().all() and anatomy_of(pd.DataFrame({"index": [1], "name": ["a"]}), None).empty


@needs_shared
def test_a_real_atlas_is_named_after_the_gyrus_that_it_overlaps_most():
    from nilearn.image import resample_to_img

    path = SHARED / "cohorts/qtab/atlas-Shen268_dseg.nii.gz"
    atlas = load_atlas(path)
    places = anatomy_of(with_networks(atlas), atlas).set_index("index")
    shen = resample_to_img(path, path, "nearest").get_fdata()
    under = resample_to_img(SHARED / "atlases/BN_Atlas_246_1mm.nii.gz", path, "nearest").get_fdata()
    gyri = anatomy_of(brainnetome_regions(), None)["anatomy"].str.partition(" ")[2].str.removesuffix(" gyrus")
    both = (shen > 0) & (under > 0)
    overlap = pd.crosstab(shen[both].astype(int), gyri.to_numpy()[under[both].astype(int) - 1])
    covered = overlap[overlap.sum(axis=1) > 0.5 * np.bincount(shen.astype(int).ravel())[overlap.index]]
    assert len(covered) > 180 and all(
        gyrus in places["anatomy"][index] for index, gyrus in covered.idxmax(axis=1).items()
    )
    assert (places["hemisphere"][:133] != "left").all() and (places["hemisphere"][134:] != "right").all()
