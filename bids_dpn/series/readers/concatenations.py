"""Recognising a series that is several runs end to end, as XCP-D's --combine-runs writes."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from bids_dpn.errors import AppError
from bids_dpn.io.cifti import is_cifti, open_cifti
from bids_dpn.io.dataset import SERIES_ENDINGS
from bids_dpn.io.files import read_json
from bids_dpn.io.names import Name

JOINED_OVER = {"run", "direction"}


def _sources(name: Name) -> list[str]:
    """Return the files that a series' own sidecar says it was made from."""
    with suppress(AppError):  # a damaged sidecar is reported when its run is read
        sources = read_json(name.sidecar).get("Sources")
        if isinstance(sources, list):
            return [str(source) for source in sources]
    return []


def _joins(name: Name, sources: list[str]) -> bool:
    """Tell whether the sources are series of other scans."""
    series = [Name.of(Path(source)) for source in sources if source.endswith(SERIES_ENDINGS)]
    return any(other["desc"] != "confounds" and other.scan != name.scan for other in series)


def _is_part(part: Name, whole: Name) -> bool:
    return part.scan.items() > whole.scan.items()


def _rows(name: Name) -> int:
    if not name.path.is_file():
        return 0
    if is_cifti(name.path):
        return open_cifti(name.path, "ptseries").n_columns
    return len(name.path.read_bytes().strip().splitlines()[1:])


def _by_name(name: Name, parts: list[Name]) -> bool:
    """Tell whether a series lacks only the run or direction of the parts. Beside run-2 and no run-1, it is run 1."""
    runs = [part["run"] for part in parts if part.scan.keys() - name.scan.keys() <= JOINED_OVER]
    return any(run in ("", 0, 1) or "run" in name.scan for run in runs)


def _repeats(name: Name, parts: list[Name]) -> bool:
    """Tell whether a series is made of the parts, whose names have its entities and more."""
    if sources := _sources(name):
        return _joins(name, sources)
    if _by_name(name, parts):
        return True
    return len(parts) > 1 and _rows(name) == sum(map(_rows, parts))


def without_concatenations(names: list[Name]) -> list[Name]:
    """Drop each concatenation of runs that are there too."""
    alike = defaultdict(list)
    for name in names:
        alike[name.participant, str(name.version)].append(name)
    kept = []
    for name in names:
        parts = [other for other in alike[name.participant, str(name.version)] if _is_part(other, name)]
        if not parts or not _repeats(name, parts):
            kept.append(name)
    return kept


def is_concatenation(name: Name) -> bool:
    """Tell whether a series joins runs, by its sidecar or else by the files that those runs left in its folder."""
    if sources := _sources(name):
        return _joins(name, sources)
    files = sorted(name.path.parent.glob(f"{name.participant}_*"))
    others = [Name.of(path) for path in files if path.name.endswith(("_motion.tsv", "_outliers.tsv", "_qc.tsv"))]
    return _by_name(name, [other for other in others if _is_part(other, name)])
