import numpy as np
import pandas as pd
import pytest

from bids_dpn.errors import UsageError
from bids_dpn.io.names import Name
from bids_dpn.series.finding import find_series, one_version
from bids_dpn.series.readers.abide import published_repetition_time
from bids_dpn.series.reading import read_series
from tests.helpers import INPUTS, SHARED, needs_shared, tsv, write


@pytest.mark.parametrize(("sample", "tr"), [("CMU_a", 2), ("CMU_b", 1.5), ("MaxMun_b", 3), ("Elsewhere", None)])
def test_a_samples_repetition_time(sample, tr, data):
    assert published_repetition_time(Name.of(data / f"{sample}_0050643_rois_cc200.1D")) == tr


@needs_shared
def test_every_participant_of_the_cohort_gets_their_repetition_time(data):
    cohort = tsv(SHARED / "cohorts/abide/participants.tsv")
    files = pd.read_csv(INPUTS / "participants/abide1/Phenotypic_V1_0b_preprocessed1.csv", index_col="SUB_ID")[
        "FILE_ID"
    ]
    paths = [data / f"{files[int(person[4:])]}_rois_cc200.1D" for person in cohort["participant_id"]]
    assert [published_repetition_time(Name(path, {})) for path in paths] == cohort["repetition_time"].tolist()


@needs_shared
def test_a_real_file_keeps_every_row_and_column():
    root = INPUTS / "timeseries"
    (name,) = find_series(root, {})
    signal, rows = read_series(name, root).signal, np.loadtxt(name.path)
    assert (name["subject"], signal.columns) == ("0050642", tuple(map(str, range(1, 201))))
    np.testing.assert_allclose(signal.values[:, 7], (rows[:, 7] - rows[:, 7].mean()) / rows[:, 7].std(), atol=1e-5)


@pytest.mark.parametrize(
    ("other", "message"), [("ccs/filt_global", "desc: ccsfiltglobal"), ("cpac/copy/filt_global", "one run")]
)
def test_two_downloads_are_not_two_runs(other, message, data):
    for folder in ("cpac/filt_global", other):
        write(data / folder / "NYU_0050952_rois_cc200.1D", "")
    with pytest.raises(UsageError, match=message):
        one_version(find_series(data, {}), data)
