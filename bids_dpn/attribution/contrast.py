"""Which regions and networks carry the prediction: where attribution to the positive class is higher in that class."""

import numpy as np
import pandas as pd

from bids_dpn.attribution.regions import TOP_REGIONS
from bids_dpn.stats.groups import ALPHA, Design, corrected, t_statistics
from bids_dpn.stats.permutation import p_value
from bids_dpn.types import Array


def _enrichment(t: Array, null: Array, paths: list[str], regions: pd.DataFrame, tests: int) -> pd.DataFrame:
    """Test whether a network's mean t exceeds the whole brain's.

    Regions of a network resemble each other, so counting them as independent draws would find enrichment in noise.
    Permuting people keeps that likeness. `t` is (paths x regions,) and `null` (permutations, paths x regions).
    """
    n_regions = len(regions)
    membership = pd.get_dummies(regions["network"]).astype("f8")  # (regions, networks)
    contrasts = (membership / membership.sum() - 1 / n_regions).to_numpy()  # a network's mean less the brain's
    excess = (t.reshape(-1, n_regions) @ contrasts).ravel()
    null_excess = (null.reshape(-1, n_regions) @ contrasts).reshape(len(null), -1)
    null_sd = null_excess.std(axis=0).clip(min=1e-6)

    top_regions = np.argsort(-t.reshape(len(paths), n_regions), axis=1)[:, :TOP_REGIONS]
    network_sizes = np.tile(membership.sum().to_numpy(int), len(paths))
    table = pd.MultiIndex.from_product([paths, membership.columns], names=["path", "network"]).to_frame(index=False)
    table["system"] = table["network"].map(regions.groupby("network")["system"].first())
    table["regions"] = network_sizes
    table["top_regions"] = membership.to_numpy(int)[top_regions].sum(axis=1).ravel()
    table["expected"] = network_sizes * top_regions.shape[1] / n_regions
    table["excess_t"] = excess
    table["p_corrected"] = corrected(excess / null_sd, null_excess / null_sd, tests)
    table["significant"] = table["p_corrected"] <= ALPHA
    return table


def contrast_tables(signed: dict[str, Array], design: Design, regions: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Compare each path's (people, regions) between the groups, correcting over all paths and regions at once.

    The test is one-sided. A region with a negative t works against the prediction, as one does that the model uses
    only to cancel noise. NaN marks a person who lacks a region.

    Returns the table `contrast` and, where the regions form several networks, `enrichment`.
    """
    paths = list(signed)
    values = np.hstack(list(signed.values()))
    t, null = t_statistics(values, design)
    described = regions.reindex(columns=["index", "name", "network", "system"])
    table = pd.DataFrame({"path": paths}).merge(described, how="cross")
    means = pd.DataFrame(values).groupby(design.labels).mean()
    table["difference"] = means.loc[1] - means.loc[0]
    table["t"] = t
    table["p"] = p_value(t, null.T)
    table["p_corrected"] = corrected(t, null, design.tests)
    table["significant"] = table["p_corrected"] <= ALPHA
    tables = {"contrast": table}
    if described["network"].nunique() > 1:
        tables["enrichment"] = _enrichment(t, null, paths, regions, design.tests)
    return tables
