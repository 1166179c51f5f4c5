"""Extracting one run from Python."""

from pathlib import Path
from typing import Any

import pandas as pd

from bids_dpn.atlas.regions import load_atlas
from bids_dpn.atlas.surface import SurfaceParcellation
from bids_dpn.errors import UsageError
from bids_dpn.io.cifti import is_cifti
from bids_dpn.io.names import SURFACE_SPACE, Name
from bids_dpn.options.groups import Cleaning, validated
from bids_dpn.series.extraction import extract, for_surface


def extract_run(
    bold: str | Path,
    mask: str | Path | None,
    confounds: str | Path,
    repetition_time: float,
    *,
    atlas: str | Path | None = None,
    space: str | None = None,
    cleaning: dict[str, Any] | None = None,
) -> pd.DataFrame:
    """Return one fMRIPrep run's clean series, (volumes, regions), as the participant level writes it.

    `bold` is a volume, or a CIFTI dtseries, whose `mask` is None. `atlas` is a label image or the name of an atlas of
    TemplateFlow, by default Brainnetome. `space` defaults to the one in the name of `bold`.
    `cleaning` holds options by name, such as ``{"smoothing": 0, "denoise": ["36P"]}``.
    """
    on_surface = is_cifti(Path(bold))
    space = space or Name.of(Path(bold))["space"] or (SURFACE_SPACE if on_surface else "")
    loaded = load_atlas(atlas, space)
    if loaded.space and space and loaded.space != space:
        raise UsageError(f"{atlas} is in {loaded.space}, but {bold} is in {space}. Give an atlas in the run's space.")
    if on_surface != isinstance(loaded, SurfaceParcellation):
        raise UsageError(f"{bold} does not fit atlas {loaded.name}. A dtseries needs a dlabel, and a volume a volume.")
    settings = validated(Cleaning, cleaning or {})
    if on_surface:
        settings = for_surface(settings)
    return extract(Path(bold), Path(mask) if mask else None, Path(confounds), repetition_time, loaded, settings).series
