import csv

import numpy as np
import pandas as pd
import pytest

from bids_dpn.cohort.demographics import demographics
from bids_dpn.cohort.phenotypes import Phenotypes
from bids_dpn.cohort.question import resolve_question
from bids_dpn.errors import DataError, UsageError
from bids_dpn.options.config import Config
from bids_dpn.stats.encoding import Encoding
from tests.helpers import INPUTS, make_people, needs_shared, write

PEOPLE = make_people(8)
REAL = INPUTS / "participants"


def ask(root, ids=PEOPLE["participant_id"], session="", **options):
    config, sessions = Config(**options), {name: {session} for name in ids}
    tables = Phenotypes.read((root,), config.participants_file, config.phenotype_file, sessions)
    return resolve_question(tables, config, fold_column=config.fold_column, behavior=config.behavior)


def asked(root, table, **options):
    write(root / "participants.tsv", table)
    return ask(root, **options)


def real(name, **options):
    return ask(REAL / name, pd.read_csv(REAL / name / "participants.tsv", sep="\t")["participant_id"], **options)


def test_an_ordinary_table_needs_no_flag(data):
    question = asked(data, PEOPLE.assign(family_id=[1, 1, None, None, 2, 3, 4, 5]))
    assert (question.target.name, *question.target.levels, list(question.covariates)) == (
        "group",
        "patient",
        "control",
        ["age", "sex", "site"],
    )
    assert question.people["family"].nunique() == 7


@pytest.mark.parametrize(
    "table",
    [
        PEOPLE.rename(columns={"sex": "Gender", "age": "AGE", "group": "Group"}),
        PEOPLE.assign(participant_id=range(1, 9)),
        PEOPLE.assign(participant_id=[f"{n}.0" for n in range(1, 9)]),
        PEOPLE.assign(
            sex=["female", "F", "m", "Male"] * 2, group=["patient", "control"] * 3 + ["Patient ", "\uff23ONTROL"]
        ),
        PEOPLE.assign(age=PEOPLE["age"].astype(str).str.replace(".", ",")),
        pd.concat([PEOPLE[::-1], PEOPLE[:2]]),
    ],
    ids=["headings", "bare ids", "float ids", "spellings", "decimal commas", "repeated rows"],
)
def test_the_same_table_spelled_otherwise(table, data):
    pd.testing.assert_frame_equal(asked(data, table).people, asked(data, PEOPLE).people)


def test_a_row_of_totals_is_nobody(data):
    totals = pd.DataFrame({"participant_id": ["Total"], "group": [8], "age": [PEOPLE["age"].sum()]})
    assert asked(data, pd.concat([PEOPLE, totals])).people.index.tolist() == PEOPLE["participant_id"].tolist()


def test_odd_ages_and_a_third_sex(data):
    question = asked(
        data, PEOPLE.assign(age=["89+", "20-25", "22,23", "-9999", "7", "8", "9", "10"], sex=list("FFMMOFMM"))
    )
    np.testing.assert_array_equal(question.covariates["age"][:4], [89, 22.5, 22.5, np.nan])
    assert question.covariates["sex"].nunique() == 3


def test_everyone_left_out_has_a_reason(data):
    table = PEOPLE.assign(group=["patient", "control", None, "sibling", "patient", "control", "patient", "control"])[:7]
    reasons = asked(data, table, positive="patient", negative="control").people["reason"].tolist()
    assert reasons == [
        "",
        "",
        "missing label: group is n/a",
        "in neither group: group is sibling",
        "",
        "",
        "",
        "missing label: not in the participants table",
    ]
    assert (
        ask(data, positive="patient", negative="control", include=["sex=F", "site=B"]).people["reason"] == ""
    ).tolist() == [0, 0, 0, 0, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("table", "options", "error", "message"),
    [
        (pd.concat([PEOPLE, PEOPLE[:1].assign(group="control")]), {}, DataError, "disagree on group for sub-01"),
        (PEOPLE.assign(group=None), {}, UsageError, "Choose with --target; candidates: sex, site"),
        (PEOPLE.assign(diagnosis=PEOPLE["sex"]), {}, UsageError, "candidates: group, diagnosis"),
        (PEOPLE.assign(group=list("abababab")), {}, UsageError, "--positive"),
        (PEOPLE.assign(group=[1, 2] * 4), {}, UsageError, "--positive"),
        (PEOPLE.assign(group=list("abcabcab")), {"positive": "a"}, UsageError, "--positive and --negative"),
        (PEOPLE.assign(group="patient"), {}, DataError, "not two groups"),
        (PEOPLE, {"target": "grop"}, UsageError, "Did you mean group"),
        (PEOPLE, {"positive": "patients"}, UsageError, "Did you mean patient"),
        (PEOPLE, {"covariates": ["group"]}, UsageError, "give the answer away"),
        (PEOPLE, {"include": ["sex"]}, UsageError, "COLUMN=VALUE"),
    ],
)
def test_more_than_one_reading_stops_with_the_cause(table, options, error, message, data):
    with pytest.raises(error, match=message):
        asked(data, table, **options)


def test_a_broken_sidecar_leaves_codes_as_codes(data):
    write(data / "participants.json", '{"sex": {"Levels": {"0": "male",}}')
    assert asked(data, PEOPLE.assign(sex=[0, 1] * 4)).covariates["sex"].tolist() == ["0", "1"] * 4


def test_the_target_is_no_covariate(data):
    assert list(
        asked(data, PEOPLE.rename(columns={"sex": "gender"}), target="gender", positive="female").covariates
    ) == ["age", "site"]


def test_phenotype_session_and_users_tables_are_joined(data, tmp_path):
    write(data / "phenotype" / "dx.tsv", PEOPLE[["participant_id", "group"]])
    for name in PEOPLE["participant_id"]:
        write(data / name / f"{name}_sessions.tsv", "session_id\tage\nses-1\t10\nses-2\t12\n")
    PEOPLE[["participant_id"]].assign(iq=range(100, 108)).to_excel(tmp_path / "own.xlsx")
    question = asked(
        data, PEOPLE[["participant_id"]], session="2", phenotype_file=tmp_path / "own.xlsx", covariates=["age", "iq"]
    )
    assert question.people["label"].tolist() == [1, 0] * 4 and question.covariates.iloc[1].tolist() == [12, 101]


def test_missing_covariates_take_the_training_mean_and_unseen_levels_are_zero():
    encoding = Encoding.fit(pd.DataFrame({"age": [10.0, 14, np.nan, 12], "site": list("AAAB")}))
    found = encoding.apply(pd.DataFrame({"age": [np.nan, 12.0], "site": [None, "C"]}))
    assert found.tolist() == [[0, 0.75, 0.25], [0, 0, 0]]


@needs_shared
def test_ds000228s_age_gives_the_label_away():
    question = real("ds000228", target="Child_Adult", positive="child")
    table = demographics(
        question.people.assign(mean_fd=np.nan, duration=np.nan), question.covariates, question.target
    ).set_index("variable")
    assert table.loc["n", ["positive", "negative"]].tolist() == ["122", "33"] and table.index[
        table["confounded"]
    ].tolist() == ["age"]


@needs_shared
def test_ds000030_has_four_diagnoses_and_a_scanner_that_looks_like_a_number():
    assert real("ds000030").target.levels == ("ADHD", "BIPOLAR", "SCHZ", "CONTROL")
    with pytest.raises(UsageError, match=r"ADHD \(43\), BIPOLAR \(49\), CONTROL \(130\), SCHZ \(50\)"):
        real("ds000030", positive="SCHZ")
    question = real("ds000030", positive="SCHZ", negative="control", site_column="ScannerSerialNumber")
    assert question.people["label"].count() == 180 and set(question.covariates["site"].dropna()) == {"35343", "35426"}


@needs_shared
@pytest.mark.parametrize(
    ("name", "options", "sex"),
    [
        ("ds002424", {"target": "ADHD_diagnosis", "positive": "1"}, "M"),
        ("ds004392", {"target": "sex", "positive": "male"}, "M"),
        ("ds000212", {}, "M"),
        ("pheno004", {"target": "sex", "positive": "f"}, "M"),
    ],
)
def test_numeric_sex_is_named_by_the_sidecar(name, options, sex):
    people = real(name, **options).people
    assert people["sex"].iloc[0] == sex and set(people["label"].dropna()) == {0, 1}


@needs_shared
def test_the_other_real_tables():
    assert real("ds002345", target="sex", positive="F", negative="M").people.loc[
        "sub-001", ["age", "group"]
    ].tolist() == [22.5, "F"]
    with pytest.raises(DataError, match="swapped"):
        real("ds000119", target="age", positive="F")
    with pytest.raises(DataError, match="not two groups"):
        real("ds000248", target="sex")


@needs_shared
def test_abides_own_table():
    question = ask(REAL / "abide1", ["sub-0050003", "sub-0050030"])
    assert question.target.levels == ("autism", "control")
    assert question.people.loc["sub-0050003", ["label", "age", "sex", "site"]].tolist() == [1, 24.45, "M", "PITT"]
    assert question.people.loc["sub-0050003", "mean_fd"] == pytest.approx(0.322, abs=1e-3)


ASD, NONE = "Autism Spectrum Disorder", "No Diagnosis Given"
HBN = [
    ({"DX_01": ASD, "DX_01_Confirmed": "1.0"}, "autism"),
    ({"DX_01": "ADHD", "DX_10": ASD, "DX_10_Presum": "1", "DX_10_Time": "1.0"}, "autism"),
    ({"DX_01": ASD, "DX_01_RuleOut": "1.0"}, "neither"),
    ({"DX_01": ASD, "DX_01_ByHx": "1.0"}, "neither"),
    ({"DX_01": ASD, "DX_01_RC": "1.0"}, "neither"),
    ({"DX_01": ASD, "DX_01_Confirmed": "1.0", "DX_01_Time": "2.0"}, "neither"),
    ({"DX_01": "ADHD", "DX_01_Confirmed": "1.0", "DX_02": ASD}, "neither"),
    ({"DX_01": NONE}, "control"),
    ({"DX_01": f"{NONE}: Incomplete Eval"}, "control"),
    ({}, "missing"),
]


@needs_shared
@pytest.mark.parametrize("prefix", ["Diagnosis_ClinicianConsensus,", ""])
def test_hbns_consensus_table_follows_the_papers_rule(prefix, data, tmp_path):
    header = next(csv.reader((INPUTS / "hbn/Diagnosis_ClinicianConsensus.header.csv").read_text().splitlines()))
    ids = [f"NDARAA{n:03d}" for n in range(len(HBN))]
    table = (
        pd.DataFrame([row for row, _ in HBN])
        .reindex(columns=[name.rpartition(",")[2] for name in header[1:]])
        .astype(object)
        .copy()
        .assign(Site="3")
        .fillna(".")
    )
    table = table.add_prefix(prefix).assign(Identifiers=[f"{name},assessment" for name in ids])
    pd.concat([table, table[:1]]).to_csv(tmp_path / "dx.csv", index=False)
    pd.DataFrame({"EID": ids, "Sex": "0", "Age": 9.5}).to_csv(tmp_path / "basic.csv", index=False)
    options = {
        "ids": [f"sub-{name}" for name in ids],
        "session": "HBNsiteRU",
        "participants_file": tmp_path / "basic.csv",
        "phenotype_file": tmp_path / "dx.csv",
    }
    question = ask(data, **options)
    assert question.people["group"].fillna("missing").tolist() == [group for _, group in HBN]
    assert question.covariates.iloc[0].tolist() == [9.5, "0", "RU"] and question.target.positive == "autism"
    assert (ask(data, include="evaluation=complete", **options).people["reason"] == "").sum() == 3


@pytest.mark.parametrize(("column", "labels"), [("session", ["ses-early", "ses-late"]), ("Visit", ["Early", "Late"])])
def test_the_selected_session_picks_the_row_whatever_its_column_is_called(column, labels, data):
    table = pd.concat([PEOPLE.assign(**{column: label, "age": age}) for label, age in zip(labels, (4, 9), strict=True)])
    assert set(asked(data, table, session="early").people["age"]) == {4}


def test_a_column_called_session_that_holds_no_label_of_ours_picks_nothing(data):
    assert asked(data, PEOPLE.assign(session="morning"), session="1").people["label"].count() == 8
