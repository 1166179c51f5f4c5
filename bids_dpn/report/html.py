"""Rendering self-contained pages. Every value is escaped."""

import base64
import math
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from bids_dpn.io.files import to_tsv, write_files
from bids_dpn.io.replacing import keep_if_foreign
from bids_dpn.report import names
from bids_dpn.version import __version__

MEDIA_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".svg": "image/svg+xml"}


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def embedded(path: Path) -> str:
    """Return a picture as a data URL, so that the page needs no other file."""
    return _data_url(MEDIA_TYPES[path.suffix], path.read_bytes())


def downloadable(table: pd.DataFrame) -> str:
    """Return a table as the data URL of a TSV file."""
    return _data_url("text/tab-separated-values;charset=utf-8", to_tsv(table).encode())


def number(value: Any, style: str = ".3f") -> str:
    """Format a number that may be missing."""
    if value is None or math.isnan(value):
        return "n/a"
    return format(value, style)


def p_equals(p: float) -> str:
    """Return "p = 0.012", or "p < 0.001"."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def cell(value: Any, column: str = "") -> str:
    """Format a table's cell. Times get one decimal place and other floats three, or three figures if they are small."""
    if value is None:
        return "n/a"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return str(value)
    if column == "p" or column.startswith("p_"):
        return "<0.001" if value < 0.001 else number(value)
    if column.endswith(("_before", "_after")):
        return number(value, ".4g" if abs(value) >= 1 else ".3f")
    if column in ("onset", "duration"):
        return number(value, ".1f")
    if column in ("x", "y", "z"):
        return number(round(value, 0) + 0.0, ".0f")  # adding zero turns -0.0 into 0.0
    if 0 < abs(value) < 0.01:
        return number(value, ".3g")
    return number(value)


def displayed(table: pd.DataFrame, headings: dict[str, str]) -> pd.DataFrame:
    """Return those of these columns that the table has, as text and under their headings."""
    columns = [name for name in headings if name in table]
    rows = [[cell(row[name], name) for name in columns] for row in table[columns].to_dict("records")]
    shown: list[str] = []
    for name in columns:
        heading = headings[name]
        while heading in shown:  # a user's level may have the name of another column
            heading += "'"
        shown.append(heading)
    return pd.DataFrame(rows, columns=shown, dtype=object)


def by_metric(scores: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return a row for each combination of `keys`, with a column of "mean ± SD" for each metric."""
    text = [
        number(row.value) + ("" if math.isnan(row.sd) else f" ± {number(row.sd)}")
        for row in scores.astype({"value": float, "sd": float}).itertuples()
    ]
    cells = scores.assign(text=text).pivot_table("text", keys, "metric", "first", sort=False)
    return cells.fillna("n/a").reset_index()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bids_dpn.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    for function in (embedded, downloadable, displayed, by_metric, number, cell, p_equals, names.finding_name):
        environment.filters[function.__name__] = function
    environment.globals["names"] = names
    return environment


def rendered(template: str, context: dict[str, Any]) -> str:
    """Fill a template."""
    return _environment().get_template(template).render(context, version=__version__)


def write_page(path: Path, page: str) -> None:
    """Write a page, and keep any file of the user's that has its name."""
    keep_if_foreign(path)
    write_files({path: page})
