"""Discounting the echoes of a moment.

Z-scoring and filtering turn one response into smaller ones at other times, with the same pattern over regions. They
are real differences in the cleaned series, so no null can remove them. What is left of a window after the largest
echo that is possible there has been taken out is what counts.
"""

import numpy as np

from bids_dpn.analyses.findings.maps import Map
from bids_dpn.analyses.findings.search import Z_THRESHOLD
from bids_dpn.stats.linear import unit
from bids_dpn.stats.wild import reciprocal
from bids_dpn.types import Array

ECHO_REACH = 10.0  # seconds from a brief response, beyond which its trough fades; a long one's is wider
ECHO_FADING = 18.0  # seconds in which it then falls by a factor of e
SKIRT = 4.0  # seconds beside a response in which it is still rising or falling


def echo_limits(duration: float, gaps: Array) -> tuple[Array, Array]:
    """Return the lowest and the highest echo, as shares of a response, in windows `gaps` seconds away from it.

    A high-pass takes a response's area from its surroundings, so a longer response has a deeper trough on each side.
    Echoes of its own sign are ripples, and its skirt. The numbers cover responses of 2 to 30 s in the usual bands, and
    a test checks them against the cleaning. A negative gap is a window that overlaps the response, and has no echo.
    """
    fading = np.exp(-(gaps - max(ECHO_REACH, duration * 2 / 3)).clip(0) / ECHO_FADING)
    trough = 0.1 + (0.2 + 0.035 * duration) * fading
    ripple = np.where(gaps < SKIRT, 0.6, 0.1 + 0.007 * duration)
    apart = gaps >= 0
    return -trough * apart, ripple * apart


def pattern_of(z: Array) -> Array:
    """Return the pattern of z, in which regions that show little but noise count for little."""
    return z * z**2 / (z**2 + Z_THRESHOLD**2)


def likeness(z: Array, source: int) -> Array:
    """Return the cosine between each window's pattern and that of the window `source`, given (windows, regions) z."""
    patterns = unit(pattern_of(z).T)
    return patterns[:, source] @ patterns


def without_pattern(z: Array, weighted: Map, source: int, limits: tuple[Array, Array]) -> Array:
    """Project the pattern of the window `source` out of (windows, regions) weighted z, as far as it could be an echo.

    `limits` are each window's `echo_limits`. No z grows, so the null of the first search still holds.
    """
    reader = pattern_of(weighted.z[source]) * reciprocal(weighted.error[source])
    response = weighted.difference[source]
    share = (z * weighted.error) @ reader / max(response @ reader, 1e-12)
    echo = share.clip(*limits)[:, None] * response * reciprocal(weighted.error)
    return _between_zero_and(z, z - echo)


def without_responses(z: Array, own: Map, source: int, limits: tuple[Array, Array]) -> Array:
    """Move (windows, regions) own z toward zero by the largest echo of each response in the window `source`."""
    response = np.where(np.abs(own.z[source]) > Z_THRESHOLD, own.difference[source], 0)
    lowest, highest = limits
    share = np.where(response * z > 0, highest[:, None], lowest[:, None])
    echo = share * response * reciprocal(own.error)
    return _between_zero_and(z, z - echo)


def _between_zero_and(z: Array, changed: Array) -> Array:
    return changed.clip(np.minimum(z, 0), np.maximum(z, 0))
