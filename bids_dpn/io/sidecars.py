"""The sidecars and tables that apply to a file by BIDS inheritance, and the timing that they state."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from bids_dpn.errors import DataError
from bids_dpn.io.files import read_json
from bids_dpn.io.names import Name
from bids_dpn.options.groups import LONGEST_TR


def inherited(name: Name, roots: tuple[Path, ...], ending: str) -> list[Path]:
    """List the files that apply to `name` by BIDS inheritance, most specific first."""
    found = []
    for root in roots:
        subject = root / f"sub-{name['subject']}"
        session = subject / f"ses-{name['session']}" if name["session"] else subject
        paths = [
            path
            for folder in dict.fromkeys([session / "func", session, subject])
            for path in folder.glob(f"sub-*{ending}")
        ]
        candidates = [Name.of(path) for path in paths] + _top_level(root, ending, root.stat().st_mtime_ns)
        applying = [other for other in candidates if other.entities.items() <= name.entities.items()]
        found += [
            other.path
            for other in sorted(applying, key=lambda other: (-len(other.entities), other.source != name.source))
        ]
    return found


@lru_cache(maxsize=32)
def _top_level(root: Path, ending: str, _changed: int) -> list[Name]:
    return [
        Name.of(path)
        for path in root.glob(f"*{ending.lstrip('_')}")
        if path.name.startswith(("task-", ending.lstrip("_")))
    ]


def repetition_time(path: Path, sidecar: dict[str, Any]) -> float | None:
    """Return the repetition time that a sidecar states, in seconds."""
    value = sidecar.get("RepetitionTime")
    try:
        if value is None and sidecar.get("SamplingFrequency") not in (None, "TR"):
            value = 1 / float(sidecar["SamplingFrequency"])
        if value is None or 0 < float(value) <= LONGEST_TR:
            return None if value is None else float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        pass
    raise DataError(f"{path} gives a repetition time of {value!r}. Write RepetitionTime in seconds, such as 0.8.")


def first_repetition_time(sidecars: list[Path]) -> float | None:
    """Return the repetition time from the first sidecar that states one."""
    return next((tr for path in sidecars if (tr := repetition_time(path, read_json(path)))), None)
