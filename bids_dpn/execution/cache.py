"""The part of a cached result's key that stands for the code."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from bids_dpn.io.files import digest

PACKAGE = Path(__file__).parents[1]
NUMERICAL_LIBRARIES = ("torch", "scikit-learn", "numpy", "scipy", "pandas", "neuroHarmonize")


@cache
def code_key(package: Path = PACKAGE) -> str:
    """Identify the code, so that an upgrade never reuses what it would compute differently.

    Every source file counts, so the key holds wherever a piece of logic moves.
    """
    sources = [path.read_text("utf-8") for path in sorted(package.rglob("*.py"))]
    return digest(sources, [version(name) for name in NUMERICAL_LIBRARIES])
