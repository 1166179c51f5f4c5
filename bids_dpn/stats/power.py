"""The effect that a test finds four times in five."""

import numpy as np
import scipy

from bids_dpn.stats.adjusted import Model
from bids_dpn.stats.linear import residuals

POWER = 0.8
POWER_Z = 0.8416  # the normal quantile of POWER
INTERVAL_Z = 1.96


def detectable_score(chance: float, ci_low: float, ci_high: float) -> float:
    """Return the score whose 95% interval, if as wide as this one, would lie above chance."""
    return chance + (INTERVAL_Z + POWER_Z) * (ci_high - ci_low) / (2 * INTERVAL_Z)


def detectable_effect(model: Model, half_width: float, threshold: float) -> float:
    """Return the d, or the partial r, whose z would pass a `threshold`. Without an effect, it has this 95% interval.

    The variance of z comes from the families' scores, which an effect inflates: z = t / sqrt(1 + t^2 / families). So a
    threshold may be out of reach for a few families, and the effect is then infinite. Tests that shrink their
    variances have more power than this says, most of all in small samples.
    """
    weights = model.membership @ residuals(model.tested, model.nuisance) ** 2
    families = weights.sum() ** 2 / (weights**2).sum()
    if threshold**2 >= families:
        return np.inf
    needed = threshold / np.sqrt(1 - threshold**2 / families)
    t = scipy.special.nctdtrinc(families - 1, 1 - POWER, needed)
    ratio = t * half_width / scipy.special.stdtrit(families - 1, 0.975)
    return float(ratio / np.sqrt(1 + ratio**2) if model.correlates else ratio)
