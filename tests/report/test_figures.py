"""Figures of data with gaps."""

import numpy as np
import pandas as pd

from bids_dpn.report.figures.people import fingerprints


def test_a_missing_region_leaves_the_fingerprints_their_common_scale():
    table = pd.DataFrame({"participant_id": ["a", "b"], "R1": [2.0, -2.0], "R2": [2.0, np.nan]})
    figure = fingerprints(table, pd.Series({"a": "case", "b": "control"}), ["case", "control"], "logits")
    assert [axes.images[0].get_clim() for axes in figure.axes[:2]] == [(-2, 2), (-2, 2)]
