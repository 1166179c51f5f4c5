"""Placing the film's scenes on the report's timeline and on its moments and events."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.report.figures.time import MARGINS, extent
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import FilmTables

Scene = dict[str, Any]

MOST_ON_A_CARD = 4


def _keyframe(folder: Path, scene: int) -> Path | None:
    path = folder / "frames" / f"scene-{scene}.jpg"
    return path if path.exists() else None


def scenes_on_timeline(folder: Path, summary: Summary, scenes: pd.DataFrame, films: list[FilmTables]) -> list[Scene]:
    """Return the rows of the `annotation` table, each with three more keys.

    `frame` is the keyframe's path, or None. `left` and `width` are percentages of the timeline figure's width.
    """
    if scenes.empty or not films:
        return []
    timecourse = films[0].course
    starts = scenes["onset"] + summary.options["stimulus_onset"] + summary.study.lag  # in scan time
    ends = starts + scenes["duration"]
    axis_ends = 100 * np.array(MARGINS)
    left = np.interp(starts, extent(timecourse), axis_ends)
    right = np.interp(ends, extent(timecourse), axis_ends)
    frames = [_keyframe(folder, scene) for scene in scenes["scene"]]
    return scenes.assign(left=left, width=right - left, frame=frames).to_dict("records")


def scenes_by_stretch(stretches: pd.DataFrame, number: str, scenes: list[Scene]) -> dict[int, list[Scene]]:
    """Return the longest few scenes of each moment or event, in the film's order, by its column `number`."""
    if not scenes:
        return {}
    cards = {}
    for stretch in stretches.to_dict("records"):
        on_screen = []
        if pd.notna(stretch["scenes"]):
            on_screen = [scenes[int(scene) - 1] for scene in stretch["scenes"].split("; ")]
        longest = sorted(on_screen, key=lambda scene: scene["duration"], reverse=True)[:MOST_ON_A_CARD]
        cards[stretch[number]] = sorted(longest, key=lambda scene: scene["onset"])
    return cards
