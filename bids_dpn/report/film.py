"""Placing the film's scenes on the report's timeline and on its events."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.report.figures.time import MARGINS, extent
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables

Scene = dict[str, Any]

MOST_ON_A_CARD = 4


def _keyframe(folder: Path, scene: int) -> Path | None:
    path = folder / "frames" / f"scene-{scene}.jpg"
    return path if path.exists() else None


def scenes_on_timeline(folder: Path, summary: Summary, tables: Tables) -> list[Scene]:
    """Return the rows of the `annotation` table, each with three more keys.

    `frame` is the keyframe's path, or None. `left` and `width` are percentages of the timeline figure's width.
    """
    scenes, timecourse = tables["annotation"], tables["timecourse"]
    if scenes.empty or timecourse.empty:
        return []
    starts = scenes["onset"] + summary.options["stimulus_onset"] + summary.study.lag  # in scan time
    ends = starts + scenes["duration"]
    axis_ends = 100 * np.array(MARGINS)
    left = np.interp(starts, extent(timecourse), axis_ends)
    right = np.interp(ends, extent(timecourse), axis_ends)
    frames = [_keyframe(folder, scene) for scene in scenes["scene"]]
    return scenes.assign(left=left, width=right - left, frame=frames).to_dict("records")


def scenes_by_event(events: pd.DataFrame, scenes: list[Scene]) -> dict[int, list[Scene]]:
    """Return the scenes for each event's card, by the event's number: its longest few, in the film's order."""
    if not scenes:
        return {}
    cards = {}
    for event in events.itertuples():
        on_screen = []
        if pd.notna(event.scenes):
            on_screen = [scenes[int(number) - 1] for number in event.scenes.split("; ")]
        longest = sorted(on_screen, key=lambda scene: scene["duration"], reverse=True)[:MOST_ON_A_CARD]
        cards[event.event] = sorted(longest, key=lambda scene: scene["onset"])
    return cards
