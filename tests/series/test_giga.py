import numpy as np
import pandas as pd
import pytest

from bids_dpn.errors import DataError
from bids_dpn.series.finding import find_series
from bids_dpn.series.readers.giga import SCRUBBED, UNSTEADY
from bids_dpn.series.reading import read_series
from tests.helpers import INPUTS, LABELS, needs_shared, save, write

VALUES = np.random.default_rng(0).normal(size=(45, 4))


def lay_out(data, strategy, sidecar):
    write(data / f"sub-01/func/sub-01_task-a_desc-denoise{strategy}_timeseries.json", sidecar)
    write(data / f"sub-01/func/sub-01_task-a_seg-Toy_desc-denoise{strategy}_timeseries.tsv", pd.DataFrame(VALUES))


@needs_shared
def test_a_real_series_gets_its_labels_and_its_first_volumes_back():
    root = INPUTS / "timeseries/giga_connectome"
    (name,) = find_series(root, {})
    series, rows = read_series(name, root), pd.read_csv(name.path, sep="\t")
    np.testing.assert_allclose(series.signal.values[5:], (rows - rows.mean()) / rows.std(ddof=0), atol=1e-5)
    assert series.signal.columns == tuple(map(str, range(1, 101)))
    measures = series.measures
    assert (series.signal.dummies, measures.repaired, measures.repetition_time, measures.mean_fd) == (5, 0, 2, 0.03)


@pytest.mark.parametrize(("strategy", "share"), [("Scrubbing.2", 0.25), ("Scrubbing.5", 0.1), ("Scrubbing.5+gsr", 0)])
def test_each_strategy_has_its_own_sidecar(strategy, share, data):
    for each, scrubbed in (("Scrubbing.2", 15), ("Scrubbing.5", 5), ("Scrubbing.5+gsr", 0)):
        lay_out(data, each, {SCRUBBED: scrubbed, UNSTEADY: 2})
    series = read_series(*find_series(data, {"desc": [f"denoise{strategy}"]}), data)
    assert (series.measures.repaired, series.measures.timing_lost, series.signal.dummies) == (share, share > 0, 2)


def test_a_version_that_counts_no_dropped_volumes_has_no_timing(data):
    stem = data / "sub-01/func/sub-01_task-a_space-MNI152NLin2009cAsym_res-2_atlas-MIST"
    write(data / "dataset_description.json", {"GeneratedBy": [{"Name": "giga_connectome", "Version": "0.5.0"}]})
    write(stem.with_name(f"{stem.name}_timeseries.json"), {"SamplingFrequency": 0.5})
    write(stem.with_name(f"{stem.name}_desc-7Scrubbing.2_timeseries.tsv"), pd.DataFrame(VALUES))
    series = read_series(*find_series(data, {}), data)
    assert (series.measures.repetition_time, series.measures.timing_lost) == (2, True)
    assert series.signal.columns == ("@0", "@1", "@2", "@3")


def test_columns_count_the_labels_of_the_persons_own_atlas(data):
    lay_out(data, "Simple", {})
    copy = save(data / "atlases/sub-01/func/sub-01_seg-Toy_dseg.nii.gz", LABELS)
    assert read_series(*find_series(data, {}), data).signal.columns == ("1", "2", "3", "7")
    save(copy, LABELS.clip(max=3))
    with pytest.raises(DataError, match="has 3 regions"):
        read_series(*find_series(data, {}), data)
