import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from bids_dpn.errors import DataError
from bids_dpn.stimulus.alignment import association, ratings_at
from bids_dpn.stimulus.tables import read_ratings, read_scenes
from tests.helpers import write


def test_a_scene_table_as_a_spreadsheet_saves_it(tmp_path):
    table = read_scenes(
        write(tmp_path / "a.csv", "My notes\nOnset;Duration;Valence;Caption\n2,5;1;-0,5;'=B\n0;2,5;;A\n")
    )
    assert (
        table[["onset", "duration", "caption"]].to_numpy().tolist() == [[0, 2.5, "A"], [2.5, 1, "=B"]]
        and table["valence"][1] == -0.5
    )


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_scenes, "onset,duration\n0,5\n3,1", "starts before"),
        (read_scenes, "onset,caption\n0,a", "a duration above 0"),
        (read_scenes, "onset,duration\n0:01:05,1", "times in seconds"),
        (read_scenes, "onset;duration\n990;5\n1,234;5", "thousands or decimals"),
        (read_ratings, "onset,a\n0,1\n1,1", "no rater's ratings change"),
        (read_ratings, "onset,rater,a,b\n0,x,1,2", "one column of ratings"),
        (read_ratings, "a,b\n1,2", "column named onset"),
    ],
)
def test_faults_are_named(read, text, message, tmp_path):
    with pytest.raises(DataError, match=message):
        read(write(tmp_path / "t.csv", text))


def test_raters_are_z_scored_whatever_the_layout(tmp_path):
    wide = pd.DataFrame({"onset": [0, 1, 2], "a": [1, 2, 3], "b": [10, 30, 50]})
    for table in (wide, wide.melt("onset", var_name="rater")):
        found = ratings_at(read_ratings(write(tmp_path / "r.tsv", table)), np.array([-1, 0.5, 2]), 1.0)
        np.testing.assert_allclose(found, [[np.nan, np.nan, 0], [-0.5, 0, 2], [1, 0, 2]], atol=1e-12)


def test_circular_shifts_hold_their_level_on_smooth_noise_and_find_an_association():
    pairs = ndimage.gaussian_filter1d(np.random.default_rng(0).normal(size=(400, 2, 250)), 5)
    assert 0.02 < np.mean([association(*pair)[1] <= 0.05 for pair in pairs]) < 0.08
    r, p = association(a := pairs[0, 0], b := pairs[0, 0] + 0.3 * pairs[0, 1])
    assert r == pytest.approx(np.corrcoef(a, b)[0, 1]) and p < 0.02


def test_row_numbers_summaries_and_remarks_are_no_raters(tmp_path, caplog):
    text = "index,onset,Bo,Al,mean,remarks\n0,0,1,3,2,checked\n1,5,2,2,2,\n2,9,3,1,2.1,\n```\n"
    ratings = read_ratings(write(tmp_path / "ratings.csv", text))
    assert ratings.to_dict("list") == {"al": [1, 0, -1], "bo": [-1, 0, 1]} and "mean, remarks" in caplog.text
