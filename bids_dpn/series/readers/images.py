"""Finding the sidecars of the images that another app's series was made from, which hold its timing."""

from pathlib import Path

from bids_dpn.io.names import Name
from bids_dpn.io.sidecars import inherited, preprocessed_folders, raw_folders
from bids_dpn.series.readers.layout import GRID

OF_IMAGE = ("reconstruction", "part", "echo")


def _of_images(name: Name, folder: Path) -> list[Path]:
    """List the sidecars of a scan's processed images in a folder, those most like the series first."""
    found = []
    for image in map(Name.of, sorted(folder.glob(f"{name.participant}_*_bold.json"))):
        is_processed = any(image[key] for key in (*GRID, "desc"))
        agrees = all(image[key] in ("", name[key]) for key in OF_IMAGE)
        if image.scan == name.scan and is_processed and agrees:
            found.append(image)
    found.sort(key=lambda image: -len(image.entities.items() & name.entities.items()))
    return [image.path for image in found if image.path.is_file()]


def image_sidecars(name: Name, root: Path) -> list[Path]:
    """List them from the nearest on: beside the series, in the preprocessed dataset, and in the raw one."""
    sidecars = _of_images(name, name.path.parent) + inherited(name, (root,), "_bold.json")
    for folder in preprocessed_folders(root):
        sidecars += _of_images(name, folder / name.folder.relative_to(root))
    return sidecars + [path for path in inherited(name, tuple(raw_folders(root)), "_bold.json") if path.is_file()]
