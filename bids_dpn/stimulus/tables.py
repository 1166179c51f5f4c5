"""Reading a user's scene table and ratings. Times are seconds of the film."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.errors import DataError, listing
from bids_dpn.io.files import require, unescaped
from bids_dpn.io.numbers import checked_numbers, to_numbers
from bids_dpn.io.tables import read_table, simplified

log = logging.getLogger(__name__)

TIME = ("onset", "time", "seconds", "time_s")
SCENE_COLUMNS = ["onset", "duration", "cluster", "emotion", "valence", "caption", "labels"]
STILLS = (".jpg", ".jpeg", ".png")
OVERLAP = 0.02  # seconds that rounding may cause
NOT_RATINGS = {*map(simplified, TIME), *"rater duration offset frame volume tr index row unnamed0".split()}
SUMMARIES = {"mean", "average", "median", "sd", "std", "se", "sem"}  # of the raters beside them


def _read(path: Path) -> pd.DataFrame:
    table = read_table(path, TIME).rename_axis("onset").rename(columns=simplified)
    if table.columns.has_duplicates or table.empty:
        raise DataError(f"{path} has no rows, or two columns of one name. Give each column its own.")
    table = table.drop(columns="onset", errors="ignore").reset_index()
    return table.assign(onset=checked_numbers(path, table["onset"]))


def read_scenes(path: Path) -> pd.DataFrame:
    """Return a scene table in order of time. Only onset and duration are needed."""
    table = _read(path).reindex(columns=SCENE_COLUMNS)
    words = {name: unescaped(table[name].astype(object)) for name in ("emotion", "caption")}
    numbers = {name: checked_numbers(path, table[name]) for name in ("duration", "valence")}
    table = table.assign(**words, **numbers, labels="from the user's file")
    table = table.sort_values("onset", ignore_index=True)
    if not ((table["duration"] > 0) & (table["onset"] >= 0)).all():
        raise DataError(f"{path} needs, in every row, an onset from 0 and a duration above 0, in seconds. Add them.")
    if len(early := table["onset"][table["onset"] < (table["onset"] + table["duration"]).shift() - OVERLAP]):
        raise DataError(
            f"{path}: the scene at {early.iloc[0]:g} s starts before the one before it ends. "
            "Shorten that one's duration."
        )
    return table


def read_stills(path: Path) -> list[Path]:
    """Return the pictures beside a scene table that its column `frame` names, in order of time."""
    names = _read(path).sort_values("onset").get("frame", pd.Series()).fillna("").astype(str)
    is_picture = names.str.lower().str.endswith(STILLS)
    if not is_picture.any():
        return []
    if not is_picture.all() or names.str.contains(r"[/\\]").any():
        raise DataError(
            f"{path}: the column frame must name a JPEG or PNG file in that table's own folder for every scene. "
            "Complete it, or remove it."
        )
    return [require(path.with_name(name)) for name in names]


def _rating_columns(path: Path, table: pd.DataFrame) -> list[str]:
    """Name the columns that hold ratings, and say which others are passed over."""
    others = [name for name in table if name not in NOT_RATINGS]
    numeric = [name for name in others if np.isfinite(to_numbers(table[name])).any()]
    names = [name for name in numeric if name not in SUMMARIES] or numeric
    if unused := [name for name in others if name not in names]:
        log.warning("%s: these columns are not a rater's numbers, and are not used: %s.", path, listing(unused))
    return names


def read_ratings(path: Path) -> pd.DataFrame:
    """Return ratings by onset and rater, z-scored within rater.

    The file has a column for each rater, or one named rater.
    """
    table = _read(path)
    names = _rating_columns(path, table)
    if not names or ("rater" in table and len(names) > 1):
        raise DataError(
            f"{path} needs onset and a column of numbers for each rater, or onset, rater and one column of ratings. "
            "Keep just those."
        )
    table = table.assign(**{name: checked_numbers(path, table[name]) for name in names})
    if "rater" in table:
        wide = table.groupby(["onset", "rater"])[names[0]].mean().unstack()
    else:
        wide = table.groupby("onset")[sorted(names)].mean()
    wide = wide.loc[:, wide.std() > 0]
    if wide.columns.empty:
        raise DataError(f"{path}: no rater's ratings change over time. Check that it is the right file.")
    return (wide - wide.mean()) / wide.std()
