import numpy as np

from bids_dpn.analyses.controls.run import run_controls
from tests.helpers import make_people, prepare, score, write, write_series


def test_controls_expose_site_and_motion(data):
    people, rng = make_people(48), np.random.default_rng(0)
    mean_fd = rng.uniform(0, 0.1, 48) + 0.1 * (people["group"] == "patient")
    write(data / "participants.tsv", people.assign(mean_fd=mean_fd))
    for row in people.itertuples():
        values = rng.normal(size=(60, 6))
        values[:, 3:] += (row.site == "B") * 2 * rng.normal(size=(60, 1))
        write_series(data, f"{row.participant_id}_task-rest", values)
    study = prepare(data, controls="all")
    result = run_controls(study.sample, study.scheme, study.performance, [study.explanation.attributions], 4)
    table = result.tables["controls"]
    expected = {"original", "projection", "combat", "combat-nosite", "leave-one-site-out", "maps", "motion"}
    assert set(table.query("model == 'dualpath'")["control"]) == expected
    decoded = table.query("model == 'site-decoder'").set_index("control")["value"]
    assert decoded["original"] > 0.95 and decoded[["projection", "combat"]].max() < 0.7
    motion = table.query("control == 'motion'").set_index("metric")
    assert motion.loc["mean_fd_positive_minus_negative", "p"] < 1e-6 and len(motion.filter(like="dcor2", axis=0)) == 2
    assert score(study.performance, "confounds") > 0.9
