"""Reading small files with clear faults, and writing files whole or not at all."""

import hashlib
import json
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from isal import isal_zlib

from bids_dpn.errors import CannotWriteError, DataError, MissingInputError
from bids_dpn.formats import Format
from bids_dpn.io.limits import LIMITS, check_limit


def require(path: Path) -> Path:
    """Return the path of a file that is there, with its content."""
    if path.is_file():
        return path
    if path.is_symlink():
        raise MissingInputError(f"{path} is a link to content that has not been fetched. Run: datalad get {path}")
    raise MissingInputError(f"{path} does not exist, or is not a file. Check the path.")


@contextmanager
def reading(path: Path, kind: str, remedy: str = "Copy or create it again.") -> Iterator[None]:
    """Report whatever a library raises on a damaged file as that file's fault."""
    require(path)
    try:
        yield
    except DataError, MissingInputError, MemoryError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise DataError(f"{path} cannot be read as {kind} ({cause}). {remedy}") from None


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object."""
    with reading(path, "JSON", "Correct it at that place."):
        check_limit(path, path.stat().st_size, "bytes")
        return dict(json.loads(path.read_bytes()).items())


def read_stored(path: Path, kind: Format) -> dict[str, Any]:
    """Read a JSON file that some release of bids_dpn wrote, in the current version of its format."""
    return kind.upgraded(read_json(path), path)


def read_numbers(path: Path, separator: str = "\t", columns: Callable[[str], bool] | None = None) -> pd.DataFrame:
    """Read a table of numbers that a program wrote, with one row per volume."""
    most = LIMITS["volumes"] + 1
    with reading(path, "a table of numbers"):
        check_limit(path, path.stat().st_size, "bytes")
        table = pd.read_csv(path, sep=separator, dtype="f8", usecols=columns, nrows=most, low_memory=False)
    check_limit(path, len(table), "volumes")
    if not isinstance(table.index, pd.RangeIndex):
        raise DataError(f"{path} has more values in a row than names in its header. Give every column a name.")
    return table


def digest(*parts: Any) -> str:
    """Return a short key for content: arrays by their bytes, anything else by its JSON."""
    total = hashlib.sha256()
    for part in parts:
        total.update(
            np.ascontiguousarray(part).data
            if isinstance(part, np.ndarray)
            else json.dumps(part, sort_keys=True, default=str).encode()
        )
        total.update(b"\0")
    return total.hexdigest()[:24]


def checksum(path: Path) -> int:
    """Return the CRC-32 of a file, which shows damage and edits."""
    total = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            total = isal_zlib.crc32(block, total)
    return total


def to_json(content: Any) -> str:
    """Format a sidecar."""
    return json.dumps(content, indent=2, default=lambda value: value.tolist()) + "\n"


def to_tsv(table: pd.DataFrame, digits: int = 8) -> str:
    """Format a BIDS table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        value = " ".join(value.split())
        formula = value.startswith(("=", "+", "-", "@")) and not value[1:].replace(".", "", 1).isdigit()
        return "'" + value if formula else value

    text = {name: table[name].map(inert) for name in table.select_dtypes(exclude=["number", "bool"])}
    table = table.assign(**text).rename(columns=inert)
    return table.to_csv(sep="\t", index=False, na_rep="n/a", float_format=f"%.{digits}g", lineterminator="\n")


def unescaped(text: pd.Series) -> pd.Series:
    """Remove the apostrophes that `to_tsv` adds."""
    return text.replace(r"^'(?=[=+@-])", "", regex=True)


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, which takes its place if the block succeeds."""
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise CannotWriteError(
            f"{path} cannot be written ({error.strerror or error}). "
            "Free some space or choose a writable folder, then run again."
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def write_files(files: Mapping[Path, str | bytes], stale: Iterable[Path] = ()) -> None:
    """Write a set of files.

    Once all are on disk, the `stale` ones are removed and the new ones appear in the order given.
    """
    with ExitStack() as stack:
        for path, content in reversed(list(files.items())):
            stack.enter_context(writing(path)).write_bytes(content.encode() if isinstance(content, str) else content)
        for path in stale:
            path.unlink(missing_ok=True)
