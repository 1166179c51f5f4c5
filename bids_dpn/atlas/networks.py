"""Assigning regions to Dev-Atlas networks by overlap."""

import numpy as np
import pandas as pd

from bids_dpn.atlas.data import DEV_ATLAS, fetched
from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.atlas.regions import brainnetome_regions
from bids_dpn.io.images import Volume, open_image, stream

UNASSIGNED = "unassigned"
WEAK_OVERLAP = 0.25


def dev_atlas() -> Volume:
    """Return Dev-Atlas as labels 1 to 24. Its file holds one volume per network, and they do not overlap."""
    path = fetched(DEV_ATLAS)
    image = open_image(path)
    labels = np.zeros(np.prod(image.shape[:3]), "u1")
    for network, volume in enumerate(stream(path, image), 1):
        labels[volume > 0] = network
    return Volume(labels.reshape(image.shape[:3], order="F"), image.affine)


def by_overlap(atlas: Parcellation, networks: Volume) -> pd.DataFrame:
    """Give each region the network that covers most of it, by world coordinates, and the share that it covers."""
    names = brainnetome_regions().groupby("network_id")[["network", "system"]].first()
    counts = np.zeros((len(atlas.regions), len(names) + 1))
    np.add.at(counts, atlas.overlay(networks), 1)
    share = counts[:, 1:] / counts.sum(1, keepdims=True).clip(1)
    chosen = names.reindex(np.where(share.any(1), share.argmax(1) + 1, 0), fill_value=UNASSIGNED)
    return atlas.regions.join(chosen.reset_index(drop=True)).assign(network_overlap=share.max(1))


def with_networks(atlas: Parcellation) -> pd.DataFrame:
    """Return the regions with their networks: the table's own, else Dev-Atlas's for an MNI152 space."""
    if "network" in atlas.regions:
        return atlas.regions.fillna({"network": UNASSIGNED, "system": UNASSIGNED})
    return by_overlap(atlas, dev_atlas()) if atlas.in_mni152 else atlas.regions
