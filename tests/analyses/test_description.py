"""Who and what is analysed, from a dataset's files to the tables of people and runs."""

import numpy as np
import pandas as pd

from bids_dpn.analyses.description import describe_sample
from tests.helpers import INPUTS, make_people, make_series, needs_shared, prepare, signal, tsv, write, write_series


def described(study):
    return describe_sample(study.sample, study.config.site_column).tables


def test_a_persons_runs_give_one_prediction_and_families_stay_together(data):
    people, rng = make_series(data, make_people(16).assign(family_id=np.arange(16) // 2)), np.random.default_rng(1)
    for name in people["participant_id"][:5]:
        write_series(data, f"{name}_ses-2_task-film_run-2", signal(rng, 0, volumes=70), tr=1.0)
    study = prepare(data)
    table = study.performance.tables["predictions"].query("model == 'dualpath'").sort_values("participant_id")
    assert len(table) == 16 and table["fold"][::2].tolist() == table["fold"][1::2].tolist()
    assert described(study)["cohort"]["runs"].sum() == 21


def test_columns_in_another_order_change_nothing(data):
    make_series(data)
    expected = prepare(data).performance.tables["predictions"]
    for path in sorted(data.rglob("*timeseries.tsv"))[3:9]:
        write(path, tsv(path).iloc[:, ::-1])
    pd.testing.assert_frame_equal(prepare(data).performance.tables["predictions"], expected)


def test_nobody_is_dropped_silently(data):
    people = make_series(data, 14)
    people.loc[0, "group"], people.loc[1, "age"] = None, None
    write(data / "participants.tsv", pd.concat([people.drop(2), make_people(1, first=99)]))
    write_series(data, "sub-04_task-film", np.c_[np.zeros((40, 3)), np.random.default_rng(0).normal(size=(40, 3))])
    tables = described(prepare(data))
    reasons = tables["cohort"].set_index("participant_id")["reason"].dropna()
    assert {name: reason.partition(":")[0] for name, reason in reasons.items()} == {
        "sub-01": "missing label",
        "sub-03": "missing label",
        "sub-04": "too many missing regions",
        "sub-99": "no runs",
    }
    assert tables["demographics"].set_index("variable").loc["age", "missing"] == 1


@needs_shared
def test_abide_as_downloaded(data):
    table = INPUTS / "participants/abide1/Phenotypic_V1_0b_preprocessed1.csv"
    scanned = pd.read_csv(table).query("FILE_ID != 'no_filename' and SITE_ID in ['PITT', 'NYU']")
    chosen = scanned.groupby(["SITE_ID", "DX_GROUP"]).head(3)
    lines = next(INPUTS.glob("timeseries/*.1D")).read_text().splitlines()
    for n, name in enumerate(chosen["FILE_ID"]):
        content = "\n".join([lines[0], *np.random.default_rng(n).permutation(lines[1:])[:60]])
        write(data / f"Outputs/cpac/filt_noglobal/rois_cc200/{name}_rois_cc200.1D", content)
    study = prepare(data, skip_qc=True, skip_attribution=True, participants_file=table)
    tables = described(study)
    people = tables["cohort"].query("included")
    assert people["group"].value_counts().to_dict() == {"autism": 6, "control": 6} and people["mean_fd"].notna().all()
    assert set(tables["runs"]["repetition_time"]) == {1.5, 2.0}
    assert len(study.performance.predictions) == 12
