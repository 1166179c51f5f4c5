"""Which target a table and its flags mean, who is selected, and how each kind of target is scored."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from bids_dpn.cohort.exclusions import check_classes
from bids_dpn.cohort.target_groups import SeveralGroups
from bids_dpn.cohort.target_number import Number
from bids_dpn.errors import DataError, UsageError
from tests.cohort.test_question import ask
from tests.helpers import make_people, write

PEOPLE = make_people(24).assign(code=np.arange(24) % 3, iq=np.arange(24) * 2.5 + 70)
NAMES = np.resize(["HC", "asd", "adhd"], 24)


def asked(root, table=PEOPLE, **options):
    write(root / "participants.tsv", table)
    return ask(root, table["participant_id"], **options)


@pytest.mark.parametrize(
    ("table", "options", "levels"),
    [
        (PEOPLE, {"target": "iq"}, ("higher iq", "lower iq")),
        (PEOPLE.assign(age=PEOPLE["code"] + 10), {"target": "age"}, ("higher age", "lower age")),
        (PEOPLE, {"target": "code", "target_type": "continuous"}, ("higher code", "lower code")),
        (PEOPLE, {"target": "code", "target_type": "groups"}, ("1", "2", "0")),
        (PEOPLE, {"target": "code", "positive": "2", "negative": "1"}, ("2", "1")),
        (PEOPLE, {"target": "code", "include": ["code<2"]}, ("1", "0")),
        (PEOPLE.assign(group=NAMES), {}, ("adhd", "asd", "HC")),
        (PEOPLE.assign(group=NAMES), {"positive": ["ASD", "adhd"]}, ("adhd+asd", "HC")),
        (PEOPLE.assign(code=np.resize(["6-8", "9-11", "12+"], 24)), {"target": "code"}, ("12+", "6-8", "9-11")),
    ],
)
def test_what_a_column_is_taken_for(data, table, options, levels):
    assert asked(data, table, **options).target.levels == levels


def test_levels_in_the_sidecar_make_codes_groups(data):
    write(data / "participants.json", {"code": {"Levels": {"0": "control", "1": "asd", "2": "adhd"}}})
    question = asked(data, target="code")
    assert question.target.levels == ("adhd", "asd", "control")
    assert question.people["label"][:3].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "code"}, "--target-type groups or --target-type continuous"),
        ({"target": "iq", "target_type": "groups"}, "more than 10 groups"),
        ({"target": "sex", "target_type": "continuous"}, "not numbers"),
        ({"target": "code", "positive": "1"}, "both --positive and --negative"),
        ({"target": "code", "positive": ["1", "2"], "negative": ["0", "2"]}, "are both 2"),
        ({"target": "iq", "match": "age"}, "--match needs groups"),
        ({"match": "group"}, "--match includes the target"),
        ({"include": "age"}, "has no '='"),
        ({"include": "age>old"}, "needs a number"),
        ({"include": "sex>1"}, "holds text"),
    ],
)
def test_nothing_is_guessed(data, options, message):
    with pytest.raises(UsageError, match=message):
        asked(data, **options)


def test_a_number_is_read_as_people_write_it(data):
    written = PEOPLE.assign(iq=PEOPLE["iq"].astype(str).str.replace(".", ","))
    written.loc[:1, "iq"] = "-9999", "n/a"
    people = asked(data, written, target="IQ").people
    np.testing.assert_array_equal(people["label"], [np.nan, np.nan, *PEOPLE["iq"][2:]])
    assert people["reason"].str.startswith("missing label").sum() == 2


def test_a_number_that_hardly_varies_is_refused(data):
    question = asked(data, PEOPLE.assign(iq=[1, 2] + [0] * 22), target="iq", target_type="continuous")
    with pytest.raises(DataError, match="iq is 0 in all but 2"):
        check_classes(question.target, question.people, 5)


@pytest.mark.parametrize(
    ("include", "query"),
    [
        (["iq>=80", "iq<100"], "80 <= iq < 100"),
        (["iq > 80", "iq<=112,5", "sex=F"], "80 < iq <= 112.5 and sex == 'F'"),
        (["code!=0", "code!=1"], "code == 2"),
        (["code=0", "code==1", "site!=a"], "code < 2 and site == 'B'"),
        (["fd>1=yes"], "code == 0"),
    ],
)
def test_include_takes_ranges_and_exceptions(data, include, query):
    table = PEOPLE.assign(**{"fd>1": np.resize(["yes", "no", "no"], 24)})
    assert (
        asked(data, table, include=include).qualifying.index.tolist() == table.query(query)["participant_id"].tolist()
    )


@pytest.mark.parametrize("include", ["iq!=100", "iq<500"])
def test_a_missing_value_meets_no_condition(data, include):
    reason = (
        asked(data, PEOPLE.assign(iq=PEOPLE["iq"].mask(PEOPLE.index == 0)), include=include).people["reason"].iloc[0]
    )
    assert reason == "not selected: left out by --include, since iq is missing"


@pytest.mark.parametrize(
    ("name", "levels", "gap", "is_cut"),
    [
        ("age_group", ["child", "adult"], 20, True),
        ("AgeBin", ["a", "b", "c"], 0, True),
        ("band", ["low", "middle", "high"], 0, True),
        ("stage", ["child", "adult"], 20, False),
        ("dx", ["control", "patient"], 0, False),
    ],
)
def test_only_the_column_that_groups_were_cut_from_is_no_confound(data, name, levels, gap, is_cut):
    bins = pd.qcut(PEOPLE["age"], len(levels), labels=False)
    table = PEOPLE.assign(**{name: np.take(levels, bins)}, age=PEOPLE["age"] + gap * bins)
    question = asked(data, table, target=name, positive=levels[-1], negative=levels[0])
    assert ("age" not in question.confounds, "age" not in question.covariates) == (is_cut, is_cut)


def test_scores_of_a_number_equal_scikit_learns():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"site": rng.choice(["a", "b"], 40), "label": rng.normal(1000, 2, 40)})
    rows["label"] += 5 * (rows["site"] == "a")
    rows["fused"] = rows["label"] + rng.normal(1, 2, 40)
    weights = rng.integers(3, size=40)
    ours = Number.named("iq").metrics(rows, weights[None].astype("f8"))
    drawn = rows.loc[rows.index.repeat(weights)]
    inside = drawn[["label", "fused"]] - drawn.groupby("site").transform("mean")
    assert {name: value.item() for name, value in ours.items()} == pytest.approx(
        {
            "r": stats.pearsonr(drawn["label"], drawn["fused"]).statistic,
            "r2": metrics.r2_score(drawn["label"], drawn["fused"]),
            "mae": metrics.mean_absolute_error(drawn["label"], drawn["fused"]),
            "r_within_sites": stats.pearsonr(inside["label"], inside["fused"]).statistic,
        }
    )


def test_scores_of_several_groups_equal_scikit_learns():
    rng, target = np.random.default_rng(0), SeveralGroups("dx", ("c", "b", "a"))
    labels, weights = rng.integers(3, size=60), rng.integers(1, 4, size=60)
    rows = pd.DataFrame({"label": labels})
    for suffix, part in zip(target.suffixes, target.outputs(labels), strict=True):
        rows[f"fused{suffix}"], rows[f"threshold{suffix}"] = part.labels + rng.normal(size=60), 1 / 3
    rows = target.decided(rows)
    written = target.written(rows)
    truth, called, probabilities = (
        written["label"],
        written["predicted"],
        written.filter(like="probability").iloc[:, ::-1],
    )
    assert (probabilities.idxmax(axis=1) == "probability_" + called).all()
    assert {name: value.item() for name, value in target.metrics(rows, weights[None]).items()} == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, called, sample_weight=weights),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, called, sample_weight=weights),
            "macro_f1": metrics.f1_score(truth, called, average="macro", sample_weight=weights),
            "auc": metrics.roc_auc_score(truth, probabilities, multi_class="ovr", sample_weight=weights),
            "brier": metrics.brier_score_loss(truth, probabilities, sample_weight=weights),
        }
    )


def test_folds_of_a_number_each_span_its_range():
    strata = Number.named("iq").strata(np.random.default_rng(0).exponential(size=80).round())
    assert np.bincount(strata).tolist() == [20] * 4
