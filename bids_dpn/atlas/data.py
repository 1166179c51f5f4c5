"""The data folder: atlases that their terms keep out of the package, downloaded once by checksum."""

import hashlib
import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
from filelock import FileLock

from bids_dpn.atlas import archive
from bids_dpn.atlas.warp import warp_labels
from bids_dpn.errors import DataError, MissingInputError
from bids_dpn.io.dataset import data_folder
from bids_dpn.io.files import reading, write_files
from bids_dpn.io.names import MNI_SPACES, SURFACE_SPACE

log = logging.getLogger(__name__)

TIMEOUT = 20  # seconds without an answer
GITHUB = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Download:
    """A file, its checksum as algorithm:digest, and the addresses to try."""

    name: str
    checksum: str
    urls: tuple[str, ...]


BRAINNETOME = Download(
    "BN_Atlas_246_1mm.nii.gz",
    "sha256:0d90d084952bdbddf417abb457f4eec016cbb95dfd53a4801713806da5646ba3",
    (
        f"{GITHUB}/scsnl/LL-DNN-movie-ASD-2025/ecf40c063604590b7f21f6b591a2218d3285b433/BN_Atlas_246_1mm.nii.gz",
        f"{GITHUB}/RosalindFok/Brainnetome4Depression/eb211c6462346d0edb1909e581d44ef62f301986/BN_Atlas/BN_Atlas_246_1mm.nii.gz",
    ),
)
DEV_ATLAS = Download(
    "DevAtlas4D_NoOverlap_24RSNS.nii.gz",
    "sha256:6a3e86e2170898c155097ba794f49bbe6358e1383d4f8b2a82e7541430cd71aa",
    (
        f"{GITHUB}/scsnl/LL-Self-supervised-ASD-biotype-2025/9932e11c13439486fbc9095b709603d803e3aa3e/atlas/devatlas/DevAtlas4D_NoOverlap_24RSNS.nii.gz",
    ),
)
BRAINNETOME_SURFACE = Download(
    "fsaverage.BN_Atlas.32k_fs_LR_246regions.dlabel.nii",
    "sha256:73b522e7ba34ec169848c69e133023b3498312f9ec96a08f6b8bbf0023d7c65f",
    (
        f"{GITHUB}/floristijhuis/HCP-rfMRI-repository/2926b9c6874f22ad41e59633aafa6662f34ba2ab/Atlases/Brainnetome/fsaverage.BN_Atlas.32k_fs_LR_246regions.dlabel.nii",
    ),
)
TRANSFORM = Path("tpl-MNI152NLin2009cAsym/tpl-MNI152NLin2009cAsym_from-MNI152NLin6Asym_mode-image_xfm.h5")
TRANSFORM_CHECKSUM = "md5:1f9b29f2d5cb898cc97243fe92ee9304"
WARPED = "tpl-MNI152NLin2009cAsym_atlas-Brainnetome_dseg.nii.gz"
GRID_2009C = (193, 229, 193), nib.affines.from_matvec(np.eye(3), [-96, -132, -78])


def _download(file: Download, path: Path) -> None:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    for url in file.urls:
        log.info("Downloading %s", url)
        try:
            pooch.retrieve(url, file.checksum, path.name, path.parent, downloader=pooch.HTTPDownloader(timeout=TIMEOUT))
        except (OSError, ValueError) as error:
            cause = (
                "its checksum is wrong"
                if isinstance(error, ValueError)
                else getattr(error, "strerror", None) or type(error).__name__
            )
        else:
            path.chmod(0o644)
            return
    raise MissingInputError(
        f"{file.name} is not in {path.parent}, and could not be downloaded ({cause}). "
        f"Download {file.urls[0]} into that folder, "
        "or run bids_dpn_fetch on a machine with a network and set BIDS_DPN_DATA to a copy of the folder that it fills."
    )


def _has_checksum(path: Path, checksum: str) -> bool:
    algorithm, expected = checksum.split(":")
    with reading(path, "an atlas file"), path.open("rb") as content:
        return hashlib.file_digest(content, algorithm).hexdigest() == expected


def fetched(file: Download) -> Path:
    """Return a file of the data folder, downloading it if it is not there."""
    path = data_folder() / file.name
    if not path.exists():
        _download(file, path)
    if not _has_checksum(path, file.checksum):
        raise DataError(f"{path} is not the expected file (its checksum differs). Delete it and run bids_dpn_fetch.")
    return path


def _transform() -> Path:
    """Return TemplateFlow's transform between the two MNI152 spaces."""
    is_whole = partial(_has_checksum, checksum=TRANSFORM_CHECKSUM)
    path = data_folder() / TRANSFORM.name
    if path.is_file() and is_whole(path):
        return path
    return archive.on_this_machine(TRANSFORM, is_whole) or archive.download(TRANSFORM, path, is_whole, "bids_dpn_fetch")


def brainnetome_image(space: str) -> Path:
    """Return Brainnetome on fsLR, or in one of the two MNI152 spaces."""
    if space == SURFACE_SPACE:
        return fetched(BRAINNETOME_SURFACE)
    if space == MNI_SPACES[0]:
        return fetched(BRAINNETOME)
    path = data_folder() / WARPED
    if not path.exists():
        labels, transform = fetched(BRAINNETOME), _transform()
        with FileLock(path.with_name(".warp.lock")):
            if not path.exists():
                log.info("Carrying Brainnetome into %s, once.", space)
                write_files({path: warp_labels(labels, transform, *GRID_2009C).to_bytes()})
    return path


def fetch_all() -> Path:
    """Fill the data folder, and return it. It serves volumes even if the surface atlas cannot be had."""
    fetched(DEV_ATLAS)
    for space in MNI_SPACES:
        brainnetome_image(space)
    try:
        brainnetome_image(SURFACE_SPACE)
    except MissingInputError as error:
        log.warning("%s Only surface runs need it.", error)
    return data_folder()
