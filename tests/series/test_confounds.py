import json

import numpy as np
import pytest

from bids_dpn.errors import DataError
from bids_dpn.options.groups import Cleaning
from bids_dpn.series.confounds import FD, read_confounds
from tests.helpers import INPUTS, make_confounds, needs_shared, tsv, write

REAL = sorted(INPUTS.glob("confounds/*.tsv"))
TABLE = make_confounds(40, np.random.default_rng(0))


def read(path, **settings):
    return read_confounds(path, len(tsv(path)), Cleaning(**settings))


@needs_shared
@pytest.mark.parametrize("path", REAL, ids=lambda path: path.name)
@pytest.mark.parametrize(
    ("strategy", "count"),
    [("paper", 8), ("24P", 24), ("27P", 27), ("36P", 36), ("acompcor", 11), ("gsr", 9), ("gsr_only", 1), ("none", 0)],
)
def test_every_strategy_on_every_generation(path, strategy, count):
    found = read(path, denoise=strategy)
    assert found.regressors.shape[1] == count and np.isfinite(found.regressors.to_numpy("f8")).all()


@needs_shared
def test_computed_expansions_and_displacement_equal_fmripreps(tmp_path):
    (path,) = INPUTS.glob("confounds/sub-v1*.tsv")
    bare = write(tmp_path / "bare.tsv", tsv(path).filter(regex="^((trans|rot)_.|csf|white_matter|global_signal)$"))
    ours, theirs = read(bare, denoise="36P"), read(path, denoise="36P")
    np.testing.assert_allclose(ours.regressors, theirs.regressors, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(ours.motion[FD], theirs.motion[FD], atol=1e-5)


@needs_shared
def test_acompcor_takes_the_combined_mask_by_the_sidecar(tmp_path):
    (sidecar,) = INPUTS.glob("confounds/sub-10_*.json")
    described = json.loads(sidecar.read_text())
    names = [name for name in described if name.startswith("a_comp_cor")]
    path = write(tmp_path / "c.tsv", TABLE.reindex(columns=[*TABLE, *sorted(names)], fill_value=0.5))
    write(path.with_suffix(".json"), described)
    chosen = list(read(path, denoise="acompcor").regressors)[6:]
    combined = sorted(
        (name for name in names if described[name]["Mask"] == "combined"), key=lambda name: int(name[11:])
    )
    assert chosen == combined[:5] and "a_comp_cor_00" not in chosen


def test_fewer_than_five_components_are_all_used(tmp_path):
    path = write(tmp_path / "c.tsv", TABLE.assign(a_comp_cor_99=1.0, a_comp_cor_100=2.0, a_comp_cor_101=np.nan))
    write(path.with_suffix(".json"), {f"a_comp_cor_{n}": {"Mask": "combined"} for n in (99, 100, 101)})
    assert list(read(path, denoise="acompcor").regressors)[6:] == ["a_comp_cor_99", "a_comp_cor_100"]


@pytest.mark.parametrize(
    ("settings", "repaired"),
    [
        ({}, [0, 5]),
        ({"fd_thresh": 0.2}, [0, 5, 9]),
        ({"dummy_scans": 3}, [0, 1, 2, 5]),
        ({"fd_thresh": 0, "dummy_scans": 0}, []),
    ],
)
def test_which_volumes_are_repaired(settings, repaired, tmp_path):
    table = TABLE.assign(non_steady_state_outlier00=np.eye(40)[0])
    table.loc[[5, 9], FD] = 0.6, 0.3
    assert np.flatnonzero(read(write(tmp_path / "c.tsv", table), **settings).repaired).tolist() == repaired


def test_named_columns_join_a_strategy(tmp_path):
    assert list(read(write(tmp_path / "c.tsv", TABLE), denoise=["gsr_only", "csf"]).regressors) == [
        "global_signal",
        "csf",
    ]


@pytest.mark.parametrize(
    ("table", "denoise", "message"),
    [
        (TABLE.assign(csf=np.nan), "paper", "csf is n/a"),
        (TABLE, "cfs", "Did you mean csf"),
        (TABLE, "acompcor", "no aCompCor"),
        (TABLE.assign(csf="x"), "paper", "cannot be read"),
    ],
)
def test_faults_are_named(table, denoise, message, tmp_path):
    with pytest.raises(DataError, match=message):
        read(write(tmp_path / "c.tsv", table), denoise=denoise)
