"""The recipes of docs/data.md for surface data, TemplateFlow and other apps' series, as they are written."""

import re
import shlex

import numpy as np
import pytest

from bids_dpn import cli
from bids_dpn.atlas import data as folder
from bids_dpn.atlas.archive import CLIENT_OPTIONS
from tests.helpers import LABELS, ROOT, SPACE, make_atlas, make_people, save, write
from tests.series.dense import make_dlabel
from tests.series.test_cifti import make_both_kinds, make_ptseries
from tests.series.test_cpac import make_output
from tests.series.test_halfpipe import VALUES, make_feature

BLOCKS = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/data.md").read_text().replace("\\\n", ""), re.DOTALL)


@pytest.mark.usefixtures("no_figures")
def test_each_recipe_finds_and_includes_everyone(tmp_path, monkeypatch, capsys):
    data, rng = tmp_path / "data", np.random.default_rng(0)
    make_both_kinds(data / "fmriprep")
    write(data / "participants.tsv", people := make_people(8))
    for person in people["participant_id"]:
        make_feature(data / "derivatives/halfpipe", person, VALUES + rng.normal(0, 3, VALUES.shape))
        make_output(data / "cpac/output/pipeline_default", person, rng.normal(size=(40, 4)))
        series = data / f"parcellated/{person}/func/{person}_task-film_atlas-Toy_timeseries.ptseries.nii"
        make_ptseries(series, rng.normal(size=(40, 4)))
    make_atlas(tmp_path / "atlases", "atlas-Parcels_dseg")
    dlabel = make_dlabel(tmp_path / "atlases/atlas-Parcels_dseg.dlabel.nii")
    for space in (SPACE, "MNI152NLin2009cAsym"):
        name = f"tpl-{space}_res-02_atlas-Schaefer2018_desc-400Parcels7Networks_dseg.nii.gz"
        save(tmp_path / "home" / f"tpl-{space}" / name, LABELS)
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("BIDS_DPN_DATA", str(tmp_path / "cache"))
    monkeypatch.setitem(CLIENT_OPTIONS, "s3_root", "nowhere:")
    monkeypatch.setattr(folder, "fetch_all", lambda: "")
    monkeypatch.setattr("bids_dpn.atlas.regions.brainnetome_image", lambda _: dlabel)

    lines = [shlex.split(line, comments=True) for block in BLOCKS for line in block.splitlines()]
    for command, *words in lines:
        words = [f"{tmp_path}{word}" if word.startswith("/") else word for word in words]
        if command == "bids_dpn_fetch":
            assert cli.fetch.run(words) == 0
            continue
        quickly = ["--dry-run", "--skip-qc", "--model", "none"] if "group" in words else []
        assert cli.main.run([*words, "--nprocs", "1", *quickly]) == 0, words
        assert "8 of 8" in capsys.readouterr().err, words
    assert len(lines) == 8
