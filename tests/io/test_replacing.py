"""Replacing an analysis removes only what we wrote."""

import pytest

from bids_dpn.io.derivatives import describe_dataset
from bids_dpn.io.files import read_json
from bids_dpn.io.replacing import MANIFEST, replacing, rewriting
from tests.helpers import write

PREFIX = "task-a_atlas-B"
FIGURE = f"figures/{PREFIX}_desc-roc_figure.svg"


def publish(folder, text, *tables):
    with replacing(folder, PREFIX, folder.with_name("page.html")) as results:
        write(results.folder / "summary.json", {"Prefix": PREFIX})
        for table in tables:
            write(results.path(f"{table}.tsv"), text)


def content(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in (MANIFEST, "summary.json"))
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.mark.parametrize("with_manifest", [True, False], ids=["ours", "of 0.1.0"])
def test_users_files_stay_and_our_stale_ones_go(with_manifest, out):
    publish(out, "old", "metrics", "controls")
    theirs = dict.fromkeys(("notes.txt", "figures/poster.svg", f"{PREFIX}_metrics_copy.tsv", "a/b/.c"), "mine")
    for name in theirs:
        write(out / name, "mine")
    if not with_manifest:
        (out / MANIFEST).unlink()
    publish(out, "new", "metrics")
    assert content(out) == theirs | {f"{PREFIX}_metrics.tsv": "new"}


def test_an_edited_file_is_kept_but_never_among_the_new_tables(out):
    for edit in ("first", "second"):
        publish(out, "ours", "annotation")
        write(out / f"{PREFIX}_annotation.tsv", edit)
    publish(out, "ours")
    assert content(out) == {f"kept/{PREFIX}_annotation.tsv": "first", f"kept/2_{PREFIX}_annotation.tsv": "second"}


def test_a_folder_that_was_never_ours_loses_nothing(out):
    write(out / "config.toml", "mine")
    publish(out, "ours")
    assert content(out) == {"kept/config.toml": "mine"}


def test_an_edited_figure_survives_a_rebuilt_report(out):
    publish(out, "ours")
    for edited in (False, True, False):
        with rewriting(out, "figures/*"):
            write(out / FIGURE, "ours")
        if edited:
            write(out / FIGURE, "mine")
    assert content(out) == {FIGURE: "ours", f"kept/{FIGURE}": "mine"}


@pytest.mark.parametrize("renames", [1, 2])
def test_a_kill_during_the_swap_loses_nothing(renames, out):
    publish(out, "old", "metrics")
    write(out / "notes.txt", "mine")
    out.rename(out.with_name(f".{out.name}.old"))
    if renames == 2:
        out.mkdir()
    publish(out, "new", "metrics")
    assert content(out) == {"notes.txt": "mine", f"{PREFIX}_metrics.tsv": "new"} and len([*out.parent.iterdir()]) == 1


def test_the_old_page_goes_with_the_old_tables_and_only_then(out):
    publish(out, "old", "metrics")
    page = write(out.with_name("page.html"), "by bids_dpn")
    with pytest.raises(KeyboardInterrupt), replacing(out, PREFIX, page):
        raise KeyboardInterrupt
    assert page.exists() and content(out) == {f"{PREFIX}_metrics.tsv": "old"}
    publish(out, "new", "metrics")
    assert not page.exists()
    write(page, "someone else's")
    publish(out, "new")
    assert out.with_name("kept_page.html").read_text() == "someone else's"


def test_what_users_add_to_the_description_and_the_ignore_list_stays(out, data):
    describe_dataset(out, data)
    description = read_json(out / "dataset_description.json") | {"Name": "Our study", "Authors": ["A lab"]}
    description["GeneratedBy"].append({"Name": "Manual"})
    write(out / "dataset_description.json", description)
    write(out / ".bidsignore", "notes/\n")
    describe_dataset(out, data)
    assert read_json(out / "dataset_description.json") == description
    assert (out / ".bidsignore").read_text().split()[:2] == ["notes/", "*.html"]
