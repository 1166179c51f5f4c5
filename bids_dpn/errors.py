"""Faults that the user can mend. Each message names the file, the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class AppError(Exception):
    """Shown as a message, without a traceback. Exit codes follow the BIDS execution draft."""

    exit_code = 1


class NothingSelectedError(AppError):
    """The selection matches no run."""

    exit_code = 18


class UsageError(AppError):
    """The options are wrong, or leave more than one reading."""

    exit_code = 64


class DataError(AppError):
    """An input cannot be used as it is."""

    exit_code = 65


class MissingInputError(AppError):
    """An input is not there."""

    exit_code = 66


class OutOfResourcesError(AppError):
    """A worker was killed, or memory ran out. Finished work is kept."""

    exit_code = 71


class CannotWriteError(AppError):
    """An output cannot be written."""

    exit_code = 73


def listing(values: Iterable[object], most: int = 12) -> str:
    """Join values for a message, counting those that do not fit."""
    items = [str(value) for value in values]
    return (", ".join(items[:most]) or "none") + (f" and {len(items) - most} more" if len(items) > most else "")


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return ' Did you mean ...?' if `word` is close to a known one."""
    spelled = {name.casefold(): name for name in known}
    return "".join(f" Did you mean {spelled[match]}?" for match in get_close_matches(word.casefold(), spelled, n=1))


def require_extra(flag: str, extra: str, *modules: str) -> None:
    """Stop if an option needs an extra that is not installed."""
    if not all(map(find_spec, modules)):
        raise UsageError(f"{flag} needs the {extra} extra. Install it from a clone with: pip install '.[{extra}]'")
