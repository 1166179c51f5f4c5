"""When, where and in which direction the signal differs, with what was on screen. No model takes part."""

import logging
from dataclasses import replace

import pandas as pd

from bids_dpn.analyses.film import Screen
from bids_dpn.analyses.findings.run import Findings, find_in_signal
from bids_dpn.analyses.held_out import has_two_groups
from bids_dpn.atlas.networks import UNASSIGNED
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.timing import LAG, Film

log = logging.getLogger(__name__)

MOST_KINDS = 40  # of event, in one regression. A film's series have few more degrees of freedom than that.


def _as_conditions(
    table: pd.DataFrame, source: str, condition: pd.Series | str, amplitude: pd.Series | float
) -> pd.DataFrame:
    conditions = table[["onset", "duration"]].assign(source=source, condition=condition, amplitude=amplitude)
    return conditions.dropna()


def _commonest_kinds(stimuli: pd.DataFrame) -> pd.DataFrame:
    """Keep the kinds of event that occur most, or else last longest."""
    kinds = stimuli.groupby("trial_type")["duration"].agg(["size", "sum"])
    if len(kinds) > MOST_KINDS:
        log.warning("The events table has %d kinds of event. The %d commonest are tested.", len(kinds), MOST_KINDS)
    return stimuli[stimuli["trial_type"].isin(kinds.nlargest(MOST_KINDS, ["size", "sum"]).index)]


def conditions_of(film: Film, screen: Screen, tr: float) -> pd.DataFrame:
    """Return what the series are regressed on: events, emotions, valence and ratings, in scan time with no lag."""
    parts = []
    stimuli = screen.stimuli[screen.stimuli["run"] == film.label]
    if len(stimuli):
        stimuli = _commonest_kinds(stimuli)
        parts.append(_as_conditions(stimuli, "events", stimuli["trial_type"], 1.0))
    if len(screen.scenes):
        emotions = screen.scenes["emotion"].map("emotion: {}".format, na_action="ignore")
        parts.append(_as_conditions(screen.scenes, "emotions", emotions, 1.0))
        parts.append(_as_conditions(screen.scenes, "valence", "scene valence", screen.scenes["valence"]))
    by_volume = screen.tables.get("screen", pd.DataFrame())
    if "rating" in by_volume:  # each is the mean over a step that is centred on what the volume responds to
        samples = by_volume.assign(onset=by_volume["time"] - LAG - tr / 2, duration=tr)
        parts.append(_as_conditions(samples, "ratings", "mean rating", samples["rating"]))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def _group_motion(cohort: Cohort) -> pd.DataFrame:
    """Return, for each contrast, both sides' mean displacement at each volume of each film."""
    parts = []
    for pair in cohort.by_contrast():
        naming = (
            dict(zip(("positive", "negative"), pair.target.levels, strict=True)) if cohort.target.is_several else {}
        )
        for film in pair.films():
            by_person = film.by_person(pair.displacement)
            classes = pd.Series(pair.classes, pair.people.index)[by_person.index]
            means = {"fd_positive": by_person[classes == 1].mean(), "fd_negative": by_person[classes == 0].mean()}
            parts.append(pd.DataFrame({"run": film.label, "volume": film.volumes, **naming, **means}))
    return pd.concat(parts)


def _announce(tables: dict[str, pd.DataFrame]) -> None:
    counts = [f"{name} {table['significant'].sum()}" for name, table in tables.items() if "significant" in table]
    if counts:
        log.info("Significant differences in the signal: %s.", ", ".join(counts))


def find_signal_differences(sample: Sample, screen: Screen, seed: int) -> Findings:
    """Test the series of everyone who has a label. Saved models may score a cohort that has too few for that."""
    if not has_two_groups(sample.classes):
        return Findings(expression=pd.DataFrame(index=sample.cohort.people.index))
    cohort = sample.cohort.labelled()
    conditions = {film.label: conditions_of(film, screen, cohort.tr) for film in cohort.films()}
    conditions = {label: table for label, table in conditions.items() if len(table)}
    regions = sample.regions.replace({"network": {UNASSIGNED: None}})
    log.info("Testing the signal.")
    adjust_motion = "mean_fd" in cohort.confounds
    result = find_in_signal(cohort, regions, cohort.confounds, conditions, seed, adjust_motion=adjust_motion)

    tables = dict(result.tables)
    if "moments" in tables:
        tables["moments"] = tables["moments"].join(screen.during(tables["moments"]))
        tables["signal"] = tables["signal"].merge(_group_motion(cohort), how="left")
    _announce(tables)
    return replace(result, tables={name: table.replace({"run": {"": None}}) for name, table in tables.items()})
