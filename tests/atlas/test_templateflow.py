"""TemplateFlow's own client and tables, with made-up images on a local server in place of its archive."""

import shutil

import nibabel as nib
import numpy as np
import pytest

from bids_dpn.atlas import data as folder
from bids_dpn.atlas.regions import load_atlas
from bids_dpn.cli import fetch
from bids_dpn.errors import MissingInputError, UsageError
from tests.helpers import (
    AFFINE,
    INPUTS,
    LABELS,
    SPACE,
    make_atlas,
    make_run,
    make_study,
    needs_shared,
    save,
    snapshot,
    tsv,
)

OTHER = "MNI152NLin2009cAsym"
NAME = "Schaefer2018:100Parcels7Networks"


def image(home, atlas="Schaefer2018_desc-100Parcels7Networks", space=SPACE, res=1):
    return home / f"tpl-{space}" / f"tpl-{space}_res-0{res}_atlas-{atlas}_dseg.nii.gz"


def test_an_atlas_is_fetched_for_a_machine_without_a_network(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "fetch_all", lambda: "")
    save(image(archive), LABELS)
    save(image(tmp_path / "home", space=OTHER, res=2), LABELS)
    assert fetch.run(["--atlas", NAME.lower()]) == 0
    shutil.rmtree(archive)
    shutil.rmtree(tmp_path / "home")
    for space in (SPACE, OTHER):
        atlas = load_atlas(NAME, space)
        assert (atlas.name, atlas.space, len(atlas.regions)) == ("Schaefer2018100Parcels7Networks", space, 100)
        assert atlas.regions["name"][6] == "7Networks_LH_Vis_7"


def test_a_placeholder_or_a_cut_download_is_no_file(archive, tmp_path):
    home = tmp_path / "home"
    whole = save(image(home, res=2), LABELS).read_bytes()
    image(home, res=2).write_bytes(whole[:-6])
    image(home).touch()
    before = snapshot(home)
    with pytest.raises(MissingInputError, match=f"empty or damaged in {home}.*bids_dpn_fetch --atlas {NAME}"):
        load_atlas(NAME, SPACE)
    save(image(archive), LABELS).write_bytes(whole[:-6])
    with pytest.raises(MissingInputError, match="arrived damaged"):
        load_atlas(NAME, SPACE)
    assert snapshot(home) == before and not snapshot(tmp_path / "cache")


def test_a_filled_home_is_only_read_and_one_table_serves_both_spaces(archive, tmp_path):
    labels = np.where(LABELS == 7, 96, LABELS)
    save(image(tmp_path / "home", "HOCPAL_desc-th25", OTHER), labels)
    table = tmp_path / "home" / f"tpl-{SPACE}" / f"tpl-{SPACE}_atlas-HOCPAL_dseg.tsv"
    table.parent.mkdir()
    table.write_text("index\tname\n" + "".join(f"{row}\tArea {row + 1}\n" for row in range(96)))
    before = snapshot(tmp_path)
    regions = load_atlas("HOCPAL:th25", OTHER).regions
    assert regions.iloc[[0, -1]].to_numpy().tolist() == [[1, "Area 1"], [96, "Area 96"]]
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "space", "kind", "words"),
    [
        ("Schaefer2018", SPACE, UsageError, "Choose from: .*Schaefer2018:400Parcels7Networks"),
        ("Shaefer2018:400Parcels7Networks", SPACE, MissingInputError, "Did you mean Schaefer2018:400Parcels7Networks"),
        (NAME, "fsLR", UsageError, f"in {SPACE}, {OTHER}, not in fsLR"),
    ],
)
def test_a_wrong_name_or_space_is_explained(name, space, kind, words, archive):
    with pytest.raises(kind, match=words):
        load_atlas(name, space)


def test_two_sizes_of_one_atlas_lie_side_by_side(archive, app, data, out, tmp_path):
    make_study(data)
    for size in (100, 200):
        save(image(tmp_path / "home", f"Schaefer2018_desc-{size}Parcels7Networks"), LABELS)
        app(f"participant --atlas Schaefer2018:{size}Parcels7Networks")
    assert [tsv(path).shape[1] for path in sorted(out.glob("sub-01/func/*timeseries.tsv"))] == [100, 200]
    shutil.rmtree(tmp_path / "home")
    said = app(f"group --model none --skip-qc --dry-run --atlas {NAME}")
    assert "atlas Schaefer2018100Parcels7Networks" in said and "Included 8 of 8" in said and "Extraction of" not in said


def test_files_of_one_atlas_never_overwrite_each_other(app, data, out, tmp_path):
    make_run(data)
    stem = f"tpl-{SPACE}_atlas-Toy"
    app("participant --atlas", make_atlas(tmp_path, f"{stem}_res-4_desc-a_dseg"))
    app("participant --atlas", make_atlas(tmp_path, f"{stem}_res-4_desc-b_dseg", LABELS[::-1]))
    assert [path.name.split("_")[3] for path in sorted(out.glob("*/func/*series.tsv"))] == ["atlas-Toya", "atlas-Toyb"]
    before = snapshot(out)
    finer = make_atlas(tmp_path, f"{stem}_res-2_desc-a_dseg")
    nib.Nifti1Image(LABELS, AFFINE * [0.5, 0.5, 0.5, 1]).to_filename(finer)
    assert "at 4 x 4 x 4 mm" in app("participant --atlas", finer, code=64) and snapshot(out) == before


def test_series_stored_under_the_name_of_the_family_keep_it(app, data, out, tmp_path):
    make_run(data)
    app("participant --atlas", make_atlas(tmp_path))
    before = snapshot(out)
    app("participant --atlas", make_atlas(tmp_path, f"tpl-{SPACE}_atlas-Toy_desc-a_dseg"))
    assert snapshot(out) == before


@needs_shared
def test_the_real_schaefer_images_get_their_table(archive, tmp_path):
    for space in (SPACE, OTHER):
        path = image(tmp_path / "home", "Schaefer2018_desc-200Parcels7Networks", space)
        path.parent.mkdir(parents=True)
        path.symlink_to(INPUTS / "lookups" / path.name)
    centres = load_atlas("Schaefer2018:200Parcels7Networks", OTHER).centroids()
    assert len(centres) == 200 and ((centres["x"] < 0) == centres.index.str.contains("_LH_")).all()
    assert centres.filter(like="_Vis_", axis=0)["y"].max() < -25
