"""Extracting one run from Python."""

from pathlib import Path
from typing import Any

import pandas as pd

from bids_dpn.atlas.regions import load_atlas
from bids_dpn.errors import UsageError
from bids_dpn.io.names import Name
from bids_dpn.options.groups import Cleaning, validated
from bids_dpn.series.extraction import extract


def extract_run(
    bold: str | Path,
    mask: str | Path,
    confounds: str | Path,
    repetition_time: float,
    *,
    atlas: str | Path | None = None,
    space: str | None = None,
    cleaning: dict[str, Any] | None = None,
) -> pd.DataFrame:
    """Return one fMRIPrep run's clean series, (volumes, regions), as the participant level writes it.

    `atlas` is a label image, by default Brainnetome. `space` defaults to the one in the name of `bold`.
    `cleaning` holds options by name, such as ``{"smoothing": 0, "denoise": ["36P"]}``.
    """
    space = space or Name.of(Path(bold))["space"]
    loaded = load_atlas(atlas, space)
    if loaded.space and space and loaded.space != space:
        raise UsageError(f"{atlas} is in {loaded.space}, but {bold} is in {space}. Give an atlas in the run's space.")
    return extract(
        Path(bold), Path(mask), Path(confounds), repetition_time, loaded, validated(Cleaning, cleaning or {})
    ).series
