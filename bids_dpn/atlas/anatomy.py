"""Where each region lies, in millimetres and in words.

A region of another atlas is named after the gyri of Brainnetome that it overlaps. Voxels that Brainnetome does not
cover go to the nearest known point, as all do if its image is not at hand; the name then says "near".
"""

import logging
import re

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.atlas.regions import brainnetome_regions, load_atlas
from bids_dpn.errors import MissingInputError
from bids_dpn.io.names import MNI_SPACES
from bids_dpn.types import Array

log = logging.getLogger(__name__)

COLUMNS = ["anatomy", "hemisphere", "x", "y", "z"]
GYRI = {
    "SFG": "superior frontal gyrus",
    "MFG": "middle frontal gyrus",
    "IFG": "inferior frontal gyrus",
    "OrG": "orbital gyrus",
    "PrG": "precentral gyrus",
    "PCL": "paracentral lobule",
    "STG": "superior temporal gyrus",
    "MTG": "middle temporal gyrus",
    "ITG": "inferior temporal gyrus",
    "FuG": "fusiform gyrus",
    "PhG": "parahippocampal gyrus",
    "pSTS": "posterior superior temporal sulcus",
    "SPL": "superior parietal lobule",
    "IPL": "inferior parietal lobule",
    "PCun": "precuneus",
    "PoG": "postcentral gyrus",
    "INS": "insula",
    "CG": "cingulate gyrus",
    "MVOcC": "medioventral occipital cortex",
    "LOcC": "lateral occipital cortex",
    "Amyg": "amygdala",
    "Hipp": "hippocampus",
    "BG": "basal ganglia",
    "Tha": "thalamus",
}
# Brainnetome stops above these. Each point is (|x|, y, z), in MNI152.
BELOW_THE_CEREBRUM = {
    "cerebellum": [
        (4, -52, -12),
        (4, -66, -26),
        (18, -44, -24),
        (22, -62, -26),
        (34, -46, -34),
        (44, -60, -36),
        (34, -74, -32),
        (16, -80, -32),
        (32, -72, -48),
        (24, -52, -52),
        (10, -56, -46),
    ],
    "brainstem": [(3, -26, -10), (5, -28, -24), (5, -28, -36), (3, -38, -50)],
}
MOST_POINTS = 100_000
STRIDE = 7  # one of this many of Brainnetome's voxels is enough
REACH = 3.0  # mm: a point that is this near to one of those is covered
SECOND_GYRUS = 0.25  # a gyrus that holds this share of a region is named too
ONE_SIDED = 0.8  # the share of a region that must lie on one side
MIDLINE = 2.0  # mm: a region whose centre is nearer has no side


def _gyri(names: pd.Series) -> pd.Series:
    return names.str.partition("_")[0].map(GYRI)


def _landmarks() -> tuple[Array, Array]:
    """Return the names of known points of MNI152, and their (points, 3) coordinates. Brainnetome's come first."""
    regions = brainnetome_regions()
    names, points = _gyri(regions["name"]).tolist(), regions[["x", "y", "z"]].to_numpy().tolist()
    for name, of_one_side in BELOW_THE_CEREBRUM.items():
        for x, y, z in of_one_side:
            names += [name, name]
            points += [[-x, y, z], [x, y, z]]
    return np.array(names), np.array(points)


def _main_gyri(nearest: pd.Series) -> str:
    shares = nearest.value_counts(normalize=True)
    others = shares.index[1:2][shares.iloc[1:2] >= SECOND_GYRUS]
    return re.sub(r" gyrus( / .* gyrus)$", r"\1", " / ".join([shares.index[0], *others]))


def _by_gyrus(rows: Array, points: Array, brainnetome: Parcellation | None) -> pd.Series:
    sample = slice(None, None, len(rows) // MOST_POINTS + 1)
    first_of_each = np.unique(rows, return_index=True)[1]  # so that the sample misses no region
    rows, points = np.r_[rows[sample], rows[first_of_each]], np.r_[points[sample], points[first_of_each]]
    names, landmarks = _landmarks()
    _, nearest = KDTree(landmarks).query(points)
    if brainnetome:
        covered_rows, covered_points = brainnetome.points()
        distance, neighbour = KDTree(covered_points[::STRIDE]).query(points, distance_upper_bound=REACH)
        covered = np.isfinite(distance)
        nearest[covered] = covered_rows[::STRIDE][neighbour[covered]]
    return pd.Series(names[nearest]).groupby(rows).agg(_main_gyri)


def _by_position(centres: pd.DataFrame, points: Array) -> pd.Series:
    """Say in which third of the brain each centre lies, from back to front and from bottom to top."""
    words = []
    for axis, thirds in ((1, ["posterior", "central", "anterior"]), (2, ["ventral", "middle", "dorsal"])):
        borders = np.linspace(points[:, axis].min(), points[:, axis].max(), 4)[1:-1]
        words.append(pd.Series(np.take(thirds, np.digitize(centres.iloc[:, axis], borders)), centres.index))
    return words[0] + " " + words[1] + " brain"


def _of_an_image(atlas: Parcellation, brainnetome: Parcellation | None) -> pd.DataFrame:
    """Describe the regions that have voxels, by their row in the atlas."""
    rows, points = atlas.points()
    centres = pd.DataFrame(points, columns=["x", "y", "z"]).groupby(rows).mean()
    on_the_left = pd.Series(points[:, 0] < 0).groupby(rows).mean()
    one_sided = (np.maximum(on_the_left, 1 - on_the_left) >= ONE_SIDED) & (centres["x"].abs() >= MIDLINE)
    hemisphere = (on_the_left > 0.5).map({True: "left", False: "right"}).where(one_sided, "bilateral")
    if atlas.in_mni152:
        anatomy = ("" if brainnetome else "near ") + hemisphere + " " + _by_gyrus(rows, points, brainnetome)
    else:
        anatomy = hemisphere + " " + _by_position(centres, points)
    return centres.round(1).assign(hemisphere=hemisphere, anatomy=anatomy)


def _brainnetome_for(regions: pd.DataFrame) -> Parcellation | None:
    """Return Brainnetome, unless the atlas brings its own networks: one that needs no download for those needs none."""
    if "network_overlap" not in regions:
        return None
    try:
        return load_atlas(None, MNI_SPACES[0])
    except MissingInputError as error:
        log.warning("%s For now, the regions' anatomical names are approximate.", error)
        return None


def _of_brainnetome(regions: pd.DataFrame) -> pd.DataFrame:
    known = brainnetome_regions().set_index("name").loc[regions["name"]].reset_index()
    hemisphere = known["hemisphere"].map({"L": "left", "R": "right"})
    return known.assign(hemisphere=hemisphere, anatomy=hemisphere + " " + _gyri(known["name"]))


def anatomy_of(regions: pd.DataFrame, atlas: Parcellation | None) -> pd.DataFrame:
    """Return the regions' index, name and any network with `COLUMNS`; or no rows, if nothing says where they lie."""
    regions = regions.reset_index(drop=True)
    named = regions.filter(["index", "name", "network", "system"])
    is_brainnetome = regions["name"].isin(brainnetome_regions()["name"]).all()
    if is_brainnetome and (atlas is None or atlas.in_mni152):
        return named.join(_of_brainnetome(regions)[COLUMNS])
    if atlas is None or not (atlas.in_mni152 or len(atlas.points()[0])):  # an unknown mesh has no coordinates
        return pd.DataFrame()
    return named.join(_of_an_image(atlas, _brainnetome_for(regions))[COLUMNS])
