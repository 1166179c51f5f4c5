import pandas as pd
import pytest

from bids_dpn.report import names
from bids_dpn.report.failures import failed_controls
from bids_dpn.report.text.abstract import findings_summary, prediction_sentences
from tests.report.examples import metrics, summary, tables

FINDINGS = {
    "FindingsAdjustedFor": [],
    "InseparableConfounds": [],
    "AdjustedForLocalMotion": False,
    "FindingsFamilies": 40,
    "FindingsDraws": 99,
    "FindingsConstants": {"power": 0.8, "power_window": 8},
    "SkippedFindings": {},
    "DetectableEffects": {"synchrony": 0.91, "edges": None},
    "ShareDiffering": {},
    "DiffersThroughout": [],
}
AGE = {"Target": "age", "TargetType": "continuous"}


def sentences(name, effects, significant, **facts):
    table = pd.DataFrame({"effect": effects, "significant": significant, "p_corrected": 0.5})
    table["label"] = table["label_1"] = table["label_2"] = [f"place (region {n})" for n in range(1, len(table) + 1)]
    return findings_summary(summary(**FINDINGS, **facts), tables(**{name: table}))[name]


def test_findings_give_the_commoner_direction_first_and_then_the_other():
    assert sentences("synchrony", [-0.5, 0.9, -0.7, 2], [True, True, True, False]) == [
        "Synchrony with other viewers was lower in the patient group than in the control group in 2 of 4 regions, most "
        "strongly in place (region 3; d = 0.70). It was higher in 1: in place (region 2; d = 0.90)."
    ]
    assert sentences("synchrony", [-0.5], [True], **AGE) == [
        "Synchrony with other viewers fell with age in 1 of 1 regions: in place (region 1; partial r = -0.50)."
    ]


def test_nothing_says_what_could_have_been_found():
    assert sentences("synchrony", [0.1], [False])[0].endswith(
        "none of 1 regions. The study had 80% power for d = 0.91."
    )
    assert sentences("edges", [0.1], [False])[0].endswith("could hardly have shown an effect of any size.")
    scores = metrics(dualpath=(0.52, 0.42)).assign(ci_high=0.62)
    assert prediction_sentences(summary(), tables(metrics=scores)).endswith("could have found an AUC of about 0.64.")


def control(name, metric, value, ci_low=None, p=None):
    return {
        "control": name,
        "model": "dualpath",
        "metric": metric,
        "value": value,
        "ci_low": ci_low,
        "ci_high": 1,
        "p": p,
    }


def maps(p, shuffled):
    likeness = {"another_seed": 0.6, "shuffled_labels": shuffled}
    rows = [control("maps", f"cell_correlation_{name}", value) for name, value in likeness.items()]
    return [control("maps", "auc_without_top_regions", 0.7, p=p), *rows]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([control("original", "auc", 0.8, 0.7), control("combat", "auc", 0.75, 0.65)], None),
        ([control("combat", "auc", 0.6, 0.55)], "With ComBat harmonisation, the AUC is 0.60"),
        ([control("leave-one-site-out", "auc", 0.7, 0.5)], "may rest on site"),
        ([control("motion", "mean_fd_positive_minus_negative", 0.1, p=0.001)], None),
        ([control("motion", "dcor2_attribution_mean_fd_patient", 0.3, p=0.01)], "attribution on motion in patient"),
        ([control("motion", f"dcor2_attribution_mean_fd_{group}", 0.3, p=0.04) for group in "ab"], None),
        (maps(0.05, 0.1), None),
        (maps(0.3, 0.1), "no more than removing random ones"),
        (maps(0.05, 0.7), "do not depend on the labels"),
    ],
)
def test_a_control_fails_only_where_it_speaks_against_the_prediction(rows, expected):
    controls = pd.DataFrame(rows).astype({"p": float, "ci_low": float})
    failures = failed_controls(summary(), tables(controls=controls))
    assert len(failures) == bool(expected) and all(expected in failure for failure in failures)
    assert not failed_controls(summary(), tables(controls=controls, metrics=metrics(dualpath=(0.55, 0.45))))


@pytest.mark.parametrize(("count", "p", "fails"), [(19, 0.05, False), (19, 0.1, True), (9, 0.1, False)])
def test_permutations_fail_only_if_there_were_enough_to_pass(count, p, fails):
    assert bool(failed_controls(summary({"permutations": count}, PermutationP=p), tables())) == fails


@pytest.mark.parametrize(
    ("name", "spelled"),
    [("DMN_4", "default mode 4"), ("DorsAttnA", "dorsal attention A"), ("Visual", "visual"), ("my_net", "my net")],
)
def test_networks_are_spelled_out(name, spelled):
    assert names.network_name(name) == spelled
