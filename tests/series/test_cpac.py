"""Files as C-PAC's source writes them: 3dROIstats' table with commas, and one file for each measure of motion."""

import numpy as np
import pytest

from bids_dpn.io.names import Name
from bids_dpn.series.reading import read_series
from tests.helpers import LABELS, NAMES, make_atlas, make_people, prepare, save, write

VALUES = np.random.default_rng(0).normal(size=(40, 4)).round(6)
SPACE = "space-MNI152NLin6ASym"


def make_output(root, person="sub-01", values=VALUES, volumes=40, spikes=(), counts=None, reg="36Parameter"):
    stem = root / person / "ses-1" / "func" / f"{person}_ses-1_task-film_run-1"

    def file(ending, text):
        return write(stem.with_name(f"{stem.name}_{ending}"), text)

    for author, size in (("Power", 0.2), ("Jenkinson", 0.1)):
        file(f"desc-FD{author}_motion.1D", "0\n" + f"{size:.18e}\n" * (volumes - 1))
    columns = "\t".join(["RotY", *(f"SpikeRegression{volume}" for volume in spikes)])
    file(f"reg-{reg}_regressors.1D", f"# C-PAC 1.8.5\n# Nuisance regressors:\n# {columns}\n")
    if counts:
        file(f"{SPACE}_reg-{reg}_desc-xcp_quality.tsv", "sub\tnVolCensored\tnVolsRemoved\n1\t{}\t{}\n".format(*counts))
    file(f"{SPACE}_reg-{reg}_desc-preproc_bold.json", {"RepetitionTime": 0.8})
    save(stem.with_name(f"{stem.name}_{SPACE}_reg-{reg}_desc-preproc_bold.nii.gz"), LABELS)
    file(f"atlas-Toy_{SPACE}_reg-{reg}_desc-SpatReg_timeseries.1D", "1 2\n")
    rows = "".join(",".join(f"{value:f}" for value in row) + "\n" for row in values)
    header = "#" + ",".join(f"Mean_{label}  " for label in (1, 2, 3, 7))
    return Name.of(file(f"atlas-Toy_{SPACE}_reg-{reg}_desc-Mean_timeseries.1D", f"{header}\n{rows}"))


def test_columns_are_labels_and_motion_is_powers(data):
    series = read_series(make_output(data), data)
    np.testing.assert_allclose(series.signal.values, (VALUES - VALUES.mean(0)) / VALUES.std(0), atol=1e-5)
    assert series.signal.columns == ("1", "2", "3", "7") and series.signal.displacement[:2].tolist() == [0, 0.2]
    measures = series.measures
    assert (measures.repetition_time, measures.mean_fd, measures.mean_rmsd) == pytest.approx((0.8, 0.2, 0.1))
    assert np.isnan(measures.repaired) and not measures.timing_lost


def test_cut_volumes_go_back_and_spikes_are_censored(data):
    make_output(data, spikes=[3], reg="aCompCor")
    series = read_series(make_output(data, spikes=[5, 20], counts=(2, 2)), data)
    assert np.flatnonzero(series.signal.repaired).tolist() == [0, 1, 7, 22] and series.signal.dummies == 2
    assert series.measures.repaired == 2 / 40 and not series.measures.timing_lost
    assert np.isnan(series.signal.displacement[:2]).all() and series.signal.displacement[3] == 0.2


def test_volumes_that_were_dropped_anywhere_lose_the_timing(data):
    make_output(data, counts=("unknown", -2))
    killed = read_series(make_output(data, "sub-02", volumes=50, counts=(0, 12)), data).measures
    assert killed.timing_lost and killed.repaired == 10 / 50
    assert read_series(make_output(data, "sub-03", counts=(0, 30)), data).measures.timing_lost


def test_the_names_of_early_versions(data):
    write(data / "participants.tsv", people := make_people(8))
    for seed, person in enumerate(people["participant_id"]):
        func = make_output(data, person, np.random.default_rng(seed).normal(size=(40, 4))).path.parent
        stem = f"{person}_ses-1_task-film_run-1"
        early = data / f"{person}_ses-1" / "func"
        write(early / f"{stem}_framewise-displacement-power.1D", "0\n" + "0.3\n" * 39)
        write(early / f"{stem}_atlas-Toy_desc-Mean-1_timeseries.1D", next(func.glob("*Mean_*")).read_text())
        func.rename(func.with_name("gone"))
    outcomes = prepare(data, repetition_time=2, participant_label=list(people["participant_id"])).loaded.outcomes
    assert [run.measures.mean_fd for run in outcomes.values()] == pytest.approx([0.3] * 8)


def test_a_study_is_read_from_its_series_and_not_its_images(data, app, tmp_path):
    write(data / "participants.tsv", people := make_people(8))
    root = data / "output" / "pipeline_default"
    for seed, person in enumerate(people["participant_id"]):
        make_output(root, person, np.random.default_rng(seed).normal(size=(40, 4)))
    loaded = prepare(data, atlas=str(make_atlas(tmp_path))).loaded
    assert loaded.regions["name"].tolist() == NAMES and len(loaded.signals) == 8
    assert "only the group level" in app("participant", code=18)
    make_output(root, reg="aCompCor")
    assert '{"bold": {"reg": "36Parameter"}}' in app("group", code=64)
