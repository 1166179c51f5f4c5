"""Figures of when the groups differ."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bids_dpn.cohort.timing import LAG
from bids_dpn.report.figures.style import GREY, WIDTH, group_colours, panels

SIDES = ("positive", "negative", "unlabelled")
TRACES = {  # each one's label, and its height in inches
    "attention": ("Attention\n(1 = uniform)", 1.2),
    "t": ("Attention,\ngroup t", 0.8),
    "attribution": ("Attribution\n(logits per run)", 1.1),
    "valence": ("", 0.25),
    "rating": ("Rating\n(z, ± SD)", 0.8),
    "fd": ("Motion\n(FD, mm)", 0.7),
}
MARGINS = 0.13, 0.985  # fixed, so that the page can lay the film's scenes over the axes
SHADE = "#f0e442"
MOST_KINDS = 24
MOST_ROWS = 40


def _stimuli(axes: Any, stimuli: pd.DataFrame, kinds: list[str]) -> None:
    for row, kind in enumerate(kinds):
        part = stimuli[stimuli["trial_type"] == kind]
        axes.broken_barh(
            list(zip(part["onset"] + LAG, part["duration"].clip(lower=0.5), strict=True)), (row - 0.35, 0.7), color=GREY
        )
    axes.set_yticks(range(len(kinds)), [kind[:18] for kind in kinds], size=7)
    axes.set_ylim(len(kinds) - 0.4, -0.6)


def extent(course: pd.DataFrame) -> tuple[float, float]:
    """Return the scan times at the timeline's two ends. A volume's values hold until the next."""
    return course["time"].min(), course["time"].max() + course["time"].diff().median()


def _trace(axes: Any, name: str, course: pd.DataFrame, levels: list[str]) -> None:
    middles = course["time"] + course["time"].diff().median() / 2
    if name == "t":
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.plot(middles, course["t"], color="black", linewidth=1)
    elif name == "rating":
        spread = course["rating_sd"].fillna(0)
        axes.fill_between(
            middles, course["rating"] - spread, course["rating"] + spread, color=GREY, alpha=0.3, linewidth=0
        )
        axes.plot(middles, course["rating"], color="black", linewidth=1)
    elif name == "valence":
        limit = course["valence"].abs().max()
        axes.imshow(
            course[["valence"]].T,
            cmap="PuOr_r",
            vmin=-limit,
            vmax=limit,
            aspect="auto",
            interpolation="nearest",
            extent=(*extent(course), 0, 1),
        )
        axes.set_yticks([])
        axes.set_title(
            f"Valence of the scene, from -{limit:.2f} (purple) to {limit:.2f} (orange)", size=7, loc="left", pad=1
        )
    for side, (level, colour) in zip(SIDES, group_colours([*levels, "unlabelled"]).items(), strict=False):
        if f"{name}_{side}" in course and course[f"{name}_{side}"].notna().any():
            axes.plot(middles, course[f"{name}_{side}"], color=colour, linewidth=1.1, label=level)


def timeline(course: pd.DataFrame, events: pd.DataFrame, stimuli: pd.DataFrame, levels: list[str]) -> Figure:
    """Show one film's traces, the test and what was on screen, with the significant `events` shaded."""
    traces = [name for name in TRACES if course.filter(regex=f"^{name}(_|$)").notna().any(axis=None)]
    kinds = list(stimuli["trial_type"].value_counts().index[:MOST_KINDS].sort_values()) if len(stimuli) else []
    heights = [TRACES[name][1] for name in traces] + [0.25 + 0.13 * len(kinds)] * bool(kinds)
    figure = Figure((WIDTH, height := 1.0 + sum(heights)))
    layout = {"left": MARGINS[0], "right": MARGINS[1], "bottom": 0.45 / height, "top": 1 - 0.5 / height, "hspace": 0.22}
    all_axes = figure.subplots(len(heights), squeeze=False, sharex=True, height_ratios=heights, gridspec_kw=layout)[
        :, 0
    ]
    for axes, name in zip(all_axes, traces, strict=False):
        _trace(axes, name, course, levels)
        axes.set(ylabel=TRACES[name][0])
    if kinds:
        _stimuli(all_axes[-1], stimuli, kinds)
    for event in events.itertuples():
        all_axes[0].text(
            event.onset + event.duration / 2,
            1.02,
            event.event,
            ha="center",
            size=8,
            transform=all_axes[0].get_xaxis_transform(),
        )
        for axes in all_axes:
            axes.axvspan(event.onset, event.onset + event.duration, color=SHADE, alpha=0.4, linewidth=0, zorder=-1)
    all_axes[-1].set(xlabel="Scan time (s)", xlim=extent(course))
    figure.align_ylabels()
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="upper right", ncols=3)
    return figure


def presence(table: pd.DataFrame, levels: list[str]) -> Figure:
    """Show which regions drive which events, in each group."""
    parts = [table[table["group"] == level][:MOST_ROWS] for level in levels]
    figure = Figure((WIDTH, 0.9 + 0.17 * max(map(len, parts))), layout="constrained")
    for axes, part, (level, colour) in zip(figure.subplots(1, 2), parts, group_colours(levels).items(), strict=True):
        marks = part.filter(regex=r"^event_\d+$")
        rows, columns = np.nonzero(marks.to_numpy())
        axes.scatter(columns, rows, marker="s", s=45, color=colour)
        axes.set_xticks(range(marks.shape[1]), [name.removeprefix("event_") for name in marks], size=7)
        axes.set_yticks(range(len(part)), part["name"], size=7)
        axes.set(title=level, xlabel="Event", xlim=(-0.6, marks.shape[1] - 0.4), ylim=(len(part) - 0.4, -0.6))
    return figure


def concordance(table: pd.DataFrame, groups: list[str]) -> Figure:
    """Show how closely each participant's attention follows their attribution."""
    figure, (axes,) = panels(1, 2.3)
    for group, colour in group_colours(groups).items():
        values = table["r"][table["group"] == group].dropna()
        axes.hist(
            values,
            np.linspace(-1, 1, 41),
            histtype="step",
            color=colour,
            linewidth=1.5,
            label=f"{group} (median {values.median():.2f})",
        )
    axes.set(xlabel="Correlation over time of attention with attribution", ylabel="Participants")
    figure.legend(loc="outside upper right", ncols=3)
    return figure
