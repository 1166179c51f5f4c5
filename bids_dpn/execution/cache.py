"""Whether something in the work folder can be reused: it must come from this code, and be undamaged."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from bids_dpn.errors import AppError
from bids_dpn.io.files import checksum, digest, read_json, to_json, write_files

PACKAGE = Path(__file__).parents[1]
NUMERICAL_LIBRARIES = ("torch", "scikit-learn", "numpy", "scipy", "pandas", "neuroHarmonize")


@cache
def code_key(package: Path = PACKAGE) -> str:
    """Identify the code, so that an upgrade never reuses what it would compute differently.

    Every source file counts, so the key holds wherever a piece of logic moves.
    """
    sources = [path.read_text("utf-8") for path in sorted(package.rglob("*.py"))]
    return digest(sources, [version(name) for name in NUMERICAL_LIBRARIES])


def _seal_of(path: Path) -> Path:
    return path.with_suffix(".seal")


def seal(path: Path, *companions: Path) -> None:
    """Mark a file of the work folder as finished, with any beside it that belong to it, by their checksums."""
    write_files({_seal_of(path): to_json({file.name: checksum(file) for file in (path, *companions)})})


def is_intact(path: Path) -> bool:
    """Tell whether a file was sealed, and whether it and its companions are still as they were then.

    Anything else, such as a purged, cut or altered file, is simply computed again.
    """
    try:
        sealed = read_json(_seal_of(path))
        return path.name in sealed and all(checksum(path.with_name(name)) == value for name, value in sealed.items())
    except AppError, OSError:
        return False
