"""Figures of individuals: their fingerprints, and how these relate to behaviour."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bids_dpn.report.figures.style import GREY, NEGATIVE, POSITIVE, panels

STABLE_RATIO = 2.0  # a PLSC weight over its bootstrap standard error
MOST_SCORES = 12
SCORES_IN_A_ROW = 3


def fingerprints(table: pd.DataFrame, group_of: pd.Series, groups: list[str], unit: str) -> Figure:
    """Show every participant's fingerprint, by group. `table` has their ids, and then a column for each region."""
    row_groups = table.iloc[:, 0].map(group_of).to_numpy()
    values = table.iloc[:, 1:].to_numpy("f8")
    limit = np.nanpercentile(np.abs(values), 99) or 1.0
    figure, all_axes = panels(len(groups), 3.2)
    for axes, group in zip(all_axes, groups, strict=True):
        rows = values[row_groups == group]
        image = axes.imshow(
            rows,
            cmap="RdBu_r",
            vmin=-limit,
            vmax=limit,
            aspect="auto",
            interpolation="nearest",
            extent=(0.5, rows.shape[1] + 0.5, len(rows) + 0.5, 0.5),
        )
        axes.set(title=group, xlabel="Region, in atlas order", ylabel="Participant")
        axes.locator_params(integer=True)
    figure.colorbar(image, ax=all_axes, label=f"Median attribution ({unit} per run)")
    return figure


def _scatter(axes: Axes, points: pd.DataFrame, r: float) -> None:
    """Plot behaviour against brain, both centred, with the regression line that their correlation `r` gives."""
    axes.scatter(points["brain"], points["behavior"], s=10, color=NEGATIVE, alpha=0.6, linewidths=0)
    ends = points["brain"].agg(["min", "max"])
    slope = r * points["behavior"].std() / (points["brain"].std() or 1)
    axes.plot(ends, slope * ends, color=POSITIVE)


def partial_correlations(points: pd.DataFrame, tests: pd.DataFrame) -> Figure:
    """Show the top regions' attribution against each score, both less their covariates."""
    tests = tests.nsmallest(MOST_SCORES, "p").sort_index()
    rows = math.ceil(len(tests) / SCORES_IN_A_ROW)
    figure, all_axes = panels(SCORES_IN_A_ROW, 2.9 * rows, rows)
    for axes, test in zip(all_axes, tests.itertuples(), strict=False):
        _scatter(axes, points[points["score"] == test.score], test.r)
        axes.set(
            title=f"r = {test.r:.2f}, n = {test.n}\ncorrected p = {test.p_fdr:.2g}",
            xlabel="Attribution (SD)",
            ylabel=f"{test.score[:28]} (SD)",
        )
    for axes in all_axes[len(tests) :]:
        axes.set_axis_off()
    return figure


def plsc(component: pd.Series, weights: pd.DataFrame, scores: pd.DataFrame) -> Figure:
    """Show a latent variable: its scores, and each side's weights, coloured where they are stable."""
    bars = max(8, weights["side"].value_counts().max())
    figure, (left, *others) = panels(3, max(3.0, 0.9 + 0.16 * bars), width_ratios=[1.3, 1, 1])
    _scatter(left, scores, component["r"])
    left.set(
        title=f"p = {component['p']:.2g}, held-out r = {component['r_held_out']:.2f}",
        xlabel="Brain score",
        ylabel="Behaviour score",
        box_aspect=1,
    )
    for axes, side, title in zip(others, ("brain", "behavior"), ("Brain", "Behaviour"), strict=True):
        of_side = weights[weights["side"] == side]
        stable = of_side["bootstrap_ratio"].abs() > STABLE_RATIO
        axes.barh(range(len(of_side)), of_side["weight"], color=np.where(stable, POSITIVE, GREY))
        axes.set_yticks(range(len(of_side)), of_side["name"].str[-30:], size=7)
        axes.set(title=title, xlabel="Weight", ylim=(bars - 0.4, -0.6))
    return figure
