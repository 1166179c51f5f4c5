from dataclasses import replace
from math import nan

import pandas as pd
import pytest

from bids_dpn.models.kinds import KINDS
from bids_dpn.report.text import extraction
from bids_dpn.report.text.analysis import group_text
from bids_dpn.report.text.references import REFERENCES, with_references
from tests.report.examples import ATTRIBUTION, SPEC, TRAINING, cohort, runs, summary, tables

EVERYTHING = {
    **TRAINING,
    **ATTRIBUTION,
    "AdjustedFor": ["age"],
    "ContrastPermutations": 1999,
    "Widening": 2**0.5,
    "LatentFeatures": "events",
    "PLSCDraws": 5000,
    "EmotionPrompts": 30,
}
ENSEMBLE = {"Spec": SPEC | {"model": "dualpath-conn"}, "EarlyStopping": []}
CLEANING = {
    "high_pass": 0.008,
    "low_pass": 0.09,
    "fd_thresh": 0.5,
    "dummy_scans": None,
    "smoothing": 0,
    "denoise": ["paper"],
    "min_coverage": 0.5,
}


def methods(options=None, changed_tables=None, **facts):
    """Return the text of a film analysis with behaviour."""
    options = {"stimulus": "film.mp4", "behavior": ["srs"]} | (options or {})
    written = tables(plsc=pd.DataFrame({"component": [1]}), **(changed_tables or {}))
    return with_references(group_text(summary(options, **(EVERYTHING | facts)), written))


@pytest.mark.parametrize(
    ("facts", "usual", "changed"),
    [
        ({"Bootstraps": 2500}, "from 1,000 bootstrap", "from 2,500 bootstrap"),
        ({"ContrastPermutations": 99}, "by 1,999 Freedman", "by 99 Freedman"),
        ({"Widening": 3**0.5}, "square root of two", "square root of three"),
        ({"Widening": 1.5}, "square root of two", "square root of 2.25"),
        ({"TopCells": 0.025}, "top 5% of", "top 2.5% of"),
        ({"PLSCDraws": 200}, "with 5,000 permutations", "with 200 permutations"),
        ({"EmotionPrompts": 8}, "over 30 prompts", "over 8 prompts"),
        ({"Lag": 5.5}, "lag of 4 s", "lag of 5.5 s"),
        ({"ModelConstants": {"stopping_folds": 5}}, "an inner tenth", "an inner fifth"),
        ({"ModelConstants": {"stopping_folds": 2}}, "an inner tenth", "an inner half"),
        ({"Epochs": [7, 7]}, "for 3 to 5 epochs", "for 7 epochs"),
    ],
)
def test_the_text_quotes_the_numbers_that_ran(facts, usual, changed):
    assert usual in methods()
    assert changed in methods(**facts) and usual not in methods(**facts)


@pytest.mark.parametrize(("members", "word"), [(5, "five"), (3, "three"), (16, "16")])
def test_the_text_counts_the_ensembles_members(members, word):
    assert f"an ensemble of {word} DualPathNets" in methods(**ENSEMBLE, ModelConstants={"members": members})


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.is_network])
def test_every_network_is_described(name):
    text = methods(Spec=SPEC | {"model": name}, ModelConstants=KINDS[name].constants(), EarlyStopping=[])
    assert "8 channels" in text and "learning rate 0.001" in text
    assert "{" not in text and "[@" not in text


def test_a_new_model_needs_only_its_entry(monkeypatch):
    kind = replace(KINDS["dualpath"], methods="{heads} heads of {width}", training_methods="It took {epochs}.")
    monkeypatch.setitem(KINDS, "new", kind)
    text = methods(Spec=SPEC | {"model": "new"}, ModelConstants={"heads": 2}, EarlyStopping=[])
    assert "was two heads of 4. Besides the series, it was given sex and site. It took 3 to 5 epochs." in text


@pytest.mark.parametrize(
    ("options", "changed_tables", "expected"),
    [
        ({}, {}, "over 2 stratified folds, and never"),
        ({"fold_column": "site", "repeats": 3}, {}, "over 2 folds given by site, repeated 3 times, and never"),
        ({"search_trials": 8}, {}, "from 8 random draws [2], pruned by successive halving)"),
        ({"skip_qc": True}, {}, "Nobody was excluded for motion or coverage."),
        ({"event_correction": "none"}, {}, "at p < 0.05, without correction."),
        ({"caption_model": "none"}, {}, "over 30 prompts. The film began 2 s into the scan"),
        ({}, {"runs": runs(mean_fd=[0.1, nan])}, "over 0.5 mm (where known), for"),
        ({}, {"runs": runs(mean_fd=nan)}, "screened for over 10% of volumes repaired"),
        ({}, {"runs": runs([2.0, 2.0001])}, "The repetition time was 2 s."),
        ({}, {"runs": runs([2.0, 2.5, 2.0])}, "1 of the 3 runs were resampled to a repetition time of 2 s."),
        ({}, {"cohort": cohort(lost_patients=3)}, "patient (n = 17) with those for whom it was control (n = 20)"),
    ],
)
def test_the_text_follows_the_options_and_the_tables(options, changed_tables, expected):
    assert expected in methods(options, changed_tables)


def test_a_transfer_claims_no_training_and_no_step_that_did_not_run():
    _, _, model = group_text(summary(Transfer=[]), tables())
    assert "No network was fitted on this cohort: 2 saved" in model and "Adam" not in model


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({}, "filtered to 0.008-0.09 Hz (zero-phase fifth-order Butterworth)."),
        ({"low_pass": 0}, "filtered above 0.008 Hz"),
        ({"high_pass": 0}, "filtered below 0.09 Hz"),
        ({"high_pass": 0, "low_pass": 0, "denoise": ["none"]}, "Series were detrended. Each series was z-scored."),
        ({}, "interpolated non-steady-state volumes and volumes with framewise displacement over 0.5 mm by"),
        ({"dummy_scans": 3, "fd_thresh": 0}, "interpolated the first 3 volumes by"),
        ({"dummy_scans": 0, "fd_thresh": 0}, "treated as missing. Series were"),
        ({"smoothing": 6}, "by averaging, after 6 mm Gaussian smoothing, the voxels"),
        ({"denoise": ["GSR_only", "cosine00"]}, "regressed out the global signal; cosine00,"),
    ],
)
def test_the_text_on_extraction_follows_the_cleaning(changed, expected):
    assert expected in extraction.extraction_text(CLEANING | changed, "Toy")


def test_the_text_on_extraction_follows_the_filters_order(monkeypatch):
    monkeypatch.setattr(extraction, "FILTER_ORDER", 2)
    assert "second-order Butterworth" in extraction.extraction_text(CLEANING, "Toy")


def test_citations_are_numbered_as_they_appear():
    text = with_references(["A [@torch] and [@ig].", "B [@torch] [@unknown]."])
    assert text == f"A [1] and [2].\n\nB [1] [@unknown].\n\n[1] {REFERENCES['torch']}\n\n[2] {REFERENCES['ig']}\n"
