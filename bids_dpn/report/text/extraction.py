"""Methods text that describes how series were made. A citation is written [@key]."""

from collections.abc import Iterator
from typing import Any

from bids_dpn.formats import SPLINE
from bids_dpn.report.text.numerals import cardinal, ordinal
from bids_dpn.series.cleaning import FILTER_ORDER, REPAIR
from bids_dpn.series.confounds import COMPONENTS
from bids_dpn.version import __version__

REPAIRS = {
    SPLINE: "cubic splines",
    REPAIR: "a first-order autoregressive bridge between the neighbouring volumes",
}
REGRESSORS = {
    "paper": "six motion parameters and mean white-matter and CSF signal",
    "24p": "24 motion parameters",
    "27p": "24 motion parameters and mean white-matter, CSF and global signal",
    "36p": "motion, white-matter, CSF and global signal with their derivatives and squares (36P)",
    "acompcor": f"six motion parameters and up to {cardinal(COMPONENTS)} aCompCor components",
    "gsr": "six motion parameters and mean white-matter, CSF and global signal",
    "gsr_only": "the global signal",
}


def named_atlas(name: str) -> str:
    """Name an atlas, and cite it if it is the default."""
    if name == "Brainnetome":
        return "the Brainnetome atlas [@brainnetome]"
    return f"the {name} atlas"


def _repaired_volumes(dummy_scans: int | None, fd_thresh: float) -> list[str]:
    kinds = []
    if dummy_scans is None:
        kinds.append("non-steady-state volumes")
    elif dummy_scans:
        kinds.append(f"the first {dummy_scans} volumes")
    if fd_thresh:
        kinds.append(f"volumes with framewise displacement over {fd_thresh:g} mm")
    return kinds


def _filtering(high_pass: float, low_pass: float) -> str:
    if high_pass and low_pass:
        band = f"to {high_pass:g}-{low_pass:g} Hz"
    elif high_pass:
        band = f"above {high_pass:g} Hz"
    elif low_pass:
        band = f"below {low_pass:g} Hz"
    else:
        return "Series were detrended."
    return f"Series were detrended and filtered {band} (zero-phase {ordinal(FILTER_ORDER)}-order Butterworth)."


def _averaging(smoothing: float, atlas: str, *, surface: bool) -> str:
    if surface:
        return f"averaging, without smoothing, the fsLR greyordinates of each region of {named_atlas(atlas)}"
    after = f", after {smoothing:g} mm Gaussian smoothing," if smoothing else ""
    return f"averaging{after} the voxels of each region of {named_atlas(atlas)} within the brain mask"


def _sentences(settings: dict[str, Any], atlas: str, repair: str, *, surface: bool) -> Iterator[str]:
    averaging = _averaging(settings["smoothing"], atlas, surface=surface)
    yield f"Region series were extracted from fMRIPrep [@fmriprep] output with bids_dpn {__version__}, by {averaging}."
    yield f"Regions under {settings['min_coverage']:.0%} covered were treated as missing."
    repaired = _repaired_volumes(settings["dummy_scans"], settings["fd_thresh"])
    if repaired:
        yield f"We interpolated {' and '.join(repaired)} by {REPAIRS[repair]}, and kept them in place."
    yield _filtering(settings["high_pass"], settings["low_pass"])
    # A word of --denoise is a strategy, or else the name of a column.
    regressors = [REGRESSORS.get(word.lower(), word) for word in settings["denoise"] if word.lower() != "none"]
    if regressors:
        yield f"We regressed out {'; '.join(regressors)}, treated likewise and fitted on the uninterpolated volumes."
    yield "Each series was z-scored."


def extraction_text(settings: dict[str, Any], atlas: str, repair: str = REPAIR, *, surface: bool = False) -> str:
    """Describe in a paragraph how series were made, given the cleaning options and the atlas's name."""
    return " ".join(_sentences(settings, atlas, repair, surface=surface))
