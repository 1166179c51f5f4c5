"""Finding region series and their atlases, whichever app wrote them, and keeping to one version of each scan."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from bids_dpn.errors import UsageError, listing
from bids_dpn.io.dataset import func_folders, named
from bids_dpn.io.names import SURFACE_SPACE, Filters, Name, one_per_run
from bids_dpn.series.readers import abide, cpac
from bids_dpn.series.readers.concatenations import without_concatenations
from bids_dpn.series.readers.layout import generated_by

ATLAS_FOLDERS = ("tpl-*", "atlases", "sourcedata/atlases")  # ours; giga_connectome's and XCP-D's; XCP-D 26's


def atlas_of(name: Name) -> str:
    """Return the atlas that a series' name gives."""
    return str(name["atlas"] or name["segmentation"] or "unnamed").partition(".")[0]


def _series_among(files: list[Path]) -> list[Name]:
    """List the series of one folder. A ptseries file counts only where the same series is not there as a table."""
    tables = [name for name in named(files, "_timeseries.tsv") if name["desc"] != "confounds"]
    tabulated = [(name.scan, atlas_of(name)) for name in tables]
    parcellated = [name for name in named(files, ".ptseries.nii") if (name.scan, atlas_of(name)) not in tabulated]
    of_cpac = list(filter(cpac.wrote, named(files, "_timeseries.1D")))
    return [name for name in tables + parcellated + of_cpac if name["stat"] in ("", "mean")]


def find_series(root: Path, filters: Filters) -> list[Name]:
    """List every version of the series that pass the filters."""
    series = [name for files in func_folders(root, filters) for name in _series_among(files)]
    return [name for name in without_concatenations(series) or abide.find(root) if name.passes(filters)]


def atlas_images(root: Path, atlas: str, *, surface: bool = False) -> list[Path]:
    """List an atlas's label images in a dataset of series: those of voxels, or those of greyordinates."""
    ending = "dseg.dlabel.nii" if surface else "dseg.nii*"
    filenames = [f"*{entity}-{atlas}_*{ending}" for entity in ("atlas", "seg")]
    patterns = [f"{folder}/**/{filename}" for folder in ATLAS_FOLDERS for filename in filenames]
    # Early XCP-D puts its images at the top. Without a table, nothing ties their labels to its columns' names.
    if any(root.glob(f"*atlas-{atlas}_dseg.tsv")):
        patterns += filenames
    return sorted({path for pattern in patterns for path in root.glob(pattern)})


def _differing(names: list[Name]) -> list[str]:
    """List the entities in which the names' versions differ."""
    keys = dict.fromkeys(key for name in names for key in name.version)
    return [key for key in keys if len({name[key] for name in names}) > 1]


def _must_choose(names: list[Name], entities: list[str], root: Path) -> UsageError:
    """Name the versions, and show the filter that keeps the one with the most runs."""
    kinds = [f"{key}: {listing(sorted({name[key] or 'none' for name in names}))}" for key in entities]
    versions = Counter(tuple(name.entities.get(key) for key in entities) for name in names)
    choice: dict[str, Any] = dict(zip(entities, versions.most_common(1)[0][0], strict=True))
    return UsageError(
        f"{root} has runs made in different ways ({'; '.join(kinds)}), which cannot be mixed. "
        f"Choose one with a --bids-filter-file that holds {json.dumps({'bold': choice})}."
    )


def check_one_kind(names: list[Name], root: Path) -> None:
    """Stop if some of the series were made from the surface, and others from volumes."""
    surface = [name.source for name in names if name.on_surface]
    if volume := [name.source for name in names if surface and not name.on_surface]:
        raise UsageError(
            f"{root} has series made from the surface ({listing(surface, 3)}) and from volumes ({listing(volume, 3)}), "
            f"which cannot be mixed. Choose one kind with --space, such as --space {SURFACE_SPACE}."
        )


def check_each_scan_once(names: list[Name], root: Path) -> None:
    """Stop if two of the files, images or series, come from one scan."""
    by_scan = defaultdict(list)
    for name in names:
        by_scan[tuple(name.scan.items())].append(name)
    for versions in by_scan.values():
        if entities := _differing(versions):
            raise _must_choose(names, entities, root)
        if len(versions) > 1:
            raise UsageError(f"{versions[0].path} and {versions[1].path} are one run. Move one of them out of {root}.")


def one_version(names: list[Name], root: Path, filters: Filters | None = None) -> list[Name]:
    """Return one series for each scan, in order of name, or stop if they were not all made in one way.

    People may differ in an entity for which `filters` list several values, and in a template's age cohort. Our own
    series record how they were made, so among them people may differ, and a scan's preferred space is taken.
    """
    if generated_by(root, "bidsdpn"):
        names = one_per_run(names)
    else:
        allowed = {"cohort"} | {key for key, values in (filters or {}).items() if len(values) > 1}
        if entities := [key for key in _differing(names) if key not in allowed]:
            raise _must_choose(names, entities, root)
    check_one_kind(names, root)
    check_each_scan_once(names, root)
    return sorted(names, key=lambda name: name.source)
