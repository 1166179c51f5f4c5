"""Figures of the cohort, and of how well the models predict."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from bids_dpn.cohort.target import Target
from bids_dpn.report.figures.style import GREY, NEGATIVE, POSITIVE, level_colours, panels

TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
    "r": "r",
    "r2": "R²",
    "mae": "Mean absolute error",
}
BOXES_WIDTH = 0.72  # of a site's place, for all groups together
PEOPLE_IN_A_BIN = 15  # of the calibration curve
FEWEST_BINS, MOST_BINS = 2, 10


def _boxes(axes: Axes, values: list[pd.Series], positions: Any, colour: str, width: float = 0.5) -> Any:
    line = {"color": colour}
    outliers = {"markersize": 2, "markeredgecolor": colour}
    return axes.boxplot(
        values,
        positions=positions,
        widths=width,
        manage_ticks=False,
        boxprops=line,
        whiskerprops=line,
        capprops=line,
        medianprops=line | {"linewidth": 2},
        flierprops=outliers,
    )


def motion(people: pd.DataFrame, groups: list[str]) -> Figure:
    """Show mean framewise displacement by group, overall and at each site."""
    sites = []
    if people["site"].nunique() > 1:
        sites = sorted(people["site"].dropna().unique())
    figure, (axes,) = panels(1, 3.2)
    for position, (group, colour) in enumerate(level_colours(groups).items()):
        offset = BOXES_WIDTH * ((position + 0.5) / len(groups) - 0.5)
        members = people[people["group"] == group].dropna(subset="mean_fd")
        by_site = [members["mean_fd"][members["site"] == site] for site in sites]
        values = [members["mean_fd"], *by_site]
        boxes = _boxes(axes, values, np.arange(len(values)) + offset, colour, 0.56 / len(groups))
        boxes["medians"][0].set_label(group)
    slant = {"rotation": 45, "ha": "right"} if len(sites) > 6 else {}
    axes.set_xticks(range(len(sites) + 1), ["Everyone", *sites], **slant)
    axes.set(ylabel="Mean framewise displacement (mm)", xlim=(-0.6, len(sites) + 0.6), ylim=(0, None))
    figure.legend(loc="outside upper right", ncols=5)
    return figure


def _mean_roc(axes: Axes, predictions: pd.DataFrame, **line: Any) -> None:
    """Plot the mean of one model's ROC curves, over the folds that hold both groups."""
    grid = np.linspace(0, 1, 201)
    curves = []
    for _, fold in predictions.groupby(["repeat", "fold"]):
        if fold["label"].nunique() == 2:
            false_positives, true_positives, _ = roc_curve(fold["label"], fold["probability"])
            curves.append(np.interp(grid, false_positives, true_positives))
    if curves:
        axes.plot([0, *grid], [0, *np.mean(curves, axis=0)], **line)


def _calibration(axes: Axes, predictions: pd.DataFrame, colour: str = NEGATIVE) -> None:
    """Plot the share of positives against the mean probability, in bins of equal size."""
    people = predictions["participant_id"].nunique()
    bins = int(np.clip(people // PEOPLE_IN_A_BIN, FEWEST_BINS, MOST_BINS))
    observed, predicted = calibration_curve(
        predictions["label"], predictions["probability"], n_bins=bins, strategy="quantile"
    )
    axes.plot(predicted, observed, "o-", color=colour, clip_on=False)


def _label_roc(left: Axes, right: Axes, model: str, share: str) -> None:
    left.set(xlabel="False positive rate", ylabel="True positive rate")
    right.set(title=f"Calibration of {model}", xlabel="Predicted probability", ylabel=share)
    for axes in (left, right):
        axes.plot([0, 1], [0, 1], ":", color=GREY)
        axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), aspect="equal")
    curves, _ = left.get_legend_handles_labels()
    if curves:
        left.legend(loc="lower right")


def roc(predictions: pd.DataFrame, models: list[str]) -> Figure:
    """Show each model's ROC curve, and the first model's calibration."""
    main = models[0]
    figure, (left, right) = panels(2, 3.9)
    for model in models:
        _mean_roc(
            left, predictions[predictions["model"] == model], label=model, linewidth=2.2 if model == main else 1.2
        )
    _calibration(right, predictions[predictions["model"] == main])
    left.set(title="ROC")
    _label_roc(left, right, main, "Share that is positive")
    return figure


def roc_by_group(predictions: pd.DataFrame, model: str, levels: list[str]) -> Figure:
    """Show one model's ROC curve and calibration for each of several groups. `predictions` has each one's `group`."""
    figure, (left, right) = panels(2, 3.9)
    for level, colour in level_colours(levels).items():
        of_level = predictions.assign(
            label=predictions["group"] == level, probability=predictions[f"probability_{level}"]
        )
        _mean_roc(left, of_level, label=level, color=colour)
        _calibration(right, of_level, colour)
    left.set(title="ROC of each group against the others")
    _label_roc(left, right, model, "Share that is in the group")
    return figure


def confusion(table: pd.DataFrame, levels: list[str]) -> Figure:
    """Show what the members of each group were called."""
    figure, (axes,) = panels(1, 2.0 + 0.4 * len(levels))
    shares = table.pivot(index="group", columns="called", values="share").loc[levels, levels]
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for cell in table.itertuples():
        colour = "white" if cell.share > 0.6 else "black"
        axes.text(levels.index(cell.called), levels.index(cell.group), cell.n, ha="center", va="center", color=colour)
    names = [level[:22] for level in levels]
    axes.set_xticks(range(len(levels)), names, rotation=30, ha="right")
    axes.set_yticks(range(len(levels)), names)
    axes.set(xlabel="Called", ylabel="True group")
    figure.colorbar(image, axes.inset_axes((1.05, 0, 0.05, 1)), label="Share of the true group")
    return figure


def predicted_values(predictions: pd.DataFrame, models: list[str], name: str) -> Figure:
    """Show each person's held-out prediction against their value, for each model. Repeats are averaged."""
    figure, all_axes = panels(len(models), 3.3, sharex=True, sharey=True)
    for axes, model in zip(all_axes, models, strict=True):
        points = predictions[predictions["model"] == model].groupby("participant_id")[["value", "prediction"]].mean()
        colour = POSITIVE if model == models[0] else NEGATIVE
        axes.scatter(points["value"], points["prediction"], s=10, color=colour, alpha=0.5, linewidths=0)
        centre = points["value"].mean()
        axes.axline((centre, centre), slope=1, linestyle=":", color=GREY)
        axes.set(title=model, xlabel=name[:30])
    all_axes[0].set(ylabel=f"Predicted {name[:30]}")
    return figure


def intervals(table: pd.DataFrame, key: str, target: Target, highlighted: str = "") -> Figure:
    """Show three metrics with their 95% intervals, a row for each value of `key`."""
    names = list(table[key].unique())
    figure, all_axes = panels(3, 0.9 + 0.27 * len(names), sharey=True)
    by_chance = {target.scoring.lead: target.scoring.chance, "balanced_accuracy": 1 / len(target.levels), "r2": 0}
    for axes, metric in zip(all_axes, target.scoring.compared, strict=True):
        rows = table[table["metric"] == metric].set_index(key).reindex(names)
        colours = [POSITIVE if name == highlighted else NEGATIVE for name in names]
        axes.hlines(range(len(names)), rows["ci_low"], rows["ci_high"], colors=colours)
        axes.scatter(rows["value"], range(len(names)), c=colours, s=22, zorder=3)
        if metric in by_chance:
            axes.axvline(by_chance[metric], linestyle=":", color=GREY)
        axes.set(xlabel=TITLES[metric], ylim=(len(names) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), names)
    return figure


def stability(folds: pd.DataFrame, metrics: tuple[str, ...]) -> Figure:
    """Show each model's spread over repeats of the cross-validation."""
    means = folds.groupby(["model", "repeat"], sort=False)[list(metrics)].mean()
    models = list(folds["model"].unique())
    figure, all_axes = panels(3, 3.2)
    for axes, metric in zip(all_axes, metrics, strict=True):
        _boxes(axes, [means.loc[model, metric].dropna() for model in models], range(len(models)), NEGATIVE)
        axes.set_xticks(range(len(models)), models, rotation=45, ha="right")
        axes.set(ylabel=f"{TITLES[metric]}, mean over folds")
    return figure


def permutations(table: pd.DataFrame, metric: str) -> Figure:
    """Show the observed score against those of permuted labels. It is the table's first row."""
    figure, (axes,) = panels(1, 2.5)
    axes.hist(table[metric][1:].dropna(), 20, color=GREY, label="Permuted labels")
    axes.axvline(table[metric][0], color=POSITIVE, linewidth=2, label="True labels")
    axes.set(xlabel=f"Held-out {TITLES[metric]}", ylabel="Permutations")
    axes.yaxis.get_major_locator().set_params(integer=True)
    figure.legend(loc="outside upper right", ncols=2)
    return figure


def search(trials: pd.DataFrame, metric: str) -> Figure:
    """Show each trial's inner score against the settings that were drawn."""
    settings = [name for name in ("learning_rate", "weight_decay", "dropout", "batch_size") if name in trials]
    if not settings:
        settings = ["trial"]
    chosen = trials["chosen"]
    figure, all_axes = panels(len(settings), 2.7, sharey=True)
    for axes, setting in zip(all_axes, settings, strict=True):
        values = trials[setting]
        label = setting.replace("_", " ").capitalize()
        if setting in ("learning_rate", "weight_decay"):
            values = np.log10(values)
            label += " (log10)"
        axes.scatter(values[~chosen], trials[metric][~chosen], s=14, color=GREY, label="Tried")
        axes.scatter(values[chosen], trials[metric][chosen], s=14, color=POSITIVE, label="Chosen")
        axes.set(xlabel=label)
    all_axes[0].set(ylabel=f"{TITLES[metric]} on inner folds")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure
