"""Extracting one run."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bids_dpn.atlas.means import Means
from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.errors import DataError
from bids_dpn.io.cifti import is_cifti, open_cifti
from bids_dpn.io.images import open_image
from bids_dpn.options.groups import Cleaning
from bids_dpn.series import cleaning
from bids_dpn.series.confounds import Confounds, read_confounds
from bids_dpn.series.outcome import Cause, Reason

log = logging.getLogger(__name__)


class TooMuchMotionError(DataError):
    """Too few volumes are left to clean the run. This is an exclusion for quality, and no fault of the files."""

    def __init__(self, detail: str) -> None:
        self.reason = Reason(Cause.TOO_MUCH_MOTION, detail)
        super().__init__(detail)

    def __str__(self) -> str:
        """Give the whole reason."""
        return str(self.reason)


@dataclass(frozen=True)
class Extracted:
    """A run's clean series, and what its quality page shows."""

    series: pd.DataFrame
    means: Means
    confounds: Confounds
    degrees_of_freedom: float
    atlas: Parcellation


class Opened(NamedTuple):
    """A run's header, with the number of its volumes and the bytes that they fill."""

    image: Any
    volumes: int
    nbytes: int


def _open_run(bold: Path) -> Opened:
    if is_cifti(bold):
        dense = open_cifti(bold, "dtseries")
        return Opened(dense, dense.n_columns, dense.nbytes)
    image = open_image(bold)
    if len(image.shape) != 4 or image.dataobj.dtype.kind not in "iuf":
        raise DataError(
            f"{bold} holds {image.dataobj.dtype} of shape {image.shape}, where a 4D run of real numbers is needed. "
            "Check that it is the right file."
        )
    return Opened(image, image.shape[3], math.prod(image.shape) * image.dataobj.dtype.itemsize)


def for_surface(settings: Cleaning) -> Cleaning:
    """Return the settings as they apply to greyordinates, which are not smoothed."""
    if settings.given(Cleaning).get("smoothing"):
        log.warning("Surface runs are averaged without smoothing, so --smoothing %g has no effect.", settings.smoothing)
    return settings.model_copy(update={"smoothing": 0.0})


def prepare(bold: Path, confounds_file: Path, tr: float, settings: Cleaning) -> tuple[Opened, Confounds, float]:
    """Check all that can be checked before streaming.

    Return the opened run, the confounds and the degrees of freedom left.
    """
    run = _open_run(bold)
    volumes = run.volumes
    confounds = read_confounds(confounds_file, volumes, settings)
    if (settings.high_pass or settings.low_pass) and volumes < cleaning.MIN_FILTERED_VOLUMES:
        raise DataError(
            f"{bold} has {volumes} volumes, and the filter needs {cleaning.MIN_FILTERED_VOLUMES}. "
            "Leave the run out, or give --high-pass 0 --low-pass 0."
        )
    band, regressors = cleaning.pass_band(tr, settings.high_pass, settings.low_pass), confounds.regressors.shape[1]
    if (left := cleaning.degrees_of_freedom(volumes, tr, band, regressors)) < cleaning.MIN_DEGREES_OF_FREEDOM:
        raise DataError(
            f"{bold}: {volumes * tr:.0f} s filtered to {band[0]:g}-{band[1]:.3g} Hz has {left + regressors:.0f} "
            "degrees of freedom, and "
            f"{regressors} regressors would leave fewer than {cleaning.MIN_DEGREES_OF_FREEDOM}. "
            "Choose a smaller --denoise or a wider band (--low-pass)."
        )
    good = int((~confounds.repaired).sum())
    if good < regressors + 3:
        raise TooMuchMotionError(f"{volumes - good} of {volumes} volumes need repair")
    return run, confounds, cleaning.degrees_of_freedom(good, tr, band, regressors)


def extract(
    bold: Path, mask: Path | None, confounds_file: Path, tr: float, atlas: Parcellation, settings: Cleaning
) -> Extracted:
    """Stream the image into region means, and clean them."""
    run, confounds, left = prepare(bold, confounds_file, tr, settings)
    means = atlas.region_means(bold, run.image, mask, settings.smoothing)
    if not means.coverage.any():
        also = f"its mask, {mask.name}, and " if mask else ""
        raise DataError(
            f"{bold} has no signal in any region of {atlas.name}. Check {also}that it is in the atlas's space."
        )
    covered = np.where((means.coverage >= settings.min_coverage) & (means.coverage > 0), means.series, np.nan)
    band = cleaning.pass_band(tr, settings.high_pass, settings.low_pass)
    series = cleaning.clean(covered, confounds.regressors.to_numpy("f8"), confounds.repaired, tr, band)
    return Extracted(pd.DataFrame(series, columns=atlas.regions["name"].tolist()), means, confounds, left, atlas)
