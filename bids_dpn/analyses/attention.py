"""When the model attends differently in the two groups. This needs runs that are time-locked."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage

from bids_dpn.analyses.facts import NoEventsFacts
from bids_dpn.analyses.film import Screen, joined
from bids_dpn.analyses.held_out import held_out_design
from bids_dpn.analyses.result import Result
from bids_dpn.attribution import events
from bids_dpn.attribution.summaries import Attributions
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.missingness import is_uneven
from bids_dpn.cohort.timing import Film
from bids_dpn.stats.groups import Design
from bids_dpn.types import Array

EVENT_COLUMNS = "event run onset duration higher_in mass p_corrected significant stimulus drivers networks".split()


@dataclass(frozen=True, kw_only=True)
class Timeline(Result):
    """`in_events` has each person's mean attribution in each significant event."""

    in_events: pd.DataFrame


def _traces(sample: Sample, attributions: Attributions, film: Film) -> dict[str, pd.DataFrame]:
    """Return (people, volumes) of attribution, of motion and, if the model has any, of attention."""
    traces = {
        "attribution": film.by_person(attributions.traces["fused"].__getitem__),
        "fd": film.by_person(sample.cohort.displacement),
    }
    if attributions.attention:
        traces["attention"] = film.by_person(attributions.attention.__getitem__)
    return traces


def _without_filler(attention: pd.DataFrame, repaired: pd.DataFrame, labels: Array) -> Array:
    """Return (people, volumes) of attention, with NaN where it may only be a response to filler.

    That is at repaired volumes and, where one group has more of those, as far around them as the encoder sees.
    """
    filler = repaired.to_numpy() > 0
    nearby = ndimage.maximum_filter1d(filler, 2 * events.REACH + 1, axis=1)
    return np.where(filler | (nearby & is_uneven(nearby, labels)), np.nan, attention)


def _group_means(traces: dict[str, pd.DataFrame], labels: pd.Series, film: Film) -> pd.DataFrame:
    table = pd.DataFrame({"run": film.label or None, "volume": film.volumes})
    table["time"] = film.times
    groups = {"positive": labels == 1, "negative": labels == 0}
    if labels.isna().any():
        groups["unlabelled"] = labels.isna()
    for name, values in traces.items():
        for group, members in groups.items():
            table[f"{name}_{group}"] = values[members].mean()
    return table


def _test(
    traces: dict[str, pd.DataFrame],
    repaired: pd.DataFrame,
    labelled: pd.Series,
    design: Design,
    cohort: Cohort,
    correction: str,
    films: int,
) -> tuple[Array, Array, pd.DataFrame]:
    """Return t and p at each volume, and the candidate events."""
    attention = _without_filler(traces["attention"][labelled], repaired[labelled], design.labels)
    if correction == "none":
        return events.by_paper(attention, design.labels)
    motion = events.motion_around(traces["fd"][labelled], cohort.tr) if "mean_fd" in cohort.confounds else None
    return events.by_cluster_mass(attention, design, motion, films)


def _numbered(candidates: pd.DataFrame, sample: Sample) -> pd.DataFrame:
    """Give each candidate its time and a number. The significant ones come first."""
    cohort = sample.cohort
    table = candidates.sort_values("significant", ascending=False, kind="stable")
    return table.assign(
        event=np.arange(1, len(table) + 1),
        onset=cohort.start + table["start"] * cohort.tr,
        duration=(table["stop"] - table["start"]) * cohort.tr,
        higher_in=np.where(table["sign"] > 0, *cohort.target.levels),
    )


def _drivers(attributions: Attributions, significant: pd.DataFrame, group: str) -> dict[int, Array]:
    """Return, by event, the rows of the regions that drive it in a group."""
    maps = attributions.group_maps("attention", group)
    return {row.event: events.drivers(maps[row.run], row.start, row.stop) for row in significant.itertuples()}


def _event_tables(
    numbered: pd.DataFrame, sample: Sample, attributions: Attributions, screen: Screen
) -> dict[str, pd.DataFrame]:
    """Return the events, with their drivers and what was on screen, and the presence matrix."""
    target = sample.cohort.target
    drivers = {level: _drivers(attributions, numbered[numbered["significant"]], level) for level in target.levels}
    regions = sample.regions.reindex(columns=["name", "network"])
    table = numbered.copy()
    for column, described in (("drivers", "name"), ("networks", "network")):
        words = {event: joined(regions[described].iloc[rows]) for event, rows in drivers[target.positive].items()}
        table[column] = table["event"].map(words)
    shown = screen.during(table)
    table = table.assign(**shown)[[*EVENT_COLUMNS, *shown.columns.drop("stimulus")]]
    marks = {level: events.presence(drivers[level], sample.regions) for level in target.levels}
    presence = pd.concat(marks, names=["group", None]).reset_index("group")
    return {"events": table.replace({"run": {"": None}}), "presence": presence}


def _concordance(attributions: Attributions) -> pd.DataFrame:
    """Correlate, for each person, attention with the attention path's attribution over time."""
    runs = attributions.runs[attributions.runs["time_locked"]]
    correlations = []
    for run in runs.index:
        attention, attribution = attributions.attention[run], attributions.traces["attention"][run]
        correlations.append(pd.Series(attention).corr(pd.Series(attribution)))
    return runs.assign(r=correlations).groupby(["participant_id", "group"], as_index=False)["r"].mean()


def attention_events(
    sample: Sample, attributions: Attributions, screen: Screen, correction: str, seed: int
) -> Timeline:
    """Return each film's time course, and the events at which attention differs. `correction` is cluster or none."""
    cohort = sample.cohort
    films = cohort.films()
    if not films:
        return Timeline(in_events=pd.DataFrame())
    courses, candidates, sizes = [], [], {}
    for film in films:
        traces = _traces(sample, attributions, film)
        sizes[film.label] = traces["attribution"]
        labels = sample.classes[traces["fd"].index]
        course = _group_means(traces, labels, film).assign(t=np.nan, p=np.nan)
        design = held_out_design(sample, attributions.runs.iloc[film.runs], seed) if "attention" in traces else None
        if design:
            repaired = film.by_person(sample.cohort.repaired_volumes)
            tested = _test(traces, repaired, labels.notna(), design, cohort, correction, len(films))
            course["t"], course["p"], stretches = tested
            candidates.append(stretches.assign(run=film.label))
        courses.append(course)

    tables = {"timecourse": pd.concat(courses)}
    if attributions.attention:
        tables["concordance"] = _concordance(attributions)
    if not candidates:
        reason = "the groups cannot be compared" if attributions.attention else "the model has no attention"
        return Timeline(tables=tables, facts=(NoEventsFacts(reason=reason),), in_events=pd.DataFrame())
    numbered = _numbered(pd.concat(candidates, ignore_index=True), sample)
    in_events = {}
    for event in numbered[numbered["significant"]].itertuples():
        in_events[f"event_{event.event}"] = sizes[event.run].iloc[:, event.start : event.stop].mean(axis=1)
    tables |= _event_tables(numbered, sample, attributions, screen)
    return Timeline(tables=tables, in_events=pd.DataFrame(in_events))
