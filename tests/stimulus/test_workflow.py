import shutil

import numpy as np
import pandas as pd
import pytest

from bids_dpn import errors
from tests.helpers import QUICK, make_people, make_series, results_in, tsv, write, write_series

FAST = f"group {QUICK} --skip-attribution"
HOSTILE = "</template><img src=x onerror=document.title='run'>"


@pytest.mark.usefixtures("no_figures")
def test_the_papers_architectures_annotate_once_and_frames_can_be_left_out(
    app, data, out, make_film, tiny_models, monkeypatch
):
    from bids_dpn.stimulus import video

    make_series(data)
    decoded, decode = [], video.decode
    monkeypatch.setattr(video, "decode", lambda path: decoded.append(path) or decode(path))
    film = make_film([0, 10, 20, 30, 40, 50, 60])
    app(f"group {QUICK} --stimulus-onset 6 --stimulus", film, tiny_models)
    scenes, screen = results_in(out).read("annotation"), results_in(out).read("screen")
    assert scenes["onset"].tolist() == [0, 10, 20, 30, 40, 50] and set(scenes["labels"]) == {"model-labelled"}
    assert scenes["cluster"][0] == scenes["cluster"][5] != scenes["cluster"][1] and scenes[
        ["emotion", "valence", "caption"]
    ].notna().all(axis=None)
    assert screen["scene"].fillna(0).tolist() == [0] * 5 + np.repeat(range(1, 7), 5).tolist() + [0] * 5
    assert "image/jpeg" in next(out.glob("group_*.html")).read_text()
    app(f"group {QUICK} --skip-frames --stimulus", shutil.copy(film, film.with_name("renamed.mp4")), tiny_models)
    assert len(decoded) == 1 and "image/jpeg" not in next(out.glob("group_*.html")).read_text()
    assert not list(results_in(out).folder.rglob("*.jpg"))
    app(FAST, "--stimulus", make_film([0, 20]), tiny_models, "--caption-model none")
    assert results_in(out).read("annotation")[["onset", "duration", "cluster"]].to_numpy().tolist() == [[0, 20, 1]]


def test_what_is_wrong_with_the_film_is_said_before_any_training(app, data, out, make_film, tiny_models, tmp_path):
    make_series(data)
    assert "probably not what was shown" in app(FAST, "--stimulus", make_film([0, 150], (1,)), tiny_models, code=65)
    assert "cannot be read as a film" in app(FAST, "--stimulus", write(tmp_path / "a.mp4", "x"), code=65)
    film = make_film([0, 9])
    assert "cannot be used as --embedding-model" in app(
        FAST, "--stimulus", film, tiny_models, "--embedding-model", data, code=65
    )
    assert "is no folder" in app(FAST, "--stimulus", film, "--embedding-model", tmp_path / "absent", code=66)
    assert "time-locked" in app(FAST, "--time-locked no --stimulus", film, code=64)
    assert not (out / "work/fits").exists()


@pytest.mark.usefixtures("no_figures")
def test_tables_need_no_extra_and_the_film_does(app, data, out, tmp_path, monkeypatch):
    make_series(data)
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    assert "pip install '.[video]'" in app(FAST, "--stimulus film.mp4", code=64)
    app(FAST, "--annotation-file", write(tmp_path / "a.csv", "onset,duration,caption\n0,30,=first\n30,9,second"))
    first = results_in(out).read("annotation")
    app(FAST, "--annotation-file", shutil.copy(results_in(out).path("annotation.tsv"), tmp_path / "again.tsv"))
    assert first["caption"].tolist() == ["=first", "second"] and first.equals(results_in(out).read("annotation"))


def test_the_report_shows_the_scene_of_an_event_and_of_any_moment(app, data, out, make_film, tmp_path):
    people, rng = make_people(60), np.random.default_rng(0)
    write(data / "participants.tsv", people)
    for row in people.itertuples():
        values = rng.normal(size=(80, 10))
        values[42:50, :3] += 3 * (row.group == "patient")
        write_series(data, f"{row.participant_id}_task-film", values)
    scenes = pd.DataFrame(
        {
            "onset": [0, 70, 100],
            "duration": [70, 30, 40],
            "emotion": ["joy", "fear", "relief"],
            "valence": [0.5, -0.8, 0.2],
            "caption": ["Before", HOSTILE, "After"],
        }
    )
    times = np.arange(0, 150, 0.5)
    ratings = pd.DataFrame(
        {"onset": times, **{rater: -np.exp(-(((times - 87) / 7) ** 2)) + 0.1 * rng.normal(size=300) for rater in "ab"}}
    )
    files = (
        "--stimulus",
        make_film([0, 70, 100, 140], (1,)),
        "--annotation-file",
        write(tmp_path / "s.tsv", scenes),
        "--ratings-file",
        write(tmp_path / "r.tsv", ratings),
    )
    app("group --width 8 --max-epochs 4 --folds 2 --ig-steps 4 --stimulus-onset 0", *files)
    results = results_in(out)
    assert tsv(results.path("events.tsv")).iloc[0][["significant", "emotions", "captions"]].tolist() == [
        True,
        "fear",
        HOSTILE,
    ]
    assert results.read("association").set_index("trace").loc["attention_difference", "r"] < -0.8
    page = next(out.glob("group_*.html")).read_text()
    assert "attention, patient minus control" in page and "Frame of scene 2" in page and HOSTILE not in page


def test_a_scene_table_may_name_its_stills(app, data, tmp_path):
    make_series(data)
    for frames, message, code in (("a.png,", "for every scene", 65), ("a.png,b.png", "does not exist", 66)):
        first, second = frames.split(",")
        table = write(tmp_path / "s.csv", f"onset,duration,frame\n0,30,{first}\n30,9,{second}")
        assert message in app(FAST, "--annotation-file", table, code=code)
    write(tmp_path / "a.png", "no picture"), write(tmp_path / "b.png", "no picture")
    assert "cannot be read as a picture" in app(FAST, "--annotation-file", table, code=65)
