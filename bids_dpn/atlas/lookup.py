"""Finding and reading the table that names an atlas's regions."""

import itertools
import logging
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from bids_dpn.errors import DataError, listing
from bids_dpn.io.cifti import is_cifti
from bids_dpn.io.files import reading, unescaped
from bids_dpn.io.limits import check_limit
from bids_dpn.io.names import Name
from bids_dpn.io.numbers import to_numbers
from bids_dpn.io.tables import NOTE_MARKS, NoHeaderError, narrow, read_table, read_text, simplified, tidy

log = logging.getLogger(__name__)

EXTENSIONS = (".tsv", ".csv", ".xlsx", ".txt", ".lut", ".ctab")
UNREAD_EXTENSIONS = (".xml", ".json", ".mat", ".xls", ".ods")
INDEX_COLUMNS = "index id roi_id region_id label_id roi_index roi_number number no value roi label".split()
NAME_COLUMNS = "name region_name roi_name label_name label region roi area structure".split()
ALIAS_COLUMNS = ("cifti_label", "label_7network")  # in XCP-D's tables, a region's name in the dlabel file
ALIAS = "alias"
TABLE_WORDS = r"(lut|labels?|colou?rlut|lookup|names|order|regions|dseg)"  # as in BN_Atlas_246_LUT.txt
GRID_ENTITIES = {"res", "den", "tpl", "space", "cohort"}  # a table serves an atlas on every grid
BACKGROUND = {"", "background", "unknown", "none", "unlabeled", "unlabelled", "clearlabel", "medialwall", "nan"}
_UNHEADED_ROW = re.compile(r"(?P<index>\d+(?:(?:[.,]\d+)?[eE]\+\d+)?)(?:[.,]0+)?(?P<gap>[\s,;|]+)(?P<rest>.+)")
_COLOUR = re.compile(r"(\s+[\d.]+){3,4}\s*$")
_TRAILING_NUMBERS = re.compile(r"([\s,;|]+[-\d.]+)+[\s,;|]*$")


def image_stem(path: Path) -> str:
    """Return an image's name without its extension."""
    return re.sub(r"(\.dlabel|\.ptseries)?\.nii(\.gz)?$", "", path.name)


def name_of(image: Path) -> Name:
    """Parse an atlas's name, which may begin with any entity."""
    return Name.of(Path(f"_{image.name}"))


def family_and_variant(image: Path) -> tuple[str, str]:
    """Return the labels in an image's name for its atlas, and for which of that atlas's sizes it is, if it says."""
    name = name_of(image)
    named_by = [key for key in ("atlas", "segmentation") if name[key]]
    if not named_by:
        return _alphanumeric(image_stem(image).removesuffix("_dseg")) or "custom", ""
    variant = "".join(name[key] for key in (*named_by[1:], "scale", "desc"))
    return name[named_by[0]], _alphanumeric(variant)


def _alphanumeric(text: str) -> str:
    return re.sub(r"[^a-zA-Z0-9]", "", text)


def names_no_region(name: str) -> bool:
    """Tell whether a label's name says that it marks what is left over."""
    return simplified(name) in BACKGROUND or simplified(name).endswith("medialwall")


def _entities(name: str) -> dict[str, str]:
    return dict(re.findall(r"(?:^|_)([a-z]+)-([a-zA-Z0-9+]+)", name))


def _closeness(table: Path, image: Path) -> int | None:
    """Say how well a table's name fits an image's, from 0 for the same name. Return None if it does not."""
    stem, table_stem = image_stem(image).casefold(), image_stem(Path(table.stem)).casefold()
    if table_stem == stem:
        return 0
    ours, theirs = _entities(image_stem(image)), _entities(table.stem)
    if {"atlas", "seg"} & theirs.keys():  # by BIDS inheritance, or for another grid of the same atlas
        if not all(ours.get(key) == value for key, value in theirs.items() if key not in GRID_ENTITIES):
            return None
        of_the_atlas = ours.keys() - theirs.keys() - GRID_ENTITIES
        return 1 + 10 * len(of_the_atlas) + len(ours.items() ^ theirs.items())
    without_grid = re.sub(r"[_-]?\d+(\.\d+)?mm$", "", stem)
    bare_table = re.sub(f"[_.-]?{TABLE_WORDS}$", "", table_stem)
    return 100 if bare_table in (stem, without_grid) else None


def best_table(image: Path, files: Iterable[Path]) -> Path | None:
    """Return the table among the files whose name fits an image's best."""
    ranked = []
    for table in files:
        if table.suffix.lower() in EXTENSIONS and (closeness := _closeness(table, image)) is not None:
            ranked.append((closeness, EXTENSIONS.index(table.suffix.lower()), table))
    return min(ranked)[-1] if ranked else None


def table_beside(image: Path) -> Path | None:
    """Return the table in an image's folder whose name fits it best. A ptseries file needs none."""
    return None if is_cifti(image, "ptseries") else best_table(image, image.parent.iterdir())


def say_why_unnamed(image: Path) -> None:
    """Tell the user that an atlas's regions will only be numbered, and which files beside it were passed over."""
    others = [path.name for path in sorted(image.parent.iterdir()) if path.suffix.lower() in EXTENSIONS]
    others += [path.name for path in image.parent.glob(f"{image_stem(image)}.*") if path.suffix in UNREAD_EXTENSIONS]
    passed_over = f" Not used, for their name or their format: {listing(others, 5)}." if others else ""
    log.warning(
        "%s has no table of regions, so they are named by number.%s To name them, save index and name in %s.tsv.",
        image,
        passed_over,
        image_stem(image),
    )


def _unheaded_names(rows: list[re.Match[str]]) -> list[str]:
    """Return the name in each row, without the colour or code that may follow it."""
    cells = [row["rest"] for row in rows]
    for separator in "\t;|,":
        if all(separator in row["gap"] for row in rows):
            return [_COLOUR.sub("", cell.partition(separator)[0]) for cell in cells]
    names = [_TRAILING_NUMBERS.sub("", cell) for cell in cells]
    shortened = sum(name != cell for name, cell in zip(names, cells, strict=True))
    if shortened > len(rows) / 2 and len(set(names)) == len(names):
        return names
    return [_COLOUR.sub("", cell) for cell in cells]  # the numbers are part of the names, as in "Visual 1"


def _without_header(path: Path, *, below_title: bool = False) -> pd.DataFrame | None:
    """Read rows of a number and a name, with perhaps a colour, as FreeSurfer and AAL write. None if it is not that."""
    if path.suffix.lower() == ".xlsx":
        return None
    with reading(path, "a table"):
        check_limit(path, path.stat().st_size, "bytes")
        lines = [line.strip(" \t,;\x1a") for line in read_text(path).replace('"', "").splitlines()]
    matches = [_UNHEADED_ROW.fullmatch(line) for line in lines if line and not line.startswith(NOTE_MARKS)]
    if below_title:
        matches = list(itertools.dropwhile(lambda match: match is None, matches))
    rows = [match for match in matches if match]
    if not rows or len(rows) < len(matches):
        return None
    names = [tidy(name) for name in _unheaded_names(rows)]
    if not any(character.isalpha() for character in "".join(names)):  # coordinates or colours alone
        return None
    return pd.DataFrame({"index": [row["index"] for row in rows], "name": names})


def _spelled_alike(names: pd.Series) -> pd.Series:
    """Give names that differ only in case, spaces or a full stop their commonest spelling."""

    def plain(name: str) -> str:
        return narrow(name).casefold().replace(" ", "").removesuffix(".")

    spelling = {plain(name): name for name in reversed(names.value_counts().index)}
    return names.map(lambda name: spelling[plain(name)], na_action="ignore")


def _with_header(path: Path) -> pd.DataFrame:
    table = read_table(path, INDEX_COLUMNS).rename(columns=simplified)
    table = table.loc[:, ~table.columns.duplicated()]
    names = [column for column in map(simplified, NAME_COLUMNS) if column in table]
    if not names:
        raise DataError(f"{path} has no column that names the regions. Call that column name.")
    regions = pd.DataFrame({"index": table.index, "name": unescaped(table[names[0]]).to_numpy()})
    if aliases := [column for column in map(simplified, ALIAS_COLUMNS) if column in table]:
        regions[ALIAS] = table[aliases[0]].fillna(table[names[0]]).to_numpy()
    if "network" in table:  # a table without systems has each network as its own
        regions["network"] = _spelled_alike(table["network"]).to_numpy()
        regions["system"] = _spelled_alike(table.get("system", table["network"])).to_numpy()
    return regions


def _any_layout(path: Path) -> pd.DataFrame:
    """Read a table with no header, with one, or with only a title above its rows."""
    if (regions := _without_header(path)) is not None:
        return regions
    try:
        return _with_header(path)
    except NoHeaderError:
        if (regions := _without_header(path, below_title=True)) is None:
            raise
        return regions


def read_regions(path: Path) -> pd.DataFrame:
    """Return index and name, with network and system if the table has them, in order of index. Label 0 is no region."""
    regions = _any_layout(path)
    index = to_numbers(regions["index"])
    if not all(number.is_integer() for number in index):
        raise DataError(f"{path} needs a column index of whole numbers and a column name. Add them for each region.")
    regions = regions.assign(index=index.astype(int))
    return regions.drop_duplicates().sort_values("index", ignore_index=True)


def renumbered(regions: pd.DataFrame, names: dict[int, str], labels: list[int]) -> pd.DataFrame:
    """Give a table the numbers of a CIFTI file, which has these `names` for its `labels`, if it lists them all.

    The two often number one atlas differently. A table with other names stands by its own numbers.
    """
    label_of = {name: label for label, name in names.items()} | {names.get(label, ""): label for label in labels}
    for column in regions.filter([ALIAS, "name"]):
        index = regions[column].map(label_of)
        if set(labels) <= set(index):
            matched = regions.assign(index=index).dropna(subset="index").astype({"index": int})
            return matched.sort_values("index", ignore_index=True)
    return regions


def checked_regions(path: Path, regions: pd.DataFrame, labels: list[int]) -> pd.DataFrame:
    """Return the rows that are regions of an image with these `labels`, or stop if the table does not name them."""
    one_lower = regions["index"].tolist() in ([label - 1 for label in labels], list(range(labels[-1])))
    if one_lower and regions["index"][0] == 0 and simplified(str(regions["name"][0])) not in BACKGROUND:
        log.info("%s counts its regions from 0, and its image from 1, so row 0 names label 1.", path)
        regions = regions.assign(index=regions["index"] + 1)
    regions = regions[regions["index"] > 0].drop(columns=ALIAS, errors="ignore").reset_index(drop=True)
    for key in ("index", "name"):
        bad = regions[key].duplicated() | regions[key].isna()
        if bad.any():
            raise DataError(
                f"{path} repeats or lacks the {key} of regions {listing(regions['index'][bad])}. "
                "Give each region its own."
            )
    if unknown := sorted(set(labels) - set(regions["index"])):
        raise DataError(f"{path}: the image holds labels that its table does not name: {listing(unknown)}. Add them.")
    return regions
