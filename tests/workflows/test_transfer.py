import json

import pytest

from tests.helpers import QUICK, make_people, make_series, make_study, page_in, results_in, write


@pytest.mark.usefixtures("no_figures")
def test_different_cleaning_is_flagged(app, data, out, tmp_path):
    atlas = make_study(data)
    app(f"group {QUICK} --skip-attribution --atlas", atlas)
    said = app(
        "group --skip-attribution --low-pass 0.1 --atlas", atlas, "--trained-model", out, output=tmp_path / "other"
    )
    assert "low_pass (0.09 in training, 0.1 here)" in said


def test_saved_models_score_an_unlabelled_cohort_and_damaged_or_future_ones_are_refused(app, data, out, tmp_path):
    make_series(tmp_path / "first")
    app(f"group {QUICK} --skip-attribution", source=tmp_path / "first", output=tmp_path / "trained")
    models = results_in(tmp_path / "trained").folder / "models"
    people = make_series(data, make_people(10, first=100))
    write(data / "participants.tsv", people.drop(columns="group"))
    app("group --ig-steps 4 --trained-model", models)
    assert "None has a label" in page_in(out)

    make_series(tmp_path / "other", people, regions=7)
    assert "a different one" in app("group --trained-model", models, source=tmp_path / "other", code=65)
    (models / "fold-2.safetensors").write_bytes(b"cut")
    assert "fold-2.safetensors cannot be read" in app("group --trained-model", models, code=65)
    write(models / "fold-1.json", json.loads((models / "fold-1.json").read_text()) | {"FormatVersion": 99})
    assert "newer bids_dpn" in app("group --trained-model", models, code=65)
    assert "no saved models" in app("group --trained-model", data, code=66)
