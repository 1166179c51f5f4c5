import shutil

import numpy as np
import pandas as pd
import pytest

from bids_dpn.atlas.lookup import read_regions
from bids_dpn.atlas.regions import load_atlas
from bids_dpn.errors import DataError
from tests.helpers import INPUTS, LABELS, NAMES, SPACE, needs_shared, save, write

ROWS = list(zip([1, 2, 3, 7], NAMES, strict=True))
IN_TEMPLATEFLOW = f"tpl-{SPACE}_res-02_atlas-Toy_desc-4Parcels_dseg"


def lines(template, head=""):
    return head + "".join(template.format(index, name) + "\n" for index, name in ROWS)


@pytest.mark.parametrize(
    ("image", "table", "text"),
    [
        ("toy", "toy.txt", lines("{} {} 9 9 9 0", "# Colours\n0 Unknown 0 0 0 0\n")),
        ("toy", "toy.nii.txt", lines("{} {} 2001")),
        ("toy_1mm", "toy_LUT.txt", lines("{}\t{}")),
        ("toy", "Toy_labels.CSV", lines("{},0;{};", "My atlas\n\nROI ID;Region Name;\n")),
        ("toy", "toy.csv", lines('"{}","{}"')),
        ("toy", "toy.tsv", lines("{1}\t{0}", "Name\tLabel\n")),
        (IN_TEMPLATEFLOW, f"tpl-{SPACE}_atlas-Toy_desc-4Parcels_dseg.tsv", lines("{}\t{}", "index\tname\n")),
        (IN_TEMPLATEFLOW, "atlas-Toy_dseg.tsv", lines("{}\t{}", "index\tlabel\n")),
        (IN_TEMPLATEFLOW, "atlas-Toy_dseg.tsv", "index\tname\n" + "".join(f"{i - 1}\t{n}\n" for i, n in ROWS)),
    ],
)
def test_a_table_beside_the_image_names_its_regions(image, table, text, tmp_path):
    write(tmp_path / table, text)
    write(tmp_path / f"tpl-{SPACE}_atlas-Toy_desc-9Parcels_dseg.tsv", lines("{}\tWrong{}", "index\tname\n"))
    regions = load_atlas(save(tmp_path / f"{image}.nii.gz", LABELS)).regions
    assert list(regions[["index", "name"]].itertuples(index=False, name=None)) == ROWS


def test_a_workbook_names_them_too(tmp_path):
    pd.DataFrame(ROWS, columns=["Index", "Name"]).to_excel(tmp_path / "toy.xlsx", index=False)
    assert load_atlas(save(tmp_path / "toy.nii", LABELS)).regions["name"].tolist() == NAMES


def test_names_may_end_in_numbers(tmp_path):
    assert read_regions(write(tmp_path / "a.txt", "1\tVisual 1\n2\tVisual 2\n"))["name"].tolist()[1] == "Visual 2"


def test_a_background_row_is_not_taken_for_counting_from_zero(tmp_path):
    write(tmp_path / "toy.txt", "0 Unknown\n1 Left\n")
    with pytest.raises(DataError, match="does not name: 2"):
        load_atlas(save(tmp_path / "toy.nii", np.minimum(LABELS, 2)))


def test_the_user_is_told_of_a_table_that_is_not_used(tmp_path, caplog):
    write(tmp_path / "toy.xml", "<atlas/>")
    write(tmp_path / "other.tsv", lines("{}\t{}"))
    assert load_atlas(save(tmp_path / "toy.nii", LABELS)).regions["name"][0] == "toy_001"
    assert "other.tsv, toy.xml" in caplog.text and "in toy.tsv" in caplog.text


@needs_shared
@pytest.mark.parametrize(
    ("pattern", "count", "first"),
    [
        ("AAL*", 116, "Precentral_L"),
        ("BN_*", 246, "A8m_L"),
        ("atlas-Schaefer*", 100, "LH_Vis_1"),
        ("*desc-100Parcels7Networks*", 100, "7Networks_LH_Vis_1"),
    ],
)
def test_real_tables(pattern, count, first):
    regions = read_regions(next(INPUTS.glob(f"lookups/{pattern}"))).query("index > 0")
    assert regions["index"].tolist() == list(range(1, count + 1)) and regions["name"].iloc[0] == first


@needs_shared
def test_templateflows_table_of_another_size_is_not_used(tmp_path):
    for path in INPUTS.glob("lookups/tpl-MNI152NLin2009cAsym*"):
        shutil.copyfile(path, tmp_path / path.name)
    assert load_atlas(next(tmp_path.glob("*.nii.gz"))).regions["name"][199] == "Schaefer2018_200"


@pytest.mark.parametrize(
    "text",
    [
        "1\tArea 4\n2\tInsula\n",
        "1\tArea 4\tMotor\n2\tInsula\tSalience\n",
        "1 Area\u00a04\n2 Insula\n",
        "1\tArea 4  9 9 9 0\n2\tInsula  9 9 9 0\n",
        "1.0e+00 Area 4\n2.0e+00 Insula\n",
        "My atlas\n\n1;Area 4\n2;Insula\n",
        "Nr.,Bezeichnung\n1,Area 4\n2,Insula\n",
    ],
)
def test_rows_without_a_known_header_give_whole_names_and_no_more(text, tmp_path):
    assert read_regions(write(tmp_path / "a.txt", text)).to_numpy().tolist() == [[1, "Area 4"], [2, "Insula"]]


def test_coordinates_are_not_taken_for_names(tmp_path):
    with pytest.raises(DataError, match="no header row"):
        read_regions(write(tmp_path / "a.csv", "Nr,x,y,z\n1,-20,3,4\n2,21,3,4\n"))


def test_a_network_typed_in_two_ways_is_one(tmp_path):
    path = write(tmp_path / "a.csv", "index,name,network\n1,a,visual.\n2,b,Visual\n3,c,Visual\n4,d,n/a\n")
    assert read_regions(path)["network"].fillna("").tolist() == ["Visual"] * 3 + [""]
