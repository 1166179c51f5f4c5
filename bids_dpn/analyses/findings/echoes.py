"""Discounting the echoes of a moment.

Z-scoring and filtering turn one response into smaller ones at other times, with the same pattern over regions. They
are real differences in the cleaned series, so no null can remove them. What is left of a window after the largest
echo that is possible there has been taken out is what counts.
"""

import numpy as np

from bids_dpn.analyses.findings.search import Z_THRESHOLD, Map
from bids_dpn.stats.wild import reciprocal
from bids_dpn.types import Array

# The largest echo, as a share of the response. A high-pass takes a response's area from its surroundings, so a longer
# response has a larger echo, of the opposite sign. Echoes of the same sign are ripples, and smaller.
ECHO_FLOOR = 0.2
ECHO_PER_SECOND = 0.025
ECHO_REACH = 30.0  # seconds from the response, beyond which echoes fade
SAME_SIGN = 0.5


def largest_echo(duration: float, gaps: Array) -> Array:
    """Return the largest echo of the opposite sign, as a share of a response, `gaps` seconds away from it."""
    fading = ECHO_REACH / gaps.clip(ECHO_REACH)
    return np.minimum(ECHO_FLOOR + ECHO_PER_SECOND * duration * fading, 1)


def pattern_of(z: Array) -> Array:
    """Return the pattern of a window's (regions,) z, in which regions that show little but noise count for little."""
    return z * z**2 / (z**2 + Z_THRESHOLD**2)


def without_pattern(z: Array, weighted: Map, source: int, largest: Array) -> Array:
    """Project the pattern of the window `source` out of (windows, regions) weighted z, as far as it could be an echo.

    `largest` is each window's largest echo. No z grows, so the null of the first search still holds.
    """
    reader = pattern_of(weighted.z[source]) * reciprocal(weighted.error[source])
    response = weighted.difference[source]
    share = (z * weighted.error) @ reader / max(response @ reader, 1e-12)
    echo = share.clip(-largest, SAME_SIGN * largest)[:, None] * response * reciprocal(weighted.error)
    return _between_zero_and(z, z - echo)


def without_responses(z: Array, own: Map, source: int, largest: Array) -> Array:
    """Move (windows, regions) own z toward zero by the largest echo of each response in the window `source`."""
    response = np.where(np.abs(own.z[source]) > Z_THRESHOLD, own.difference[source], 0)
    echo = largest[:, None] * response * reciprocal(own.error)
    echo = np.where(echo * z > 0, SAME_SIGN * echo, -echo)
    return _between_zero_and(z, z - echo)


def _between_zero_and(z: Array, changed: Array) -> Array:
    return changed.clip(np.minimum(z, 0), np.maximum(z, 0))
