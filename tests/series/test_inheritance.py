import numpy as np
import pytest

from bids_dpn.errors import DataError
from bids_dpn.io.names import Name
from bids_dpn.io.sidecars import first_repetition_time, first_start_time, inherited
from bids_dpn.series.reading import read_series
from tests.helpers import write, write_series

RUN = "sub-01_ses-a_task-film_acq-x_run-01"


def applying(data, ending="_bold.json", *raw):
    return inherited(Name.of(data / f"{RUN}_desc-preproc_bold.nii.gz"), (data, *raw), ending)


def test_the_lower_file_wins_however_many_entities_a_higher_one_has(data, tmp_path):
    order = [
        data / "sub-01/ses-a/func/sub-01_ses-a_task-film_bold.json",
        data / "sub-01/ses-a/sub-01_ses-a_task-film_acq-x_run-1_bold.json",
        data / "sub-01/sub-01_bold.json",
        data / "ses-a_task-film_acq-x_bold.json",
        data / "acq-x_bold.json",
        data / "bold.json",
        tmp_path / f"raw/sub-01/ses-a/func/{RUN}_bold.json",
    ]
    others = ["ses-b_bold.json", "task-film_dir-AP_bold.json", "old_bold.json", "._bold.json", "reg-a_bold.json"]
    for path in order + [data / name for name in others]:
        write(path, {})
    assert applying(data, "_bold.json", tmp_path / "raw") == order


def test_keys_are_inherited_one_by_one(data):
    write(data / "task-film_bold.json", {"RepetitionTime": 2, "StartTime": 0.9})
    write(data / "sub-01/sub-01_bold.json", {"RepetitionTime": 1.5})
    assert (first_repetition_time(applying(data)), first_start_time(applying(data))) == (1.5, 0.9)


def test_rival_sidecars_must_agree_unless_a_lower_one_decides(data):
    write(data / "task-film_bold.json", {"RepetitionTime": 2})
    write(data / "acq-x_bold.json", {"RepetitionTime": 2.0, "StartTime": 1})
    assert first_repetition_time(applying(data)) == 2
    write(data / "acq-x_bold.json", {"RepetitionTime": 1})
    with pytest.raises(DataError, match="differ in RepetitionTime"):
        applying(data)
    write(data / "sub-01/sub-01_bold.json", {"RepetitionTime": 3})
    assert first_repetition_time(applying(data)) == 3


def test_rival_tables_must_agree_unless_a_closer_one_decides(data):
    write(data / "task-film_events.tsv", "onset\n1\n")
    write(data / "ses-a_events.tsv", "onset\n2\n")
    with pytest.raises(DataError, match="both apply"):
        applying(data, "_events.tsv")
    closer = write(data / "ses-a_task-film_events.tsv", "onset\n3\n")
    assert applying(data, "_events.tsv")[0] == closer


def test_a_start_time_must_be_a_number(data):
    with pytest.raises(DataError, match="StartTime of 'half'"):
        first_start_time([write(data / "bold.json", {"StartTime": "half"})])


def test_a_series_inherits_from_the_top_and_from_the_raw_dataset_above(data):
    root = data / "derivatives" / "app"
    path = write_series(root, RUN, np.random.default_rng(0).normal(size=(20, 3)))
    write(path.with_suffix(".json"), {})
    write(root / "atlas-Toy_timeseries.json", {"StartTime": 0.4})
    write(data / "ses-a_task-film_bold.json", {"RepetitionTime": 0.8})
    measures = read_series(Name.of(path), root).measures
    assert (measures.repetition_time, measures.start_time) == (0.8, 0.4)
