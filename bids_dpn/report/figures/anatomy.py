"""Figures of where in the brain the attribution lies."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from bids_dpn.atlas.views import View
from bids_dpn.report.figures.style import WIDTH, group_colours, panels
from bids_dpn.types import Array

GAP = 16  # pixels between views
BARS_HEIGHT = 0.8  # of a row, for all groups' bars together


def _side_by_side(axes: Axes, pictures: list[Array], titles: list[str]) -> None:
    """Show pictures as one, which is several times faster to draw than axes for each."""
    height = max(picture.shape[0] for picture in pictures)
    slot_width = max(picture.shape[1] for picture in pictures) + GAP
    strip = np.full((height, slot_width * len(pictures), 3), 255, "u1")
    for slot, (picture, title) in enumerate(zip(pictures, titles, strict=True)):
        left = slot * slot_width
        rows, columns, _ = picture.shape
        strip[:rows, left : left + columns] = picture
        axes.text(left + columns / 2, -GAP / 2, title, size=8, ha="center", va="bottom")
    axes.imshow(strip, interpolation="none")
    axes.set_axis_off()


def brain(views: list[View], values: pd.Series, outlined: pd.Series, scale: ScalarMappable, label: str) -> Figure:
    """Paint each region's value on surfaces and slices. Both series are indexed by the regions' labels."""
    labels = values.index.to_numpy()
    outlined_labels = outlined.index[outlined].to_numpy()
    colours = np.ones((max(labels.max(), *(view.labels.max() for view in views)) + 1, 3))
    colours[labels] = scale.to_rgba(values.to_numpy())[:, :3]
    surfaces = [view for view in views if view.is_surface]
    slices = [view for view in views if not view.is_surface]
    rows = [surfaces, slices] if surfaces else [slices]
    figure = Figure((WIDTH, 1.9 * len(rows)))
    grid = figure.add_gridspec(len(rows), 1, left=0, right=0.9, bottom=0.01, top=1 - 0.12 / len(rows), hspace=0.12)
    for position, row in enumerate(rows):
        pictures = [view.coloured(colours, outlined_labels) for view in row]
        _side_by_side(figure.add_subplot(grid[position]), pictures, [view.title for view in row])
    figure.colorbar(scale, figure.add_axes((0.905, 0.15, 0.012, 0.7)), label=label)
    return figure


def top_regions(views: list[View], regions: pd.DataFrame, group: str, top: int, unit: str) -> Figure:
    """Paint one path's attribution in one group, on a scale that all groups share, and outline its `top` regions."""
    lowest = regions["attribution"].min()
    highest = regions["attribution"].max() or 1.0
    scale = ScalarMappable(mpl.colors.Normalize(lowest, highest), "YlOrRd")
    of_group = regions[regions["group"] == group].set_index("index")
    return brain(views, of_group["attribution"], of_group["rank"] <= top, scale, f"Attribution ({unit})")


def contrast(views: list[View], tests: pd.DataFrame) -> Figure:
    """Paint how strongly each region carries the prediction. The scale has one hue, since the sign is no direction."""
    tests = tests.set_index("index")
    size = tests["t"].clip(lower=0)
    scale = ScalarMappable(mpl.colors.Normalize(0, size.max() or 1.0), "Purples")
    return brain(views, size, tests["significant"], scale, "t")


def networks(by_network: pd.DataFrame, by_system: pd.DataFrame, groups: list[str], unit: str) -> Figure:
    """Show each network's and system's mean attribution, by group."""
    figure, all_axes = panels(2, 1.2 + 0.19 * by_network["network"].nunique())
    for axes, table, key in zip(all_axes, (by_network, by_system), ("network", "system"), strict=True):
        names = list(table[key].unique())
        for position, (group, colour) in enumerate(group_colours(groups).items()):
            means = table[table["group"] == group].groupby(key)["mean_attribution"].mean().reindex(names)
            offset = BARS_HEIGHT * ((position + 0.5) / len(groups) - 0.5)
            axes.barh(np.arange(len(names)) + offset, means, BARS_HEIGHT / len(groups), color=colour, label=group)
        axes.set_yticks(range(len(names)), names)
        axes.set(title=f"By {key}", xlabel=f"Mean attribution of a region ({unit})", ylim=(len(names) - 0.5, -0.5))
        axes.locator_params("x", nbins=5)
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


def network_pairs(pairs: pd.DataFrame, order: list[str], groups: list[str], unit: str) -> Figure:
    """Show the mean attribution of the connections between each two networks."""
    figure, all_axes = panels(len(groups), 4.6, sharey=True)
    for axes, group in zip(all_axes, groups, strict=True):
        matrix = pairs[pairs["group"] == group].pivot(index="network_1", columns="network_2", values="attribution")
        image = axes.imshow(
            1000 * matrix.reindex(index=order, columns=order),
            cmap="YlOrRd",
            vmin=1000 * pairs["attribution"].min(),
            vmax=1000 * pairs["attribution"].max(),
        )
        axes.set_xticks(range(len(order)), order, rotation=90, size=7)
        axes.set_yticks(range(len(order)), order, size=7)
        axes.set_title(group)
    figure.colorbar(image, ax=all_axes, shrink=0.7, label=f"Mean attribution of a connection ({unit} / 1000)")
    return figure


def connectome(connections: pd.DataFrame, centres: pd.DataFrame, groups: list[str]) -> Figure:
    """Draw each group's strongest connections on a glass brain. `centres` has x, y and z, by region name."""
    from nilearn.plotting import plot_connectome

    figure = Figure((WIDTH, 2.7 * len(groups)))
    for position, (group, colour) in enumerate(group_colours(groups).items()):
        edges = connections[connections["group"] == group]
        names = pd.Index(pd.unique(edges[["region_1", "region_2"]].to_numpy().ravel()))
        matrix = np.zeros((len(names), len(names)))
        matrix[names.get_indexer(edges["region_1"]), names.get_indexer(edges["region_2"])] = edges["attribution"]
        top = 1 - position / len(groups)
        axes = figure.add_axes((0, top - 1 / len(groups), 1, 0.9 / len(groups)))
        plot_connectome(
            matrix + matrix.T,
            centres.loc[names].to_numpy(),
            node_color="#333333",
            node_size=9,
            edge_cmap=mpl.colors.ListedColormap([colour]),
            edge_kwargs={"linewidth": 0.9, "alpha": 0.7},
            figure=figure,
            axes=axes,
            colorbar=False,
        )
        figure.text(0.01, top - 0.01, group, va="top", size=10)
    return figure
