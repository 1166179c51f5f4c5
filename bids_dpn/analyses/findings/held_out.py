"""The effect of a moment's leading region, measured in families that had no part in choosing the region."""

import numpy as np

from bids_dpn.analyses.findings.moments import Moment
from bids_dpn.stats.adjusted import residual_sd
from bids_dpn.stats.wild import reciprocal

MIN_FAMILIES = 20
SPLITS = 50


def held_out_size(moment: Moment) -> float:
    """Choose a region and its direction in half of the families, and return its d in the other half, in that direction.

    This is the mean over random halves, or NaN in a small cohort. The stretch of time was chosen on everyone, so the
    estimate is free of the choice among regions, and not of the choice among times.
    """
    search, design = moment.search, moment.search.series.design
    if len(design.signs) < MIN_FAMILIES:
        return np.nan
    fitted = search.series.fit_stretch(moment.volumes)
    scores = design.model.membership @ fitted.products
    information = np.broadcast_to(design.model.membership @ fitted.tested**2, scores.shape)
    sd = residual_sd(fitted)

    first = design.signs[:, :SPLITS].T > 0
    choosing = np.vstack([first, ~first]).astype("f4")
    evidence = np.zeros((len(choosing), scores.shape[1]))
    for part in (scores, scores @ search.weights):
        evidence += choosing @ part * reciprocal(np.sqrt(choosing @ part**2))
    evidence[:, np.isnan(sd)] = 0
    chosen = np.abs(evidence).argmax(axis=1)

    splits = np.arange(len(choosing))
    totals = ((1 - choosing) @ scores)[splits, chosen] * np.sign(evidence[splits, chosen]) / sd[chosen]
    return float(totals.sum() / ((1 - choosing) @ information)[splits, chosen].sum())
