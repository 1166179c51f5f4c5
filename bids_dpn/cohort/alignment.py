"""Deciding which runs show the same thing at the same time. This is the one place that does.

The evidence is the task's name, run numbers, session labels and events tables. Runs are pooled only where it says that
they are alike. A run that it cannot place is left out of analyses over time, and stays in all others.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from bids_dpn.cohort.event_groups import EventGroups, group_by_events
from bids_dpn.cohort.run_order import ENOUGH_WITH_ALL, run_parts
from bids_dpn.io.names import Name
from bids_dpn.series.events import COLUMNS

FEWEST_VIEWERS = 4  # two in each group
_BEFORE_REST = "pre|post|baseline|eyes|open|closed|eo|ec|fix|fixation|cross|awake|sleep|func|fmri|bold|mb|me"
_ONLY_BEGINS_LIKE_REST = "aur|or|ri|rai|ru|less|art|ate|ud"  # restaurant, restore, restrict and so on
_REST = re.compile(f"({_BEFORE_REST})*(rest(?!{_ONLY_BEGINS_LIKE_REST}).*|rsfmri.*|rs)")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


@dataclass(frozen=True)
class Alignment:
    """`labels` names, by source, the film that each run shows. `unplaced` says why, for each run that has none.

    `events` has each film's events, by label. `why_not` says why no runs at all are time-locked, or is ''.
    """

    labels: dict[str, str] = field(default_factory=dict)
    unplaced: dict[str, str] = field(default_factory=dict)
    events: dict[str, pd.DataFrame] = field(default_factory=dict)
    why_not: str = ""

    def stimuli(self, labels: Iterable[str]) -> pd.DataFrame:
        """Return the events of these films, with each one's label as `run`."""
        parts = [self.events[label][COLUMNS].assign(run=label) for label in labels if label in self.events]
        return pd.concat(parts) if parts else pd.DataFrame(columns=[*COLUMNS, "run"])


def is_rest(task: str) -> bool:
    """Tell whether a task's label says rest, as rest2, restawake and preRestEO do, and forrestgump does not."""
    return any(_REST.fullmatch(word.casefold()) for word in [task, *_WORDS.findall(task)])


def _setting(name: Name) -> str:
    """Return what tells a run from the person's others, besides its number: its session, direction and the like."""
    pairs = name.source.split("_")
    return "_".join(pair for pair in pairs if not pair.startswith(("sub-", "task-", "run-")))


def _settings_are_parts(names: Sequence[Name], parts: dict[str, str | None]) -> bool:
    """Tell whether people have runs of one number in several settings, such as a film in two sessions.

    Where few do, those are repeated scans; and labels that differ between people, such as a site's, mean nothing.
    """
    settings = defaultdict(set)
    for name in names:
        settings[name.participant, parts[name.source]].add(_setting(name))
    several = {person: frozenset(seen) for (person, _), seen in settings.items() if len(seen) > 1}
    with_the_same = max(Counter(several.values()).values(), default=0)
    people = len({name.participant for name in names})
    return len(several) > people / 2 or with_the_same >= max(2, ENOUGH_WITH_ALL * people)


def _seen_by_too_few(names: Sequence[Name], keys: dict[str, Hashable]) -> set[str]:
    """Return the sources whose key too few people share."""
    viewers = defaultdict(set)
    for name in names:
        if name.source in keys:
            viewers[keys[name.source]].add(name.participant)
    enough = min(FEWEST_VIEWERS, len({name.participant for name in names}))
    if len(viewers) == 1:
        return set()
    return {source for source, key in keys.items() if len(viewers[key]) < enough}


def _odd_events(names: Sequence[Name], groups: EventGroups) -> dict[str, str]:
    """Say why, for each run whose events table does not place it."""
    rare = _seen_by_too_few(names, dict(groups.group_of))
    return dict.fromkeys(rare, "its events table differs from the others") | groups.faults


def _film_keys(names: Sequence[Name], places: dict[str, str | None], groups: dict[str, int], parts: dict) -> dict:
    """Return, by source, what identifies each run's film: its group of events, with its part if that is repeated.

    A run without events has the film of the other runs in its place, if they all have one. Otherwise its place is all
    that identifies it.
    """
    parts_in_session = defaultdict(set)
    for name in names:
        if name.source in groups:
            parts_in_session[groups[name.source], name.participant, name["session"]].add(name["run"])
    repeated = {group for (group, _, _), runs in parts_in_session.items() if len(runs) > 1}
    keys: dict[str, Hashable] = {}
    films_in_place = defaultdict(set)
    for source, group in groups.items():
        if group not in repeated or parts[source] is not None:
            keys[source] = (group, parts[source] if group in repeated else "")
            films_in_place[places[source]].add(keys[source])
    for source, place in places.items():
        films = films_in_place[place]
        if source not in groups and place is not None and len(films) < 2:
            keys[source] = next(iter(films), place)
    return keys


def _film_labels(keys: dict[str, Hashable], places: dict[str, str | None], parts: dict) -> dict[Hashable, str]:
    """Label each film by its runs' commonest number, adding their session, or else a letter, where two share that."""
    members = defaultdict(list)
    for source, key in sorted(keys.items()):
        members[key].append(source)
    labels = {}
    for naming in (parts, places):
        for key, sources in members.items():
            labels[key] = Counter(naming[source] or "" for source in sources).most_common(1)[0][0]
        if len(set(labels.values())) == len(labels):
            return labels
    return {key: f"{label}_order-{number}".lstrip("_") for number, (key, label) in enumerate(labels.items(), 1)}


def align(
    names: Sequence[Name], roots: tuple[Path, ...], time_locked: str | None, *, one_film: bool = False
) -> Alignment:
    """Place each of a task's runs. `names` must hold all of them, since a run's order is among its person's others.

    With `time_locked` 'yes', or the user's word that there is `one_film`, sessions are pooled unless events part them.
    'yes' also overrules the task's name, and events tables that would leave runs out.
    """
    insisted = time_locked == "yes"
    if time_locked == "no":
        return Alignment(why_not="--time-locked no was given")
    if not insisted and is_rest(names[0]["task"]):
        return Alignment(why_not="the task is rest")

    groups = group_by_events(names, roots)
    odd = _odd_events(names, groups)
    if not insisted and len(odd) > (len(groups.group_of) + len(groups.faults)) / 2:
        unreadable = next(iter(groups.faults.values()), "").removesuffix(".")
        mostly_unreadable = len(groups.faults) > len(odd) / 2
        return Alignment(why_not=unreadable if mostly_unreadable else "the events tables differ between participants")

    parts = run_parts(names)
    if insisted:
        parts |= {name.source: str(name["run"]) for name in names if parts[name.source] is None}
    places = dict(parts)
    if _settings_are_parts(names, parts) and (groups.group_of or not (insisted or one_film)):
        for name in names:
            if (part := parts[name.source]) is not None:
                places[name.source] = "_".join(filter(None, [_setting(name), part and f"run-{part}"]))

    usable = {source: group for source, group in groups.group_of.items() if source not in odd}
    keys = _film_keys(names, places, usable, parts)
    unplaced = {name.source: "it is unknown which part of the task it is" for name in names if name.source not in keys}
    if not insisted:
        unplaced |= odd
        placed = {source: key for source, key in keys.items() if source not in unplaced}
        unplaced |= dict.fromkeys(_seen_by_too_few(names, placed), "too few others have that run or session")
    keys = {source: key for source, key in keys.items() if source not in unplaced}
    if not keys:
        return Alignment(why_not="the runs' labels do not show which of them are alike")

    label_of = _film_labels(keys, places, parts)
    labels = {source: label_of[key] for source, key in keys.items()}
    events: dict[str, pd.DataFrame] = {}
    for source, group in (usable or groups.group_of).items():
        if source in labels:
            events.setdefault(labels[source], groups.tables[group])
    return Alignment(labels, unplaced, events)
