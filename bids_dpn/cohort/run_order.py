"""Which of a task's parts each run is, from the run numbers of everyone."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from bids_dpn.io.names import Name

Numbers = tuple[int, ...]  # the run numbers of one person's session, in order

UNNUMBERED = -1
ENOUGH_WITH_ALL = 0.2  # a share that has every part, which shows that the others only lack some


def _number(name: Name) -> int:
    return int(name.entities.get("run", UNNUMBERED))


def _is_consecutive(numbers: Numbers) -> bool:
    return numbers[-1] - numbers[0] == len(numbers) - 1


def _are_personal(visits: list[Numbers], complete: Counter[Numbers]) -> bool:
    """Tell whether numbers count scans of the whole visit, so that the same part has another number in each person.

    `complete` counts the numberings that have the usual number of runs.
    """
    everyone = {number for numbers in visits for number in numbers}
    with_all = sum(len(numbers) == len(everyone) for numbers in visits)
    if len(complete) == 1 or with_all >= ENOUGH_WITH_ALL * len(visits):
        return False
    if min(everyone) > 1:
        return True
    usual, holders = complete.most_common(1)[0]
    return len(usual) > 1 and holders <= complete.total() / 2 and all(map(_is_consecutive, complete))


def _parts(numbers: Numbers, usual: Numbers, *, personal: bool, agreed: bool) -> dict[int, int]:
    """Return the part that each of one session's runs is, where that can be known.

    `agreed` says that most sessions with the usual number of runs have the `usual` numbers.
    """
    if personal:
        if len(numbers) != len(usual):
            return {}
        return {number: order for order, number in enumerate(numbers, 1)}
    among_usual, beyond_usual = set(numbers) <= set(usual), set(numbers) >= set(usual)
    if agreed and len(usual) > 1 and not (among_usual or beyond_usual):  # runs 2 and 3 where others have 1 and 2
        return {}
    return {number: number for number in numbers}


def run_parts(names: Sequence[Name]) -> dict[str, str | None]:
    """Return, by source, the number of the part that each run is. It is '' if no run has a number, and None if unknown.

    A person's only run is their first, even without a number.
    """
    by_visit = defaultdict(set)
    for name in names:
        by_visit[name.participant, name["session"]].add(_number(name))
    numbered = {visit: tuple(sorted(numbers - {UNNUMBERED})) for visit, numbers in by_visit.items()}
    visits = [numbers for numbers in numbered.values() if numbers]
    if not visits:
        return {name.source: "" for name in names}

    sizes = Counter(map(len, visits))
    usual_size = max(sizes, key=lambda size: (sizes[size], size))
    complete = Counter(numbers for numbers in visits if len(numbers) == usual_size)
    usual, holders = complete.most_common(1)[0]
    personal, agreed = _are_personal(visits, complete), holders > complete.total() / 2
    first = 1 if personal else min(numbers[0] for numbers in visits)

    labels: dict[str, str | None] = {}
    for name in names:
        numbers = numbered[name.participant, name["session"]]
        part = _parts(numbers, usual, personal=personal, agreed=agreed).get(_number(name)) if numbers else first
        labels[name.source] = None if part is None else str(part)
    return labels
