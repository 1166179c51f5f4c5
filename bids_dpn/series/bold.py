"""Finding fMRIPrep's preprocessed runs, of any generation, with the files that belong to them."""

from dataclasses import dataclass
from pathlib import Path

from bids_dpn.errors import NothingSelectedError, listing
from bids_dpn.io.dataset import BOLD_ENDINGS, DENSE_ENDINGS, SERIES_ENDINGS, func_folders, named, subjects
from bids_dpn.io.names import Filters, Name

MASK_ENDINGS = ("desc-brain_mask.nii.gz", "desc-brain_mask.nii", "_brainmask.nii.gz", "_brainmask.nii")
CONFOUNDS_ENDINGS = ("desc-confounds_timeseries.tsv", "desc-confounds_regressors.tsv", "_bold_confounds.tsv")
GRID = ("space", "cohort", "res")


@dataclass(frozen=True)
class BoldRun:
    """One version of a preprocessed run. One on the surface has no mask or reference."""

    name: Name
    mask: Path | None
    confounds: Path | None
    reference: Path | None


def find_bold(root: Path, filters: Filters) -> list[BoldRun]:
    """List every space and resolution of the runs that pass the filters."""
    runs = []
    for files in func_folders(root, filters):
        # A variant is already smoothed and denoised; a phase image holds no BOLD contrast.
        usable = [
            n
            for n in named(files, *BOLD_ENDINGS, *DENSE_ENDINGS)
            if n.passes(filters) and not n["variant"] and n["part"] in ("", "mag")
        ]
        if usable:
            masks, confounds = named(files, *MASK_ENDINGS), named(files, *CONFOUNDS_ENDINGS)
            references = named([path for path in files if "_space-" in path.name], "_boldref.nii.gz", "_boldref.nii")
            runs += [
                BoldRun(n, n.companion(masks, GRID), n.companion(confounds), n.companion(references, GRID))
                for n in usable
            ]
    return runs


def nothing_selected(root: Path, filters: Filters) -> NothingSelectedError:
    """Explain why no run was found, and what the dataset does hold."""
    present = subjects(root)
    asked = [s for s in filters.get("subject", present) if s in present] or present
    files = [path for folder in func_folders(root, {"subject": asked[:50]}) for path in folder]
    names = [n for n in named(files, *BOLD_ENDINGS, *DENSE_ENDINGS, *SERIES_ENDINGS) if n["desc"] != "confounds"]
    if names:
        held = {key: present if key == "subject" else sorted({str(n[key]) for n in names} - {""}) for key in filters}
        details = "; ".join(f"{key} {listing(filters[key])} (it has {listing(held[key])})" for key in filters)
        return NothingSelectedError(f"No run in {root} matches the selection: {details}. Change the selection.")
    if any("_desc-denoised" in path.name for path in files):
        return NothingSelectedError(
            f"{root} has XCP-D's denoised images but no region series. Run XCP-D again with --atlases."
        )
    if any(path.name.endswith((".func.gii", "_bold.dtseries.nii")) for path in files):
        return NothingSelectedError(
            f"{root} has surface data, but none as space-fsLR_den-91k_bold.dtseries.nii. "
            "Run fMRIPrep again with --cifti-output 91k."
        )
    if any(path.name.endswith(("_boldref.nii.gz", *CONFOUNDS_ENDINGS)) for path in files):
        return NothingSelectedError(
            f"{root} has no preprocessed BOLD images (desc-preproc_bold), as after fMRIPrep's --level minimal. "
            "Run fMRIPrep again with --level full --output-spaces MNI152NLin6Asym:res-2."
        )
    return NothingSelectedError(
        f"{root} has no preprocessed runs and no region series. Give fMRIPrep's output folder as BIDS_DIR; "
        "raw data needs fMRIPrep first."
    )
