import nibabel as nib
import numpy as np

from bids_dpn.atlas import views as drawing
from bids_dpn.io.images import Volume


def test_a_left_frontal_region_is_drawn_on_the_left_and_in_front():
    labels = np.zeros((40, 48, 40), "i2")
    labels[:18, 34:] = 1
    views = drawing.views(Volume(labels, nib.affines.from_matvec(4 * np.eye(3), [-78, -110, -70])), in_mni152=True)
    centre = {view.title: np.argwhere(view.labels).mean(0) / view.labels.shape for view in views if view.labels.any()}
    assert not any(title.startswith("Right") for title in centre)
    assert centre["Left, lateral"][1] < 0.3 < 0.7 < centre["Left, medial"][1] and (centre["z = 6 mm"] < 0.4).all()
