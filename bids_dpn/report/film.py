"""Placing the film's scenes on the report's timeline and on its events."""

from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.cohort.timing import LAG
from bids_dpn.io.results import Results
from bids_dpn.report.figures.time import MARGINS, extent

MOST_ON_A_CARD = 4


def scenes_on_timeline(
    results: Results, scenes: pd.DataFrame, course: pd.DataFrame, onset: float
) -> list[dict[str, Any]]:
    """Return each scene with its keyframe, if kept, and its place as percentages of the figure's width."""
    if scenes.empty or course.empty:
        return []
    left, right = (
        np.interp(times + onset + LAG, extent(course), 100 * np.array(MARGINS))
        for times in (scenes["onset"], scenes["onset"] + scenes["duration"])
    )
    frames = [results.folder / "frames" / f"scene-{number}.jpg" for number in scenes["scene"]]
    return scenes.assign(left=left, width=right - left, frame=[path.exists() and path for path in frames]).to_dict(
        "records"
    )


def scenes_by_event(events: pd.DataFrame, scenes: list[dict[str, Any]]) -> dict[int, list[dict[str, Any]]]:
    """Return the longest few scenes of each event, in order."""
    cards = {}
    for event in events.itertuples() if scenes else []:
        own = [scenes[int(number) - 1] for number in event.scenes.split("; ")] if isinstance(event.scenes, str) else []
        cards[event.event] = sorted(
            sorted(own, key=lambda scene: -scene["duration"])[:MOST_ON_A_CARD], key=lambda scene: scene["onset"]
        )
    return cards
