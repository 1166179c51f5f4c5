"""What was on screen, in scan time, where the brain's response to it falls."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables, of_run

Scene = dict[str, Any]

MOST_ON_A_CARD = 4
MOST_IN_A_SENTENCE = 2
LONGEST_CAPTION = 80
BRIEFEST_SHARE = 0.25  # of the longest overlap, for a second scene or event to be named


def _scenes_in_scan_time(summary: Summary, scenes: pd.DataFrame) -> pd.DataFrame:
    start = scenes["onset"] + summary.options["stimulus_onset"] + summary.study.lag
    return scenes.assign(start=start, stop=start + scenes["duration"])


def events_in_scan_time(summary: Summary, stimuli: pd.DataFrame) -> pd.DataFrame:
    """Add to the task's events the `start` and `stop` of the response to each."""
    start = stimuli["onset"] + summary.study.lag
    return stimuli.assign(start=start, stop=start + stimuli["duration"].fillna(0))


def scenes_of(folder: Path, summary: Summary, scenes: pd.DataFrame) -> list[Scene]:
    """Return the rows of the `annotation` table, with `start` and `stop`, and the path of each `frame` or None."""
    if scenes.empty:
        return []
    frames = [folder / "frames" / f"scene-{scene}.jpg" for scene in scenes["scene"]]
    table = _scenes_in_scan_time(summary, scenes).assign(frame=[path if path.exists() else None for path in frames])
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _longest_during(stretch: Any, shown: pd.DataFrame, column: str) -> list[str]:
    """Return the values of a column that were shown for longest during a stretch of the scan."""
    overlap = np.minimum(shown["stop"], stretch.onset + stretch.duration) - np.maximum(shown["start"], stretch.onset)
    during = (overlap > 0) | ((overlap == 0) & (shown["start"] == shown["stop"]))  # an event may have no duration
    seconds = overlap[during].groupby(shown[column]).sum().sort_values(ascending=False, kind="stable")
    return list(seconds[seconds >= BRIEFEST_SHARE * seconds.max()].index[:MOST_IN_A_SENTENCE])


def on_screen(stretch: Any, summary: Summary, tables: Tables) -> list[str]:
    """Name what a stretch (run, onset, duration) responds to: its scenes' captions, or else the task's events."""
    names = []
    if len(tables["annotation"]):
        names = _longest_during(stretch, _scenes_in_scan_time(summary, tables["annotation"]), "caption")
    stimuli = of_run(tables["stimuli"], stretch.run if isinstance(stretch.run, str) else "")
    if not names and len(stimuli):
        names = _longest_during(stretch, events_in_scan_time(summary, stimuli), "trial_type")
    return [name.rstrip(".") if len(name) <= LONGEST_CAPTION else name[:LONGEST_CAPTION] + "\u2026" for name in names]


def scenes_by_stretch(stretches: pd.DataFrame, number: str, scenes: list[Scene]) -> dict[int, list[Scene]]:
    """Return the longest few scenes of each moment or event, in the film's order, by its column `number`."""
    if not scenes:
        return {}
    cards = {}
    for stretch in stretches.to_dict("records"):
        shown = []
        if pd.notna(stretch["scenes"]):
            shown = [scenes[int(scene) - 1] for scene in stretch["scenes"].split("; ")]
        longest = sorted(shown, key=lambda scene: scene["duration"], reverse=True)[:MOST_ON_A_CARD]
        cards[stretch[number]] = sorted(longest, key=lambda scene: scene["onset"])
    return cards
