import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy import ndimage

from bids_dpn.atlas.regions import read_parcellation
from tests.helpers import save


def test_centroids_equal_scipys_centres_of_mass_and_an_empty_region_lies_at_the_origin(tmp_path):
    labels = np.random.default_rng(0).choice([0, 2, 3, 9], (5, 6, 7)).astype("i2")
    affine = np.array([[-2, 0, 0, 30], [0, 3, 0.5, -20], [0, 0, 4, -10], [0, 0, 0, 1]])
    regions = pd.DataFrame({"index": [2, 3, 5, 9], "name": ["a", "b", "empty", "c"]})
    centroids = read_parcellation("Toy", "", save(tmp_path / "atlas.nii.gz", labels, affine), regions).centroids()
    expected = apply_affine(affine, ndimage.center_of_mass(labels > 0, labels, [2, 3, 9]))
    np.testing.assert_allclose(centroids.loc[["a", "b", "c"], ["x", "y", "z"]], expected)
    assert centroids.loc["empty"].tolist() == [0, 0, 0]
