"""The steps that say when the groups differ. They need runs that are time-locked."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_dpn.attribution import events
from bids_dpn.attribution.regions import Collected, group_cells
from bids_dpn.cohort.timing import overlapping
from bids_dpn.series.events import task_events
from bids_dpn.types import Array
from bids_dpn.workflows.study import Study

EVENT_COLUMNS = "event run onset duration higher_in mass p_corrected significant stimulus drivers networks".split()


@dataclass(frozen=True)
class _Film:
    """The time-locked runs that share a label."""

    label: str
    runs: pd.DataFrame
    times: Array

    def by_person(self, traces: Mapping[int, Array] | list[Array]) -> pd.DataFrame:
        """Return (people, volumes), with NaN past the end of a short run."""
        rows = np.full((len(self.runs), len(self.times)), np.nan)
        for row, run in zip(rows, self.runs.index, strict=True):
            row[: len(traces[run])] = traces[run][: len(row)]
        return pd.DataFrame(rows).groupby(self.runs["participant_id"].to_numpy()).mean()


def _motion(study: Study, film: _Film) -> pd.DataFrame:
    traces = {}
    for run in film.runs.itertuples():
        fd = study.loaded.displacement.get(run.source)
        traces[run.Index] = (
            film.times[:0]
            if fd is None
            else np.interp(film.times, np.arange(len(fd)) * run.repetition_time, np.nan_to_num(fd), right=np.nan)
        )
    return film.by_person(traces)


def _course(study: Study, found: Collected, film: _Film, tests: int) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return one film's time course and, if they can be tested, its candidate events."""
    traces = {"attribution": film.by_person(found.traces["fused"]), "fd": _motion(study, film)}
    if "attention_weights" in found.traces:
        traces["attention"] = film.by_person(found.traces["attention_weights"])
    labels = study.people["label"][traces["fd"].index]
    table = pd.DataFrame(
        {
            "run": film.label or None,
            "volume": np.round(film.times / study.sample.cohort.tr).astype(int),
            "time": film.times,
        }
    )
    sides = {"positive": labels == 1, "negative": labels == 0} | (
        {"unlabelled": labels.isna()} if labels.isna().any() else {}
    )
    for name, values in traces.items():
        table = table.assign(**{f"{name}_{side}": values[members].mean() for side, members in sides.items()})
    if "attention" not in traces or not (design := study.design(film.runs)):
        return table.assign(t=np.nan, p=np.nan), None
    attention = traces["attention"][labels.notna()].to_numpy()
    if study.config.event_correction == "none":
        t, p, candidates = events.by_paper(attention, design.labels)
    else:
        t, p, candidates = events.by_cluster_mass(
            attention, design, events.motion_around(traces["fd"][labels.notna()], study.sample.cohort.tr), tests
        )
    return table.assign(t=t, p=p), candidates.assign(run=film.label)


def _describe(study: Study, found: Collected, candidates: pd.DataFrame, stimuli: pd.DataFrame) -> pd.DataFrame:
    """Write the events with their drivers, and the presence matrix."""
    regions, tr = study.loaded.regions, study.sample.cohort.tr
    levels = study.question.positive, study.question.negative
    candidates = candidates.sort_values("significant", ascending=False, kind="stable")
    table = candidates.assign(
        event=np.arange(1, len(candidates) + 1),
        onset=study.start + candidates["start"] * tr,
        duration=(candidates["stop"] - candidates["start"]) * tr,
        higher_in=np.where(candidates["sign"] > 0, *levels),
    )
    cells = {level: group_cells(found.cells, "attention", level) for level in levels}
    driving = {
        level: {
            row.event: events.drivers(cells[level][row.run], row.start, row.stop)
            for row in table[table["significant"]].itertuples()
        }
        for level in levels
    }

    def words(values: pd.Series) -> str | None:
        return "; ".join(values.dropna().unique()) or None

    named = {
        number: regions.reindex(columns=["name", "network"]).iloc[rows] for number, rows in driving[levels[0]].items()
    }
    table = table.assign(
        stimulus=[
            words(overlapping(stimuli[stimuli["run"] == row.run], row.onset, row.duration)["trial_type"])
            for row in table.itertuples()
        ],
        drivers=table["event"].map({number: words(rows["name"]) for number, rows in named.items()}),
        networks=table["event"].map({number: words(rows["network"]) for number, rows in named.items()}),
    )
    study.results.write("events", table[EVENT_COLUMNS].replace({"run": {"": None}}))
    marks = pd.concat({level: events.presence(driving[level], regions) for level in levels}, names=["group", None])
    study.results.write("presence", marks.reset_index("group"))
    return table[table["significant"]]


def _concordance(found: Collected, runs: pd.DataFrame) -> pd.DataFrame:
    r = [
        pd.Series(found.traces["attention_weights"][run]).corr(pd.Series(found.traces["attention"][run]))
        for run in runs.index
    ]
    return runs.assign(r=r).groupby(["participant_id", "group"], as_index=False)["r"].mean()


def say_when(study: Study, found: Collected, runs: pd.DataFrame) -> pd.DataFrame:
    """Write the time course, events, presence and concordance.

    Return each person's attribution in each significant event.
    """
    runs, tr = runs[runs["time_locked"]], study.sample.cohort.tr
    films = {
        label: _Film(label, part, study.start + np.arange(part["usual"].iloc[0]) * tr)
        for label, part in runs.groupby("run")
    }
    names = {name.source: name for name in study.source.names}
    stimuli = pd.concat(
        [
            task_events(names[film.runs["source"].iloc[0]], study.roots).assign(run=label)
            for label, film in films.items()
        ]
    )
    courses, candidates = zip(*(_course(study, found, film, len(films)) for film in films.values()), strict=True)
    study.results.write("timecourse", pd.concat(courses))
    if len(stimuli):
        study.results.write("stimuli", stimuli.replace({"run": {"": None}}))
    if "attention_weights" in found.traces:
        study.results.write("concordance", _concordance(found, runs))
    if not (tested := [part for part in candidates if part is not None]):
        study.summary["NoEvents"] = (
            "the groups cannot be compared" if "attention_weights" in found.traces else "the model has no attention"
        )
        return pd.DataFrame()
    significant = _describe(study, found, pd.concat(tested, ignore_index=True), stimuli)
    sizes = {label: film.by_person(found.traces["fused"]) for label, film in films.items()}
    return pd.DataFrame(
        {
            f"event_{row.event}": sizes[row.run].iloc[:, row.start : row.stop].mean(axis=1)
            for row in significant.itertuples()
        }
    )
