"""TemplateFlow's atlases by name, such as Schaefer2018:400Parcels7Networks, each with its table."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from bids_dpn.atlas import archive, lookup
from bids_dpn.errors import DataError, MissingInputError, UsageError, listing, suggestion
from bids_dpn.io.images import read_volume
from bids_dpn.io.names import Name, preference


@lru_cache(maxsize=4)
def _catalogue(_homes: tuple[Path, ...]) -> dict[str, list[Name]]:
    atlases = defaultdict(list)
    for path in archive.names("tpl-*/tpl-*_atlas-*_dseg.nii.gz"):
        name = lookup.name_of(path)
        if not name["stat"]:  # such a file holds confidence, and no labels
            in_its_space = Name(path, name.entities | {"space": name["tpl"]})
            atlases[":".join(filter(None, lookup.family_and_variant(path)))].append(in_its_space)
    return dict(atlases)


def catalogue() -> dict[str, list[Name]]:
    """Return each atlas's images, in every space and resolution."""
    return _catalogue(archive.homes())


def spelled(choice: str) -> str | None:
    """Return an atlas's name as TemplateFlow spells it, or None if it has no such atlas."""
    return next((name for name in catalogue() if name.casefold() == choice.casefold()), None)


def _images(choice: str) -> list[Name]:
    if name := spelled(choice):
        return catalogue()[name]
    family = choice.partition(":")[0].casefold()
    if variants := [name for name in catalogue() if name.casefold().startswith(f"{family}:")]:
        raise UsageError(f"TemplateFlow has no atlas named just {choice}. Choose from: {listing(variants, 30)}.")
    hint = suggestion(choice, ["Brainnetome", *catalogue()])
    raise MissingInputError(
        f"There is no atlas named {choice}.{hint} Give Brainnetome, an atlas of TemplateFlow such as "
        "Schaefer2018:400Parcels7Networks, or the path of a label image."
    )


def spaces(choice: str) -> list[str]:
    """List the spaces in which an atlas exists, the preferred first."""
    return list(dict.fromkeys(image["space"] for image in sorted(_images(choice), key=preference)))


def nearest_space(choice: str, space: str) -> str:
    """Return `space` if the atlas exists in it, else its preferred one. Ready-made series need it only for maps."""
    return space if space in spaces(choice) else spaces(choice)[0]


@lru_cache(maxsize=8)
def _opens(path: Path, _changed: int) -> bool:
    try:
        read_volume(path)
    except DataError:
        return False
    return True


def _is_whole(path: Path) -> bool:
    """Tell whether an image reads to its end, or a table is no error page."""
    if path.suffix == ".tsv":
        return not path.read_bytes().startswith(b"<?xml")
    return _opens(path, path.stat().st_ctime_ns)


def _first_of(candidates: list[Path], choice: str, *, keep: bool) -> Path:
    """Return the first candidate that is on this machine, or else download the very first."""
    for name in candidates:
        if path := archive.on_this_machine(name, _is_whole):
            return archive.kept(name, path) if keep else path
    name = candidates[0]
    return archive.download(name, archive.own_home() / name, _is_whole, f"bids_dpn_fetch --atlas {choice}")


def atlas_files(choice: str, space: str, *, keep: bool = False) -> tuple[Path, Path | None]:
    """Return an atlas's finest image that is at hand, and its table. To `keep` them is to copy them to the data folder.

    Where the table is given for only one space, as Harvard-Oxford's is, it serves the others too.
    """
    images = sorted(image.path for image in _images(choice) if image["space"] == space)
    if not images:
        raise UsageError(
            f"TemplateFlow has {choice} in {listing(spaces(choice))}, not in {space or 'native space'}. "
            "Give an atlas in that space with --atlas."
        )
    image = _first_of(images, choice, keep=keep)
    table = lookup.best_table(image, archive.names("tpl-*/tpl-*_atlas-*_dseg.tsv"))
    return image, _first_of([table], choice, keep=keep) if table else None


def fetch(choice: str) -> None:
    """Put an atlas into the data folder, in each of its spaces."""
    for space in spaces(choice):
        atlas_files(choice, space, keep=True)
