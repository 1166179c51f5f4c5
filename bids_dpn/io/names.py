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
MNI_SPACES = ("MNI152NLin6Asym", "MNI152NLin2009cAsym")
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


@dataclass(frozen=True)
class Name:
    """A file and the entities in its name."""

    path: Path
    entities: dict[str, Any]

    @classmethod
    def of(cls, path: Path) -> "Name":
        """Parse the file's name alone; the folders above it may be called anything."""
        found = parse_file_entities(f"/{path.name}", entities=_entities().values())
        return cls(path, {key: int(value) if key == "run" else value for key, value in found.items()})

    def __getitem__(self, entity: str) -> Any:
        """Return an entity's value, or '' if the name lacks it."""
        return self.entities.get(entity, "")

    @property
    def participant(self) -> str:
        """The participant's id, such as sub-01."""
        return f"sub-{self['subject']}"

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
        """The entities of `source`; run-01 and run-1 are equal here."""
        return {key: value for key, value in self.entities.items() if key not in _PRODUCT}

    def passes(self, filters: Filters) -> bool:
        """Tell whether each entity has one of the wanted values; None wants it absent."""
        return all(_accepts(key, self.entities.get(key), wanted) for key, wanted in filters.items())

    def companion(self, others: Iterable["Name"], same: Iterable[str] = ()) -> Path | None:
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
    if value is None:
        return None in wanted
    return ANY in wanted or _plain(key, value) in {_plain(key, choice) for choice in wanted}


def preference(name: Name) -> tuple[Any, ...]:
    """Rank a run's versions: Brainnetome's own space first, echoes combined, and the papers' 2 mm grid."""
    space = MNI_SPACES.index(name["space"]) if name["space"] in MNI_SPACES else len(MNI_SPACES)
    return space, name["echo"], _plain("res", name["res"]) != "2", name["res"], name.path.name


def one_per_run(names: Iterable[Name]) -> list[Name]:
    """Keep the preferred version of each acquisition, in order of name."""
    chosen = {name.source: name for name in sorted(names, key=preference, reverse=True)}
    return [chosen[source] for source in sorted(chosen)]


def _filter_file(path: Path) -> dict[str, list[Any]]:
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
        if (entity := LONG.get(key, key)) in _entities():
            filters[entity] = value if isinstance(value, list) else special.get(str(value), [value])
        elif key not in ("datatype", "suffix", "extension"):
            raise UsageError(
                f"{path} filters on {key}, which is not an entity.{suggestion(key, _entities())} Use: "
                f"{listing(_entities(), 40)}."
            )
    return filters


def filters_from(options: Selection) -> dict[str, list[Any]]:
    """Combine the filter file with the flags, which beat it."""
    flags: dict[str, list[Any]] = {
        "subject": [label.removeprefix("sub-") for label in options.participant_label],
        "session": [label.removeprefix("ses-") for label in options.session_id],
        "task": [label.removeprefix("task-") for label in options.task_id],
        "run": options.run_id,
        "space": [options.space] if options.space else [],
    }
    from_file = _filter_file(options.bids_filter_file) if options.bids_filter_file else {}
    return from_file | {entity: values for entity, values in flags.items() if values}
