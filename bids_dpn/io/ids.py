"""Recognising a participant however a table spells the id."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from bids_dpn.io.tables import narrow, plain_value, simplified


def _bare_id(text: str) -> str:
    return re.sub(r"^'?(sub[-_–])?|,assessment$", "", plain_value(narrow(text)), flags=re.IGNORECASE)  # noqa: RUF001


def loose_id(label: str) -> str:
    """Return an id without its prefix, case, punctuation and leading zeros."""
    return re.sub(r"^0+(?=.)", "", simplified(label.removeprefix("sub-")))


def match_ids(ids: Iterable[str], known: Collection[str]) -> list[str]:
    """Spell a table's ids as the dataset does.

    Case and leading zeros may differ, unless that would merge two people.
    """
    labels = [_bare_id(text) for text in ids]
    exact = {name.removeprefix("sub-") for name in known}
    counts = Counter(map(loose_id, exact))
    loose = {loose_id(label): label for label in exact if counts[loose_id(label)] == 1}
    return [f"sub-{label if label in exact else loose.get(loose_id(label), label)}" for label in labels]
