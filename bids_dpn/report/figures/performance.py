"""Figures of the cohort, and of how well the models predict."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from bids_dpn.report.figures.style import GREY, NEGATIVE, POSITIVE, group_colours, panels

TITLES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "auc": "AUC"}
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
    for offset, (group, colour) in zip((-0.18, 0.18), group_colours(groups).items(), strict=False):
        members = people[people["group"] == group].dropna(subset="mean_fd")
        by_site = [members["mean_fd"][members["site"] == site] for site in sites]
        values = [members["mean_fd"], *by_site]
        boxes = _boxes(axes, values, np.arange(len(values)) + offset, colour, 0.28)
        boxes["medians"][0].set_label(group)
    slant = {"rotation": 45, "ha": "right"} if len(sites) > 6 else {}
    axes.set_xticks(range(len(sites) + 1), ["Everyone", *sites], **slant)
    axes.set(ylabel="Mean framewise displacement (mm)", xlim=(-0.6, len(sites) + 0.6), ylim=(0, None))
    figure.legend(loc="outside upper right", ncols=2)
    return figure


def _mean_roc(axes: Axes, predictions: pd.DataFrame, model: str, linewidth: float) -> None:
    """Plot the mean of a model's ROC curves, over the folds that hold both groups."""
    grid = np.linspace(0, 1, 201)
    curves = []
    for _, fold in predictions[predictions["model"] == model].groupby(["repeat", "fold"]):
        if fold["label"].nunique() == 2:
            false_positives, true_positives, _ = roc_curve(fold["label"], fold["probability"])
            curves.append(np.interp(grid, false_positives, true_positives))
    if curves:
        axes.plot([0, *grid], [0, *np.mean(curves, axis=0)], label=model, linewidth=linewidth)


def _calibration(axes: Axes, predictions: pd.DataFrame) -> None:
    """Plot the share of positives against the mean probability, in bins of equal size."""
    people = predictions["participant_id"].nunique()
    bins = int(np.clip(people // PEOPLE_IN_A_BIN, FEWEST_BINS, MOST_BINS))
    observed, predicted = calibration_curve(
        predictions["label"], predictions["probability"], n_bins=bins, strategy="quantile"
    )
    axes.plot(predicted, observed, "o-", clip_on=False)


def roc(predictions: pd.DataFrame, models: list[str]) -> Figure:
    """Show each model's ROC curve, and the first model's calibration."""
    main, *baselines = models
    figure, (left, right) = panels(2, 3.9)
    _mean_roc(left, predictions, main, linewidth=2.2)
    for baseline in baselines:
        _mean_roc(left, predictions, baseline, linewidth=1.2)
    _calibration(right, predictions[predictions["model"] == main])
    left.set(title="ROC", xlabel="False positive rate", ylabel="True positive rate")
    right.set(title=f"Calibration of {main}", xlabel="Predicted probability", ylabel="Share that is positive")
    for axes in (left, right):
        axes.plot([0, 1], [0, 1], ":", color=GREY)
        axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), aspect="equal")
    curves, _ = left.get_legend_handles_labels()
    if curves:
        left.legend(loc="lower right")
    return figure


def intervals(table: pd.DataFrame, key: str, highlighted: str = "") -> Figure:
    """Show three metrics with their 95% intervals, a row for each value of `key`."""
    names = list(table[key].unique())
    figure, all_axes = panels(3, 0.9 + 0.27 * len(names), sharey=True)
    for axes, (metric, title) in zip(all_axes, TITLES.items(), strict=True):
        rows = table[table["metric"] == metric].set_index(key).reindex(names)
        colours = [POSITIVE if name == highlighted else NEGATIVE for name in names]
        axes.hlines(range(len(names)), rows["ci_low"], rows["ci_high"], colors=colours)
        axes.scatter(rows["value"], range(len(names)), c=colours, s=22, zorder=3)
        if metric != "accuracy":
            axes.axvline(0.5, linestyle=":", color=GREY)
        axes.set(xlabel=title, ylim=(len(names) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), names)
    return figure


def stability(folds: pd.DataFrame) -> Figure:
    """Show each model's spread over repeats of the cross-validation."""
    means = folds.groupby(["model", "repeat"], sort=False)[list(TITLES)].mean()
    models = list(folds["model"].unique())
    figure, all_axes = panels(3, 3.2)
    for axes, (metric, title) in zip(all_axes, TITLES.items(), strict=True):
        _boxes(axes, [means.loc[model, metric].dropna() for model in models], range(len(models)), NEGATIVE)
        axes.set_xticks(range(len(models)), models, rotation=45, ha="right")
        axes.set(ylabel=f"{title}, mean over folds")
    return figure


def permutations(table: pd.DataFrame) -> Figure:
    """Show the observed AUC against those of permuted labels. It is the table's first row."""
    figure, (axes,) = panels(1, 2.5)
    axes.hist(table["auc"][1:].dropna(), 20, color=GREY, label="Permuted labels")
    axes.axvline(table["auc"][0], color=POSITIVE, linewidth=2, label="True labels")
    axes.set(xlabel="Held-out AUC", ylabel="Permutations")
    axes.yaxis.get_major_locator().set_params(integer=True)
    figure.legend(loc="outside upper right", ncols=2)
    return figure


def search(trials: pd.DataFrame) -> Figure:
    """Show each trial's inner AUC against the settings that were drawn."""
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
        axes.scatter(values[~chosen], trials["auc"][~chosen], s=14, color=GREY, label="Tried")
        axes.scatter(values[chosen], trials["auc"][chosen], s=14, color=POSITIVE, label="Chosen")
        axes.set(xlabel=label)
    all_axes[0].set(ylabel="AUC on inner folds")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure
