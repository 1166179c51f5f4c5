"""One look for every figure, in Okabe and Ito's colour-blind-safe palette."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib import rcsetup
from matplotlib.figure import Figure

POSITIVE, NEGATIVE, GREY = "#D55E00", "#0072B2", "#7a8691"
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000"]
BETWEEN = ["#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933", "#882255", "#7a8691"]
WIDTH = 9.0  # inches
_SETTINGS: Any = {
    "axes.prop_cycle": rcsetup.cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],  # the first is measured; the second is as wide
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, for a drawing program to edit
    "svg.hashsalt": "bids_dpn",  # the same figure gives the same bytes
    "text.parse_math": False,  # a $ in a user's label stays a $
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw in our style."""
    with mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(columns: int, height: float, rows: int = 1, **shared: Any) -> tuple[Figure, Any]:
    """Return a figure of the page's width, and its axes as a flat array."""
    figure = Figure((WIDTH, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared).ravel()


def group_colours(groups: list[str]) -> dict[str, str]:
    """Return each group's colour. `groups` is in order: positive, negative, unlabelled."""
    return dict(zip(groups, (POSITIVE, NEGATIVE, GREY), strict=False))


def level_colours(levels: list[str]) -> dict[str, str]:
    """Return the colour of each of a target's levels. The first and the last have those of two groups."""
    return dict(zip(levels, [POSITIVE, *BETWEEN[: len(levels) - 2], NEGATIVE], strict=True))


def to_svg(figure: Figure) -> bytes:
    """Return the content of an SVG file."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    # Without this rule, browsers scale the brain pictures smoothly.
    return buffer.getvalue().replace(b"image-rendering:crisp-edges;image-rendering:pixelated", b"")
