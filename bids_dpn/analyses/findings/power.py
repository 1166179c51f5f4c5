"""How large an effect a test would have found, which is what gives a meaning to finding nothing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_dpn.analyses.findings.columns import Comparison
from bids_dpn.analyses.findings.design import Design
from bids_dpn.analyses.findings.moments import Picking
from bids_dpn.stats.adjusted import effect_sizes
from bids_dpn.stats.groups import ALPHA
from bids_dpn.stats.power import detectable_effect

WINDOW = 8.0  # seconds: the length of the response that is supposed


def _detectable(effects: pd.DataFrame, design: Design, threshold: float) -> float:
    """Return the effect that passes this z in a typical one of these tests."""
    if effects["effect"].isna().all():
        return np.nan
    half_width = (effects["ci_high"] - effects["ci_low"]).median() / 2
    return detectable_effect(design.model, half_width, threshold)


def _worst(effects: Sequence[float]) -> float | None:
    """Return the effect that every film and pair of groups would show; None if one has too few families for any."""
    largest = pd.Series(effects).max()
    return round(float(largest), 2) if np.isfinite(largest) else None


def detectable_in(comparisons: Sequence[Comparison]) -> float | None:
    """Return the effect that would be found in one row of the table that joins these comparisons."""
    threshold = np.quantile(np.max([comparison.largest for comparison in comparisons], axis=0), 1 - ALPHA)
    return _worst([_detectable(comparison.table, comparison.design, threshold) for comparison in comparisons])


def detectable_response(pickings: Sequence[Picking]) -> float | None:
    """Return the effect that would be found in one region's own signal, during `WINDOW` seconds."""
    yardstick = pickings[0].yardstick
    threshold = yardstick.median[-1] + yardstick.spread[-1] * np.quantile(yardstick.null, 1 - ALPHA)
    effects = []
    for picking in pickings:
        series = picking.search.series
        middle = series.n_volumes // 2
        stretch = slice(middle, middle + max(round(WINDOW / series.tr), 1))
        effects.append(_detectable(effect_sizes(series.fit_stretch(stretch)), series.design, threshold))
    return _worst(effects)
