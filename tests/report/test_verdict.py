from math import nan

import pandas as pd
import pytest

from bids_dpn.report import verdict
from tests.report.examples import cohort, demographics, metrics, summary, tables

NOT_WRITTEN = pd.DataFrame()
NOT_CLEARLY = "The groups could be told apart, but not clearly better with brain activity than without it."
CHANCE = "The model does no better than chance: the interval of its AUC reaches 0.5."
NO_GAIN = "The model does no better than the confounds do without any brain data."
CONFOUNDED = (
    "The groups are confounded with {}, which alone nearly separates them. The brain may differ for that reason."
)
MOTION = "The groups differ in head motion."


@pytest.mark.parametrize(
    ("recorded", "expected"),
    [
        ("brain", "Brain activity tells the groups apart."),
        ("confounded", NOT_CLEARLY),
        ("none", "The groups could not be told apart."),
    ],
)
def test_the_headline_is_the_recorded_verdict(recorded, expected):
    facts = summary(Verdict=recorded, BrainScore=0.7, BrainScoreInterval=[0.6, 0.8], BeyondConfoundsP=None)
    assert verdict.answer(facts, tables()) == expected


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        (NOT_WRITTEN, ""),
        (metrics(dualpath=(nan, nan)), ""),
        (metrics(dualpath=(0.8, 0.5)), "The groups could not be told apart."),
        (metrics(tangent=(0.9, 0.8), dualpath=(0.6, 0.4)), "The groups could not be told apart."),
        (metrics(dualpath=(0.8, 0.7), confounds=(0.5, 0.4)), "The groups could be told apart."),
    ],
)
def test_without_a_verdict_the_brain_gets_no_credit(scores, expected):
    assert verdict.answer(summary(), tables(metrics=scores)) == expected


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({}, []),
        ({"metrics": NOT_WRITTEN}, []),
        ({"metrics": metrics(dualpath=(0.8, 0.7))}, []),
        ({"metrics": metrics(dualpath=(nan, nan))}, ["No fold holds both groups, so there is no AUC."]),
        ({"metrics": metrics(dualpath=(0.6, 0.5), confounds=(0.9, 0.8))}, [CHANCE]),
        ({"metrics": metrics(dualpath=(0.6, nan))}, [CHANCE]),
        ({"metrics": metrics(dualpath=(0.8, 0.7), confounds=(0.8, 0.6))}, [NO_GAIN]),
        ({"demographics": demographics(["sex"])}, [CONFOUNDED.format("sex")]),
        ({"demographics": demographics(["mean_fd"])}, [CONFOUNDED.format("mean framewise displacement")]),
        ({"demographics": demographics(["age"])}, [CONFOUNDED.format("age") + " It was not given to the model."]),
        (
            {"cohort": cohort(lost_patients=1, mean_fd=[nan] * 3 + [0.1] * 37)},
            ["Head motion is unknown for 2 of 39 participants, so it was neither screened nor controlled for them."],
        ),
        ({"demographics": demographics(age_p=0.01)}, ["The groups differ in age."]),
        ({"demographics": demographics(motion_p=0.05)}, []),
        (
            {"demographics": demographics(motion_p=0.04)},
            [MOTION + " The confounds baseline shows how much motion and the covariates predict alone."],
        ),
        ({"demographics": demographics(motion_p=0.04), "predictions": pd.DataFrame({"model": ["dualpath"]})}, [MOTION]),
        (
            {"cohort": cohort(lost_patients=3)},
            ["Exclusions fell unevenly (0% of control, 15% of patient), which reshapes the sample."],
        ),
        ({"cohort": cohort(lost_patients=2, size=5)}, []),  # too few to tell
        ({"cohort": cohort(lost_patients=5, lost_controls=4)}, []),
        ({"cohort": cohort(lost_patients=5, mean_fd=[nan] * 5 + [0.1] * 35)}, []),  # they were never screened
    ],
)
def test_each_caution(changed, expected):
    assert verdict.cautions(summary(), tables(**changed)) == expected


def test_a_transfers_notes_follow_the_other_cautions():
    transfer = summary(Transfer=["The task differs."])
    assert verdict.cautions(transfer, tables(metrics=metrics(dualpath=(0.5, 0.4)))) == [CHANCE, "The task differs."]


@pytest.mark.parametrize(
    ("auc", "ci_low", "scores", "expected"),
    [
        (0.8, 0.7, metrics(confounds=(0.79, 0.7)), None),
        (0.8, 0.7, metrics(tangent=(0.9, 0.8)), None),
        (0.8, 0.7, NOT_WRITTEN, None),
        (0.6, 0.5, metrics(confounds=(0.9, 0.8)), "does no better than chance (AUC 0.600, interval from 0.500)"),
        (0.6, nan, NOT_WRITTEN, "does no better than chance"),
        (0.8, 0.7, metrics(confounds=(0.8, 0.6)), "(AUC 0.800) does no better than confounds alone (0.800)"),
    ],
)
def test_each_caution_about_a_path(auc, ci_low, scores, expected):
    paths = pd.DataFrame({"path": ["fused", "attention"], "auc": [0.99, auc], "ci_low": [0.95, ci_low]})
    cautions = verdict.path_cautions(paths, scores, summary().target)
    if expected is None:
        assert cautions == {}
    else:
        assert list(cautions) == ["attention"]
        assert cautions["attention"].startswith(f"The attention path {expected}")
