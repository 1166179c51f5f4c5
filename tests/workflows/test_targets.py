"""A number, and several groups, through the whole command."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tests.helpers import make_atlas, make_people, page_in, results_in, score, write, write_series

LEVELS = ["adhd", "autism", "control"]
LEARN = "--width 4 --max-epochs 1 --folds 3 --ig-steps 8"
EVENT = slice(20, 26)  # 40 to 52 s
NAMES = ["BackLeft", "BackRight", "FrontLeft", "FrontRight"]


def study(root, count=72, first=1, seed=0):
    """Region 1 responds, and couples with region 2, by `iq`. In autism region 3 responds, and in adhd region 4."""
    rng = np.random.default_rng([seed, 1])
    people = make_people(count, first, seed).assign(dx=np.resize(LEVELS, count), mean_fd=rng.uniform(0.05, 0.3, count))
    level, severity = rng.uniform(size=count), rng.uniform(size=count)
    people = people.assign(iq=(70 + 60 * level).round(1), ados=(20 * severity).round(1))
    write(root / "participants.tsv", people.drop(columns="group"))
    for person, row in enumerate(people.itertuples()):
        values = rng.normal(size=(50, 4))
        values[:, :2] += 1.5 * level[person] * rng.normal(size=(50, 1))
        values[EVENT, 0] += 4 * level[person]
        if row.dx != "control":
            values[EVENT, 2 if row.dx == "autism" else 3] += 0.7 + 3 * severity[person]
        write_series(root, f"{row.participant_id}_task-film", values, columns=NAMES)
    make_atlas(root / "tpl-MNI152NLin6Asym" / "anat")
    return people.set_index("participant_id")


def by_fold(predictions, function):
    return np.mean([function(fold) for _, fold in predictions.groupby("fold")])


def test_a_number(app, data, out, tmp_path):
    people = study(data)
    app(f"group --target iq {LEARN} --controls --permutations 1 --behavior ados")
    results = results_in(out)
    summary, predictions = results.summary(), results.read("predictions").query("model == 'dualpath-conn'")
    assert (summary["Verdict"], summary["TargetType"]) == ("brain", "continuous")
    assert predictions["value"].tolist() == people["iq"][predictions["participant_id"]].tolist()
    for metric, function in {"r2": metrics.r2_score, "mae": metrics.mean_absolute_error}.items():
        expected = by_fold(predictions, lambda fold, function=function: function(fold["value"], fold["prediction"]))
        assert score(results, "dualpath-conn", metric) == pytest.approx(expected, abs=1e-3)
    assert set(results.read("metrics")["model"]) == {"dualpath-conn", "mean", "confounds", "tangent"}
    assert min(score(results, "dualpath-conn", metric) for metric in ("r", "r2", "r_within_sites")) > 0.35
    assert score(results, "mean", "r") == 0 and score(results, "confounds", "r") < 0.4

    leading = results.read("responses").iloc[0]
    assert leading["name"] == "BackLeft" and 0.5 < leading["effect"] < 1 and 34 <= leading["onset"] <= 46
    assert results.read("edges").query("significant")[["index_1", "index_2"]].to_numpy().tolist() == [[1, 2]]
    errors = results.read("completeness").query("path == 'fused'")
    assert errors["error"].abs().mean() < 0.02 * errors["logit_change"].abs().mean()
    assert (
        errors["logit_change"].corr(predictions.sort_values("participant_id")["prediction"].set_axis(errors.index))
        > 0.6
    )
    page = re.sub(r"[A-Za-z0-9+/]{60,}", "", page_in(out))  # embedded data can spell anything
    assert "Brain activity predicts iq." in page and "rose with iq" in page and "AUC" not in page

    others = study(tmp_path / "others", 30, first=100, seed=1)
    app("group --ig-steps 2 --trained-model", out, source=tmp_path / "others", output=tmp_path / "moved")
    moved = results_in(tmp_path / "moved")
    assert score(moved, "ensemble", "r2") > 0.5 and len(moved.read("predictions").query("model == 'mean'")) == len(
        others
    )


def test_several_groups(app, data, out, tmp_path):
    people = study(data)
    app(f"group --target dx {LEARN} --controls --permutations 1 --behavior ados")
    results = results_in(out)
    predictions = results.read("predictions").query("model == 'dualpath-conn'")
    columns = [f"probability_{level}" for level in LEVELS]
    assert predictions["label"].tolist() == people["dx"][predictions["participant_id"]].tolist()
    np.testing.assert_allclose(predictions[columns].sum(axis=1), 1, atol=1e-4)
    expected = by_fold(predictions, lambda fold: metrics.f1_score(fold["label"], fold["predicted"], average="macro"))
    assert score(results, "dualpath-conn", "macro_f1") == pytest.approx(expected, abs=1e-4) and expected > 0.8
    assert results.summary()["Verdict"] == "brain" and score(results, "majority") == 0.5
    counts = results.read("confusion")["n"].to_numpy().reshape(3, 3)
    np.testing.assert_array_equal(counts, metrics.confusion_matrix(predictions["label"], predictions["predicted"]))

    responses = results.read("responses").query("significant and 30 < onset < 50")
    found = set(zip(responses["contrast"], responses["name"], responses["higher_in"], strict=True))
    assert found == {
        ("adhd vs autism", "FrontRight", "adhd"),
        ("adhd vs autism", "FrontLeft", "autism"),
        ("adhd vs control", "FrontRight", "adhd"),
        ("autism vs control", "FrontLeft", "autism"),
    }
    assert results.read("edges").groupby("contrast").size().tolist() == [6, 6, 6]
    top = results.read("contrast").query("path == 'fused'").sort_values("t").groupby("explained_group")["name"].last()
    assert (top["adhd"], top["autism"]) == ("FrontRight", "FrontLeft")
    assert len(list(results.folder.glob("attribution/*_class-autism_attribution.npz"))) == len(people)
    severity = results.read("severity").set_index(["group", "feature"])
    assert set(severity.index.unique("group")) == {"adhd", "autism"}
    assert severity["significant"]["autism", "prediction of autism"]
    assert results.read("paths").groupby("explained_group").size().tolist() == [5, 5, 5]
    assert "What the model uses: adhd" in page_in(out)

    study(tmp_path / "others", 30, first=100, seed=1)
    app("group --ig-steps 2 --trained-model", out, source=tmp_path / "others", output=tmp_path / "moved")
    assert score(results_in(tmp_path / "moved"), "ensemble", "accuracy") > 0.7


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("target", ["iq", "dx"])
def test_every_model_is_searched_repeated_and_repeats_from_its_configuration(app, data, out, tmp_path, target):
    study(data, 36)
    app(f"group --target {target} --model dualpath --width 2 --max-epochs 1 --folds 2 --skip-attribution --repeats 2",
        "--search-trials 2 --baselines stdnn lstm knn tree svm ridge lasso forest")  # fmt: skip
    results = results_in(out)
    scores = results.read("metrics")
    assert scores["model"].nunique() == 12 and scores["value"].notna().all()
    assert results.read("search")["chosen"].sum() == 4
    app("group --config-file", results.folder / "config.toml")
    pd.testing.assert_frame_equal(results_in(out).read("metrics"), scores)


@pytest.mark.parametrize("target", ["iq", "dx"])
def test_saved_models_score_people_without_labels(app, data, out, tmp_path, target):
    study(data, 36)
    app(f"group --target {target} --width 2 --max-epochs 1 --folds 2 --skip-attribution --baselines none")
    others = study(tmp_path / "others", 8, first=100)
    write(tmp_path / "others" / "participants.tsv", others[["age"]].reset_index())
    app("group --ig-steps 2 --trained-model", out, source=tmp_path / "others", output=tmp_path / "moved")
    predictions = results_in(tmp_path / "moved").read("predictions").query("model == 'ensemble'")
    assert predictions["prediction" if target == "iq" else "predicted"].notna().sum() == 8
    said = app("group --positive a --negative b --trained-model", out, source=tmp_path / "others", code=64)
    assert "Leave out --positive" in said


@pytest.mark.usefixtures("no_figures")
def test_matched_people_share_a_fold_and_their_balance_is_reported(app, data, out):
    people = study(data, 90)
    people["age"] += 2 * (people["dx"] != "control")
    write(data / "participants.tsv", people.drop(columns="group").reset_index())
    app("group --target dx --positive adhd autism --negative control --match age sex mean_fd --skip-attribution",
        "--width 2 --max-epochs 1 --folds 3 --baselines none --include iq>75")  # fmt: skip
    results = results_in(out)
    cohort = results.read("cohort").set_index("participant_id")
    kept = cohort[cohort["included"]]
    assert set(kept["group"]) == {"adhd+autism", "control"} and len(kept) > 36
    assert (kept.groupby("matched_set")[["group", "sex"]].nunique() == [2, 1]).all(axis=None)
    folds = results.read("predictions").set_index("participant_id")["fold"]
    assert (folds.groupby(kept["matched_set"]).nunique() == 1).all()
    balance = results.read("balance").set_index("variable")
    assert balance["smd_before"]["age"] > 0.3 and balance["smd_after"].abs().max() < 0.1
    assert set(cohort["reason"].dropna().str.partition(":")[0]) == {"not matched", "not selected"}
    assert "matched one to one on age, sex and mean framewise displacement" in page_in(out)


@pytest.mark.usefixtures("no_figures")
def test_age_is_no_confound_of_its_own_bins(app, data, out):
    people = study(data, 48)
    write(data / "participants.tsv", people.assign(age_bin=pd.qcut(people["age"], 2, ["young", "old"])).reset_index())
    app("group --target age_bin --positive old --width 2 --max-epochs 1 --folds 3 --skip-attribution")
    results = results_in(out)
    assert score(results, "confounds") < 0.75 and "age" not in results.summary()["CovariatesUsed"]
    assert not results.summary()["InseparableConfounds"] and "were cut from age" in page_in(out)


@pytest.mark.usefixtures("no_figures")
def test_severity_needs_no_model_and_too_few_scores_are_said_before_training(app, data, out, fits):
    people = study(data)
    write(data / "participants.tsv", people.assign(rare=people["ados"].head(6)).reset_index())
    question = "group --target dx --positive autism --negative control --behavior ados iq rare"
    app(question, "--model none")
    severity = results_in(out).read("severity").query("feature == 'moment 1'").set_index("score")
    assert severity["significant"].to_dict() == {"ados": True, "iq": False, "rare": False} and not fits
    said = app(question, "--width 2 --max-epochs 1 --folds 2 --skip-attribution --baselines none")
    assert said.index("Too few scores for a test among autism") < said.index("Cross-validating")
    assert "rare (2 people" in said and "ados (" not in said


@pytest.mark.usefixtures("no_figures")
def test_people_who_were_not_selected_are_called_that(app, data, out):
    people = study(data, 24)
    app("group --target iq --model none --participant-label", list(people.index[:20]))
    assert results_in(out).read("cohort")["reason"].dropna().str.startswith("not selected").tolist() == [True] * 4
