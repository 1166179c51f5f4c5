"""No model or control may learn from a held-out participant."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bids_dpn.cohort.splits import stratified
from bids_dpn.cohort.target_groups import SeveralGroups
from bids_dpn.cohort.target_number import Number
from bids_dpn.evaluation.engine import Engine, Fit, folds
from bids_dpn.evaluation.metrics import mean_score
from bids_dpn.evaluation.search import tune
from bids_dpn.execution.executor import Executor, Workspace
from bids_dpn.models import crops
from bids_dpn.models.kinds import KINDS, SITE_DECODER
from bids_dpn.models.spec import Spec
from tests.helpers import make_cohort

MODELS = [name for name, kind in KINDS.items() if not kind.decodes_site]
OTHER_TARGETS = {"number": Number.named("iq"), "several": SeveralGroups("dx", ("a", "b", "c"))}
THIRDS = np.arange(32) % 3
TRAIN, TEST = np.arange(24), np.arange(24, 32)


def engine(cohort, folder):
    return Engine(cohort, "key", Workspace(Executor(1), folder))


def tampered(cohort):
    """Change every held-out label, and change all else about every held-out person but the first."""
    runs = [run if i <= TEST[0] else 9 * run[:25, ::-1] + 3 for i, run in enumerate(cohort.runs())]
    people, covariates = cohort.people.copy(), cohort.covariates.copy()
    people.iloc[TEST, people.columns.get_loc("label")] = people["label"].to_numpy()[TEST - 1] * (
        1 + 9 * cohort.target.is_number
    )
    others = people.index[TEST[1:]]
    people.loc[others, ["site", "mean_fd", "duration"]] = "C", 5.0, 1.0
    covariates.loc[others] = 99.0, "X", "C"
    return replace(cohort.with_runs(runs), people=people, covariates=covariates)


@pytest.mark.parametrize("control", ["", "projection", "combat", "combat-nosite"])
@pytest.mark.parametrize("model", KINDS)
def test_held_out_labels_and_other_held_out_people_change_no_prediction(model, control, tmp_path, monkeypatch):
    monkeypatch.setattr(crops, "FEWEST_STEPS_AN_EPOCH", 4)  # any leak would show from the first step
    spec, outcomes = Spec.of(model, {"width": 2, "max_epochs": 1, "control": control}), []
    for name, cohort in {"a": make_cohort(32), "b": tampered(make_cohort(32))}.items():
        (table,) = engine(cohort, tmp_path / name).run([Fit(spec, TRAIN, TEST, cohort.labels, 0, 1, "1")], "")
        outcomes.append(table["correct" if model == SITE_DECODER else "fused"].to_numpy("f8"))
    assert outcomes[0][0] == pytest.approx(outcomes[1][0], abs=1e-6)
    assert model in ("majority", "mean", "tree") or (outcomes[0] != outcomes[1]).any()


def test_the_search_sees_no_held_out_person(tmp_path):
    spec, outcomes = Spec.of("dualpath", {"width": 2, "max_epochs": 1}), []
    for name, cohort in {"a": make_cohort(32), "b": tampered(make_cohort(32))}.items():
        outcomes.append(
            tune(engine(cohort, tmp_path / name), [Fit(spec, TRAIN, TEST, cohort.labels, 0, 1, "1")], 4, [], prune=True)
        )
    assert outcomes[0][0][0].spec == outcomes[1][0][0].spec != spec
    pd.testing.assert_frame_equal(outcomes[0][1], outcomes[1][1])


def twins():
    rng = np.random.default_rng(0)
    runs = [rng.normal(size=(30, 10)) @ rng.normal(size=(10, 10)) for _ in range(80)]
    cohort = make_cohort(160, labels=np.tile(rng.permutation(80) % 2, 2), runs=runs * 2)
    return replace(cohort, people=cohort.people.assign(family=np.tile(np.arange(80), 2)))


@pytest.mark.parametrize("model", MODELS)
def test_duplicates_in_one_family_with_random_labels_score_at_chance(model, tmp_path):
    cohort = twins()
    spec = Spec.of(model, {"width": 8, "max_epochs": 2 if model == "dualpath-conn" else 10, "learning_rate": 1e-2})
    jobs = folds(spec, stratified(cohort.labels, cohort.families, 4, 0), cohort.labels, 0)
    assert abs(mean_score(engine(cohort, tmp_path).run(jobs, ""), cohort.target) - 0.5) < 0.18  # 2.7 standard errors


def test_the_same_duplicates_leak_when_families_are_ignored(tmp_path):
    cohort = twins()
    jobs = folds(Spec("forest"), stratified(cohort.labels, np.arange(160), 4, 0), cohort.labels, 0)
    assert mean_score(engine(cohort, tmp_path).run(jobs, ""), cohort.target) > 0.85


def asking(cohort, target, labels):
    return replace(cohort.relabelled(labels * (0.7 if target.is_number else 1)), target=target)


@pytest.mark.parametrize("kind", OTHER_TARGETS)
@pytest.mark.parametrize(
    ("model", "control"),
    [(name, "") for name in MODELS if name != "logistic"]
    + [(name, control) for name in ("dualpath-conn", "tangent") for control in ("projection", "combat")],
)
def test_nothing_held_out_changes_a_prediction_of_a_number_or_of_several_groups(
    model, control, kind, tmp_path, monkeypatch
):
    monkeypatch.setattr(crops, "FEWEST_STEPS_AN_EPOCH", 4)
    spec, outcomes = Spec.of(model, {"width": 2, "max_epochs": 1, "control": control}), []
    honest = asking(make_cohort(32, labels=THIRDS), OTHER_TARGETS[kind], THIRDS)
    for name, cohort in {"a": honest, "b": tampered(honest)}.items():
        (table,) = engine(cohort, tmp_path / name).run([Fit(spec, TRAIN, TEST, cohort.labels, 0, 1, "1")], "")
        outcomes.append(table.filter(like="fused").to_numpy("f8"))
    assert outcomes[0][0] == pytest.approx(outcomes[1][0], abs=1e-6)
    assert model in ("majority", "mean", "tree") or (outcomes[0] != outcomes[1]).any()


@pytest.mark.parametrize("kind", OTHER_TARGETS)
def test_the_search_for_a_number_or_several_groups_sees_no_held_out_person(kind, tmp_path):
    spec, trials = Spec.of("dualpath", {"width": 2, "max_epochs": 1}), []
    honest = asking(make_cohort(32, labels=THIRDS), OTHER_TARGETS[kind], THIRDS)
    for name, cohort in {"a": honest, "b": tampered(honest)}.items():
        outer = Fit(spec, TRAIN, TEST, cohort.labels, 0, 1, "1")
        trials.append(tune(engine(cohort, tmp_path / name), [outer], 2, [], prune=True)[1])
    pd.testing.assert_frame_equal(*trials)
    assert trials[0][honest.target.scoring.lead].notna().all()


@pytest.mark.parametrize("kind", OTHER_TARGETS)
def test_duplicates_leak_a_number_or_several_groups_only_when_families_are_ignored(kind, tmp_path):
    target = OTHER_TARGETS[kind]
    cohort = asking(twins(), target, np.tile(np.random.default_rng(1).permutation(80) % 3, 2))
    spec, excess = Spec.of("dualpath-conn", {"width": 2, "max_epochs": 1}), []
    for families in (cohort.families, np.arange(160)):
        unaware = replace(cohort, people=cohort.people.assign(family=families))
        jobs = folds(spec, stratified(cohort.strata, families, 3, 0), cohort.labels, 0)
        excess.append(mean_score(engine(unaware, tmp_path).run(jobs, ""), target) - target.scoring.chance)
    assert abs(excess[0]) < (0.3 if target.is_number else 0.13) < excess[1]
