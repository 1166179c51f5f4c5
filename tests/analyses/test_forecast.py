import re

import pytest

from bids_dpn.analyses.forecast import forecast
from bids_dpn.cohort.target_groups import TwoGroups
from bids_dpn.options import groups
from tests.helpers import make_people


def minutes(model, volumes):
    options = groups.Model(model=model, permutations=100)
    text = forecast(make_people(24), volumes, 246, options, TwoGroups(), [], None, 1)
    return float(re.search(r"about (\S+) min", text)[1])


def test_the_default_model_trains_no_faster_on_a_tiny_cohort_than_on_a_small_one():
    assert minutes("dualpath-conn", 5_000) == pytest.approx(minutes("dualpath-conn", 50_000), rel=0.02)
    assert minutes("dualpath-conn", 400_000) == pytest.approx(2 * minutes("dualpath-conn", 200_000), rel=0.02)
    assert minutes("dualpath", 50_000) == pytest.approx(10 * minutes("dualpath", 5_000), rel=0.1)
