"""What an analysis returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from bids_dpn.analyses.facts import Facts
from bids_dpn.io.images import Image


class Map(NamedTuple):
    """A brain map and the content of its sidecar. It is only painted when it is written, since an image is large."""

    paint: Callable[[], Image]
    sidecar: dict[str, object]


@dataclass(frozen=True, kw_only=True)
class Result:
    """An analysis's outputs, which the workflow writes once. A subclass adds what later analyses need.

    `tables` are by suffix, and `maps` by the ending of their file's name, less its extension. `files` are by
    their path in the analysis folder; each is content, or a finished file of the work folder. `facts` go into
    summary.json.
    """

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    maps: dict[str, Map] = field(default_factory=dict)
    files: dict[str, bytes | Path] = field(default_factory=dict)
    facts: tuple[Facts, ...] = ()
