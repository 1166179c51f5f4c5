"""Extracting one run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.atlas.means import Means
from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.errors import DataError
from bids_dpn.io.images import open_image
from bids_dpn.options.groups import Cleaning
from bids_dpn.series import cleaning
from bids_dpn.series.confounds import Confounds, read_confounds
from bids_dpn.series.outcome import Cause, Reason
from bids_dpn.types import Array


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
    affine: Array


def prepare(bold: Path, confounds_file: Path, tr: float, settings: Cleaning) -> tuple[Any, Confounds, float]:
    """Check all that can be checked before streaming.

    Return the image's header, the confounds and the degrees of freedom left.
    """
    image = open_image(bold)
    if len(image.shape) != 4 or image.dataobj.dtype.kind not in "iuf":
        raise DataError(
            f"{bold} holds {image.dataobj.dtype} of shape {image.shape}, where a 4D run of real numbers is needed. "
            "Check that it is the right file."
        )
    volumes = image.shape[3]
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
    return image, confounds, cleaning.degrees_of_freedom(good, tr, band, regressors)


def extract(
    bold: Path, mask: Path, confounds_file: Path, tr: float, atlas: Parcellation, settings: Cleaning
) -> Extracted:
    """Stream the image into region means, and clean them."""
    image, confounds, left = prepare(bold, confounds_file, tr, settings)
    means = atlas.region_means(bold, image, mask, settings.smoothing)
    if not means.coverage.any():
        raise DataError(
            f"{bold} has no signal in any region of {atlas.name}. "
            f"Check its mask, {mask.name}, and that it is in the atlas's space."
        )
    covered = np.where((means.coverage >= settings.min_coverage) & (means.coverage > 0), means.series, np.nan)
    band = cleaning.pass_band(tr, settings.high_pass, settings.low_pass)
    series = cleaning.clean(covered, confounds.regressors.to_numpy("f8"), confounds.repaired, tr, band)
    return Extracted(pd.DataFrame(series, columns=atlas.regions["name"].tolist()), means, confounds, left, image.affine)
