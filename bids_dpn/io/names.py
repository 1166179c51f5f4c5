"""BIDS file names, parsed by pybids, and the filters that select among them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from bids.layout import parse_file_entities
from bids.layout.models import Config, Entity

from bids_dpn.errors import UsageError, listing, suggestion
from bids_dpn.io.files import read_json
from bids_dpn.options.groups import Selection

# Entities that tell one product of a run from another, rather than one run from another.
PRODUCT = ("space", "cohort", "res", "den", "echo", "desc", "atlas", "seg", "stat", "scale", "nroi", "variant")
LONG = {
    "sub": "subject",
    "ses": "session",
    "acq": "acquisition",
    "dir": "direction",
    "rec": "reconstruction",
    "ce": "ceagent",
    "seg": "segmentation",
    "resolution": "res",
}
_PRODUCT = {LONG.get(key, key) for key in PRODUCT}
# The entities that tell one scan from another. Any other, known or not, tells versions of one scan apart.
SCAN = ("subject", "session", "task", "acquisition", "ceagent", "direction", "run")
_OF_ATLAS = ("atlas", "segmentation", "space", "tpl")
MNI_SPACES = ("MNI152NLin6Asym", "MNI152NLin2009cAsym")
SURFACE_SPACE = "fsLR"
ANY = "*"

Filters = Mapping[str, list[Any]]


@cache
def _entities() -> dict[str, Entity]:
    known = Config.load("bids").entities | Config.load("derivatives").entities
    extra = {
        key: Entity(key, f"[_/]{key}-([a-zA-Z0-9+]+)") for key in ("cohort", "stat", "scale", "nroi", "variant", "tpl")
    }
    unused = "scans fmap datatype suffix extension sample tracksys nucleus volume staining tracer from to mode".split()
    return {name: entity for name, entity in (known | extra).items() if name not in unused}


def _pairs(filename: str) -> dict[str, str]:
    """Return every key-value pair with its whole value, such as denoiseScrubbing.2, where pybids stops at the dot."""
    *parts, last = filename.split("_")
    matches = [re.fullmatch(r"([a-zA-Z0-9]+)-(.+)", part) for part in (*parts, last.partition(".")[0])]
    return {LONG.get(match[1], match[1]): match[2] for match in matches if match}


@dataclass(frozen=True)
class Name:
    """A file and the entities in its name."""

    path: Path
    entities: dict[str, Any]

    @classmethod
    def of(cls, path: Path) -> Name:
        """Parse the file's name alone; the folders above it may be called anything.

        Labels that go into the names of our outputs are read by pybids, so that they are valid in BIDS.
        """
        labels = SCAN + _OF_ATLAS if ".nii" in path.name else SCAN
        found = _pairs(path.name) | parse_file_entities(f"/{path.name}", entities=[_entities()[key] for key in labels])
        if str(found.get("run")).isdecimal():
            found["run"] = int(found["run"])
        return cls(path, found)

    def __getitem__(self, entity: str) -> Any:
        """Return an entity's value, or '' if the name lacks it."""
        return self.entities.get(entity, "")

    @property
    def participant(self) -> str:
        """The participant's id, such as sub-01."""
        return f"sub-{self['subject']}"

    @property
    def on_surface(self) -> bool:
        """Whether it is of greyordinates, or was made from them."""
        return self["space"] == SURFACE_SPACE or self.path.name.endswith(".ptseries.nii")

    @property
    def folder(self) -> Path:
        """Its func folder, in which HALFpipe has one for each task."""
        parent = self.path.parent
        return parent.parent if parent.name.startswith("task-") and parent.parent.name == "func" else parent

    @property
    def sidecar(self) -> Path:
        """The JSON file of the same name."""
        stem, _, suffix = self.path.name.rpartition("_")
        return self.path.with_name(f"{stem}_{suffix.partition('.')[0]}.json")

    @property
    def source(self) -> str:
        """The acquisition that the file comes from, spelled as found, such as sub-01_task-film_run-01."""
        pairs = re.findall(r"([a-z]+)-([a-zA-Z0-9+]+)", self.path.name)
        return (
            "_".join(f"{key}-{value}" for key, value in pairs if key not in PRODUCT)
            or f"sub-{self['subject']}_task-{self['task']}"
        )

    @property
    def acquisition(self) -> dict[str, Any]:
        """The BIDS entities of `source`; run-01 and run-1 are equal here."""
        return {key: value for key, value in self.entities.items() if key in _entities() and key not in _PRODUCT}

    @property
    def scan(self) -> dict[str, Any]:
        """The entities that say which scan the file comes from."""
        return {key: self.entities[key] for key in SCAN if key in self.entities}

    @property
    def version(self) -> dict[str, Any]:
        """The other entities, which say what was made of the scan."""
        return {key: value for key, value in self.entities.items() if key not in SCAN}

    def passes(self, filters: Filters) -> bool:
        """Tell whether each entity has one of the wanted values; None wants it absent.

        A run without a label is the first.
        """
        return all(_accepts(key, self.entities.get(key), wanted) for key, wanted in filters.items())

    def companion(self, others: Iterable[Name], same: Iterable[str] = ()) -> Path | None:
        """Find the file of the same acquisition that also agrees in the entities `same`."""
        found = [
            other
            for other in others
            if other.acquisition == self.acquisition and all(other[k] == self[k] for k in same)
        ]
        return min(found, key=lambda other: other.source != self.source).path if found else None


def _plain(key: str, value: Any) -> str:
    return str(value).lstrip("0") if key in ("run", "res", "echo") else str(value)


def _accepts(key: str, value: Any, wanted: list[Any]) -> bool:
    choices = {_plain(key, choice) for choice in wanted if choice is not None}
    if value is None:
        return None in wanted or (key == "run" and "1" in choices)
    return ANY in wanted or _plain(key, value) in choices


def preference(name: Name) -> tuple[Any, ...]:
    """Rank a run's versions: Brainnetome's own space first, echoes combined, and the papers' 2 mm grid (91k)."""
    space = MNI_SPACES.index(name["space"]) if name["space"] in MNI_SPACES else len(MNI_SPACES)
    return space, name["echo"], _plain("res", name["res"]) != "2", name["res"], name["den"] != "91k", name.path.name


def one_per_run(names: Iterable[Name]) -> list[Name]:
    """Keep the preferred version of each acquisition, in order of name."""
    chosen = {name.source: name for name in sorted(names, key=preference, reverse=True)}
    return [chosen[source] for source in sorted(chosen)]


def _in_some_name(key: str, root: Path) -> bool:
    return key.isalnum() and any(root.rglob(f"sub-*_{key}-*"))


def _filter_file(path: Path, root: Path | None) -> dict[str, list[Any]]:
    content = read_json(path)
    query = content.get("bold", content.get("timeseries"))
    if not isinstance(query, dict):
        raise UsageError(
            f'{path} has no filters for runs. Write them as {{"bold": {{"session": "1", "acquisition": null}}}}.'
        )
    special = {
        "<Query.NONE: 1>": [None],
        "<Query.ANY: 2>": [ANY],
        "<Query.REQUIRED: 2>": [ANY],
        "<Query.OPTIONAL: 3>": [None, ANY],
    }
    filters: dict[str, Any] = {}
    for key, value in query.items():
        entity = LONG.get(key) or key
        if key in ("datatype", "suffix", "extension"):
            continue
        if entity in _entities() or root is None or _in_some_name(key, root):
            filters[entity] = value if isinstance(value, list) else special.get(str(value), [value])
        else:
            raise UsageError(
                f"{path} filters on {key}, which is not an entity.{suggestion(key, _entities())} Use: "
                f"{listing(_entities(), 40)}."
            )
    return filters


def filters_from(options: Selection, root: Path | None = None) -> dict[str, list[Any]]:
    """Combine the filter file with the flags, which beat it.

    Given the input's `root`, stop at a key that is neither an entity of BIDS nor in the name of a file there.
    """
    flags: dict[str, list[Any]] = {
        "subject": [label.removeprefix("sub-") for label in options.participant_label],
        "session": [label.removeprefix("ses-") for label in options.session_id],
        "task": [label.removeprefix("task-") for label in options.task_id],
        "run": options.run_id,
        "space": [options.space] if options.space else [],
    }
    from_file = _filter_file(options.bids_filter_file, root) if options.bids_filter_file else {}
    return from_file | {entity: values for entity, values in flags.items() if values}
