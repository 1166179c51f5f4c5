"""Figures of when the groups differ."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bids_dpn.report.figures.style import GREY, WIDTH, group_colours, panels
from bids_dpn.report.tables import FilmTables


class Trace(NamedTuple):
    """A panel of the timeline."""

    label: str
    inches: float


SIDES = ("positive", "negative", "unlabelled")  # how the columns of a trace end, if each group has its own
TRACES = {
    "attention": Trace("Attention\n(1 = uniform)", 1.2),
    "t": Trace("Attention,\ngroup t", 0.8),
    "attribution": Trace("Attribution\n({unit} per run)", 1.1),
    "valence": Trace("", 0.25),
    "rating": Trace("Rating\n(z, ± SD)", 0.8),
    "fd": Trace("Motion\n(FD, mm)", 0.7),
}
MARGINS = 0.13, 0.985
MODEL_TRACES = ("attention", "t", "attribution")
MOMENT_SHADE, EVENT_SHADE = "#f0e442", "#b9c4ce"
RESPONSE_INCHES = 1.2
BAND_ERRORS = 2
MOST_REGIONS = 3
MOST_TRIAL_TYPES = 24
MOST_ROWS = 40


def _repetition_time(timecourse: pd.DataFrame) -> float:
    return timecourse["time"].diff().median()


def extent(timecourse: pd.DataFrame) -> tuple[float, float]:
    """Return the scan times at the timeline's two ends. A volume's values hold until the next volume."""
    return timecourse["time"].min(), timecourse["time"].max() + _repetition_time(timecourse)


def _valence(axes: Axes, timecourse: pd.DataFrame) -> None:
    limit = timecourse["valence"].abs().max()
    axes.imshow(
        timecourse[["valence"]].T,
        cmap="PuOr_r",
        vmin=-limit,
        vmax=limit,
        aspect="auto",
        interpolation="nearest",
        extent=(*extent(timecourse), 0, 1),
    )
    axes.set_yticks([])
    title = f"Valence of the scene, from -{limit:.2f} (purple) to {limit:.2f} (orange)"
    axes.set_title(title, size=7, loc="left", pad=1)


def _trace(axes: Axes, name: str, timecourse: pd.DataFrame, levels: list[str], unit: str) -> None:
    """Draw one of `TRACES`, with each value at the middle of its volume."""
    times = timecourse["time"] + _repetition_time(timecourse) / 2
    if name == "t":
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.plot(times, timecourse["t"], color="black", linewidth=1)
    elif name == "rating":
        mean = timecourse["rating"]
        sd = timecourse["rating_sd"].fillna(0)
        axes.fill_between(times, mean - sd, mean + sd, color=GREY, alpha=0.3, linewidth=0)
        axes.plot(times, mean, color="black", linewidth=1)
    elif name == "valence":
        _valence(axes, timecourse)
    else:
        colours = group_colours([*levels, "unlabelled"])
        for side, (group, colour) in zip(SIDES, colours.items(), strict=False):
            column = f"{name}_{side}"
            if column in timecourse and timecourse[column].notna().any():
                axes.plot(times, timecourse[column], color=colour, linewidth=1.1, label=group)
    axes.set(ylabel=TRACES[name].label.format(unit=unit))


def _commonest_trial_types(stimuli: pd.DataFrame) -> list[str]:
    if stimuli.empty:
        return []
    return sorted(stimuli["trial_type"].value_counts().index[:MOST_TRIAL_TYPES])


def _stimuli(axes: Axes, stimuli: pd.DataFrame, trial_types: list[str], lag: float) -> None:
    """Draw a row of bars for each trial type, `lag` seconds late, where the brain's response falls."""
    for row, trial_type in enumerate(trial_types):
        trials = stimuli[stimuli["trial_type"] == trial_type]
        widths = trials["duration"].clip(lower=0.5)  # so that an instant shows
        bars = list(zip(trials["onset"] + lag, widths, strict=True))
        axes.broken_barh(bars, (row - 0.35, 0.7), color=GREY)
    axes.set_yticks(range(len(trial_types)), [name[:18] for name in trial_types], size=7)
    axes.set_ylim(len(trial_types) - 0.4, -0.6)


def _shade(all_axes: list[Axes], stretches: pd.DataFrame, label: str, prefix: str, colour: str) -> None:
    """Shade each stretch in these panels, and name it above the first. `label` is the column that numbers them."""
    if not all_axes:
        return
    top = all_axes[0]
    for stretch in stretches.to_dict("records"):
        start, stop = stretch["onset"], stretch["onset"] + stretch["duration"]
        name = f"{prefix}{stretch[label]}"
        top.text((start + stop) / 2, 0.98, name, ha="center", va="top", size=8, transform=top.get_xaxis_transform())
        for axes in all_axes:
            axes.axvspan(start, stop, color=colour, alpha=0.4, linewidth=0, zorder=-1)


def _leading_regions(signal: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the rows of a few regions: each moment's leading one first, and then their next ones."""
    if signal.empty:
        return []
    drawn = signal[["moment", "index"]].drop_duplicates()
    drawn = drawn.assign(place=drawn.groupby("moment").cumcount()).sort_values(["place", "moment"])
    chosen = drawn["index"].drop_duplicates().head(MOST_REGIONS)
    return [signal[signal["index"] == index].drop_duplicates("volume") for index in chosen]


def _response(axes: Axes, region: pd.DataFrame, levels: list[str]) -> None:
    """Draw each group's mean signal in one region, with a band of two standard errors."""
    times = region["time"] + _repetition_time(region) / 2
    for side, (level, colour) in zip(SIDES, group_colours(levels).items(), strict=False):
        mean, margin = region[f"mean_{side}"], BAND_ERRORS * region[f"se_{side}"]
        axes.fill_between(times, mean - margin, mean + margin, color=colour, alpha=0.2, linewidth=0)
        axes.plot(times, mean, color=colour, linewidth=1.1, label=level)
    axes.set(ylabel="Signal (SD)")
    axes.set_title(region["label"].iloc[0][:90], size=8, loc="left", pad=2)


def timeline(film: FilmTables, lag: float, unit: str) -> Figure:
    """Show one film: the groups' mean responses with their moments, or the model's traces; and what was on screen."""
    regions = _leading_regions(film.signal)
    traces = [name for name in TRACES if film.course.filter(regex=f"^{name}(_|$)").notna().any(axis=None)]
    trial_types = _commonest_trial_types(film.stimuli)
    heights = [RESPONSE_INCHES] * len(regions) + [TRACES[name].inches for name in traces]
    if trial_types:
        heights.append(0.25 + 0.13 * len(trial_types))
    height = 1.0 + sum(heights)
    figure = Figure((WIDTH, height))
    layout = {"left": MARGINS[0], "right": MARGINS[1], "bottom": 0.45 / height, "top": 1 - 0.5 / height, "hspace": 0.3}
    grid = figure.subplots(len(heights), squeeze=False, sharex=True, height_ratios=heights, gridspec_kw=layout)
    all_axes = list(grid[:, 0])
    for axes, region in zip(all_axes, regions, strict=False):
        _response(axes, region, film.levels)
    of_the_model = []
    for axes, name in zip(all_axes[len(regions) :], traces, strict=False):
        _trace(axes, name, film.course, film.levels, unit)
        if name in MODEL_TRACES:
            of_the_model.append(axes)
    if trial_types:
        _stimuli(all_axes[-1], film.stimuli, trial_types, lag)
    _shade([axes for axes in all_axes if axes not in of_the_model], film.moments, "moment", "", MOMENT_SHADE)
    _shade(of_the_model, film.events, "event", "E", EVENT_SHADE)
    all_axes[-1].set(xlabel="Scan time (s)", xlim=extent(film.course))
    figure.align_ylabels()
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="upper right", ncols=3)
    return figure


def presence(table: pd.DataFrame, levels: list[str]) -> Figure:
    """Show which regions drive which events, in each group."""
    by_group = {level: table[table["group"] == level].head(MOST_ROWS) for level in levels}
    most_rows = max(len(regions) for regions in by_group.values())
    figure = Figure((WIDTH, 0.9 + 0.17 * most_rows), layout="constrained")
    for axes, (level, colour) in zip(figure.subplots(1, 2), group_colours(levels).items(), strict=True):
        regions = by_group[level]
        marks = regions.filter(regex=r"^event_\d+$")
        rows, columns = np.nonzero(marks.to_numpy())
        axes.scatter(columns, rows, marker="s", s=45, color=colour)
        axes.set_xticks(range(marks.shape[1]), [name.removeprefix("event_") for name in marks], size=7)
        axes.set_yticks(range(len(regions)), regions["name"].str[-44:], size=7)
        axes.set(title=level, xlabel="Event", xlim=(-0.6, marks.shape[1] - 0.4), ylim=(len(regions) - 0.4, -0.6))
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
