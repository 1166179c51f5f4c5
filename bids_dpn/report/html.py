"""Rendering self-contained pages. Every value is escaped."""

import base64
import math
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from bids_dpn.io.files import write_files
from bids_dpn.io.replacing import keep_if_foreign
from bids_dpn.version import __version__

MEDIA_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".svg": "image/svg+xml"}


def embedded(path: Path) -> str:
    """Return a picture as a data URL, so that the page needs no other file."""
    encoded = base64.b64encode(path.read_bytes()).decode()
    return f"data:{MEDIA_TYPES[path.suffix]};base64,{encoded}"


def number(value: Any, style: str = ".3f") -> str:
    """Format a number that may be missing."""
    if value is None or math.isnan(value):
        return "n/a"
    return format(value, style)


def cell(value: Any, column: str = "") -> str:
    """Format a table's cell. Times get one decimal place and other floats three, or three figures if they are small."""
    if value is None:
        return "n/a"
    if column == "metric":
        return str(value).replace("_", " ")
    if not isinstance(value, float):
        return str(value)
    if column == "p" or column.startswith("p_"):
        return "<0.001" if value < 0.001 else number(value)
    if column.endswith(("_before", "_after")):
        return number(value, ".4g" if abs(value) >= 1 else ".3f")
    if column in ("onset", "duration"):
        return number(value, ".1f")
    if 0 < abs(value) < 0.01:
        return number(value, ".3g")
    return number(value)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bids_dpn.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(embedded=embedded, number=number, cell=cell)
    return environment


def write_html(path: Path, template: str, context: dict[str, Any]) -> None:
    """Fill a template and write it."""
    page = _environment().get_template(template).render(context, version=__version__)
    keep_if_foreign(path)
    write_files({path: page})
