"""What the page's interactive timeline draws: each group's mean response, the moments, the film and the brain."""

import base64
from typing import Any

import numpy as np
import pandas as pd
from isal import igzip

from bids_dpn.atlas.views import View
from bids_dpn.report import film
from bids_dpn.report.figures.style import level_colours
from bids_dpn.report.figures.time import BAND_ERRORS
from bids_dpn.report.html import embedded
from bids_dpn.report.names import region_labels
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables, of_run, rows_where
from bids_dpn.types import Array

UNIT = 0.01  # of the packed values
UNKNOWN = -32768
THINNING = 2  # of the brain pictures' pixels
PREFIX = "signal_"


def _packed(values: Array) -> str:
    """Return whole numbers, with NaN for unknown, as gzipped 16-bit integers in base64."""
    integers = np.nan_to_num(np.round(values).clip(-32767, 32767), nan=UNKNOWN).astype("<i2")
    return base64.b64encode(igzip.compress(integers.tobytes(), 3, mtime=0)).decode()


def _view(view: View, indices: pd.Index) -> dict[str, Any]:
    """Give each pixel its region's position, or -1, and its brightness."""
    thinned = np.s_[::THINNING, ::THINNING]
    labels = view.labels[thinned]
    brightness = np.where(view.labels > 0, view.shade if view.is_surface else 1, 0.8 * view.shade)[thinned]
    return {
        "title": view.title,
        "isSurface": view.is_surface,
        "width": labels.shape[1],
        "regions": _packed(indices.get_indexer(labels.ravel())),
        "brightness": _packed(brightness / UNIT),
    }


def _moments(moments: pd.DataFrame, responses: pd.DataFrame, indices: pd.Index) -> list[dict[str, Any]]:
    described = []
    for moment in moments.rename(columns={"index": "region"}).itertuples():
        named = rows_where(responses, moment=moment.moment, significant=True)
        described.append(
            {
                "number": moment.moment,
                "start": moment.onset,
                "stop": moment.onset + moment.duration,
                "significant": moment.significant,
                "lead": indices.get_loc(moment.region),
                "regions": indices.get_indexer(named["index"]).tolist(),
                "pair": [moment.positive, moment.negative] if "contrast" in moments else None,
            }
        )
    return described


def _film(run: str, summary: Summary, tables: Tables, indices: pd.Index) -> dict[str, Any]:
    means, colours = of_run(tables["means"], run), level_colours(summary.study.levels)
    groups = []
    for level in summary.study.levels:
        rows = rows_where(means, group=level)
        if len(rows):
            by_region = {name: part.filter(like=PREFIX).to_numpy().T / UNIT for name, part in rows.groupby("statistic")}
            packed = {"mean": _packed(by_region["mean"]), "margin": _packed(BAND_ERRORS * by_region["se"])}
            groups.append({"name": level, "colour": colours[level], **packed})
    events = []
    if len(stimuli := of_run(tables["stimuli"], run)):
        in_scan_time = film.events_in_scan_time(summary, stimuli.fillna({"trial_type": "event"}))
        events = in_scan_time[["trial_type", "start", "stop"]].to_dict("records")
    return {
        "run": run,
        "start": float(means["time"].min()),
        "volumes": means["volume"].nunique(),
        "groups": groups,
        "moments": _moments(of_run(tables["moments"], run), tables["responses"], indices),
        "events": events,
    }


def timeline_data(summary: Summary, tables: Tables, scenes: list[film.Scene], views: list[View]) -> dict[str, Any]:
    """Return the content that timeline.js reads, or nothing if the runs are not time-locked.

    Regions are counted from 0, in atlas order, and arrays are (regions, volumes). The film that has the strongest
    moment comes first.
    """
    means = tables["means"]
    if means.empty:
        return {}
    indices = pd.Index(means.filter(like=PREFIX).columns.str.removeprefix(PREFIX).astype(int))
    names = tables["synchrony"].groupby("index")["name"].first().reindex(indices)
    labels = region_labels(tables["anatomy"])
    runs = dict.fromkeys([*tables["moments"]["run"].fillna(""), *means["run"].fillna("")])
    shown = []
    for scene in scenes:
        frame = embedded(scene["frame"]) if scene["frame"] else None
        shown.append({key: scene[key] for key in ("scene", "start", "stop", "emotion", "caption")} | {"frame": frame})
    return {
        "unit": UNIT,
        "unknown": UNKNOWN,
        "tr": summary.study.repetition_time,
        "lag": summary.study.lag,
        "delay": summary.options["stimulus_onset"] + summary.study.lag,
        "regions": [labels.get(name, name) for name in names],
        "films": [_film(run, summary, tables, indices) for run in runs],
        "scenes": shown,
        "views": [_view(view, indices) for view in views],
    }
