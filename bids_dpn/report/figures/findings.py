"""Figures of how the groups' signal differs. Red is always higher in the positive group, and blue lower."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from bids_dpn.atlas.views import View
from bids_dpn.cohort.target import Target
from bids_dpn.report.figures.anatomy import brain
from bids_dpn.report.figures.style import panels

COLOURS = mpl.colormaps["RdBu_r"].with_extremes(bad="white")
SMALLEST_SCALE = 0.5  # so that noise does not fill the colour scale
MOST_LABELLED = 40  # rows of a matrix


def _scale(effects: pd.Series) -> ScalarMappable:
    limit = np.nanmax([*effects.abs(), SMALLEST_SCALE])
    return ScalarMappable(mpl.colors.Normalize(-limit, limit), COLOURS)


def effect_label(target: Target, levels: list[str]) -> str:
    """Say what an effect's sign means, for the pair of `levels` that is compared."""
    if target.is_number:
        return f"Partial r with {target.name[:20]}"
    return f"d, {levels[0][:14]} minus {levels[1][:14]}"


def region_effects(views: list[View], tests: pd.DataFrame, label: str) -> Figure:
    """Paint the effect of each listed region, and outline the significant ones."""
    tests = tests.drop_duplicates("index").set_index("index")
    return brain(views, tests["effect"], tests["significant"], _scale(tests["effect"]), label)


def edge_effects(edges: pd.DataFrame, label: str) -> Figure:
    """Show the effect of each pair of regions or networks, with the significant ones marked."""
    ends = [edges[[f"index_{end}", f"name_{end}"]].set_axis(["index", "name"], axis=1) for end in (1, 2)]
    nodes = pd.concat(ends).drop_duplicates("index").sort_values("index")
    rows, columns = (pd.Index(nodes["index"]).get_indexer(edges[f"index_{end}"]) for end in (1, 2))
    matrix = np.full((len(nodes), len(nodes)), np.nan)
    matrix[rows, columns] = matrix[columns, rows] = edges["effect"]
    scale = _scale(edges["effect"])
    figure, (axes,) = panels(1, 5.4)
    axes.imshow(matrix, cmap=scale.cmap, norm=scale.norm, interpolation="nearest")
    significant = edges["significant"].to_numpy(bool)
    if len(nodes) <= MOST_LABELLED:
        axes.scatter(rows[significant], columns[significant], s=14, color="black")
        axes.set_xticks(range(len(nodes)), nodes["name"].str[:22], rotation=90, size=7)
        axes.set_yticks(range(len(nodes)), nodes["name"].str[:22], size=7)
    else:
        axes.scatter(rows[significant], columns[significant], s=2, color="black", linewidths=0, rasterized=True)
        axes.set(xlabel="Region, in atlas order", ylabel="Region, in atlas order")
    figure.colorbar(scale, ax=axes, shrink=0.7, label=label)
    return figure
