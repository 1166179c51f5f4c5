"""Telling a difference at one moment from a response that is weaker or stronger throughout.

A group whose response is weaker throughout differs most wherever the film drives the brain hardest.
"""

import numpy as np

from bids_dpn.analyses.findings.moments import Moment
from bids_dpn.analyses.findings.yardstick import Yardstick
from bids_dpn.stats.groups import ALPHA
from bids_dpn.stats.wild import reciprocal
from bids_dpn.types import Array

MIN_Z = 2.5
MIN_EXPLAINED = 0.5


def overall_response(moment: Moment, yardstick: Yardstick) -> str | None:
    """Return 'weaker' or 'stronger' if such a response of the positive group explains the moment, else None.

    In each region, the difference in the rest of the film is regressed on the mean response. That gain, times the mean
    response in the moment, predicts a difference. It explains the moment if it points the same way, stands clear of
    its own noise, and either makes up half of what was found or leaves nothing that would be significant.
    """
    search, steps = moment.search, moment.search.steps
    mean = search.series.mean_response
    response = np.array([mean[steps.volumes(step, step + 1)].mean(axis=0) for step in range(len(steps.totals))])
    window = slice(*search.windows[moment.window])
    outside = np.ones(len(response), bool)
    outside[window] = outside[moment.start : moment.stop] = False
    if not outside.any():
        return None
    # Z-scoring lowers the rest of the film by the moment's own area, which would look like a response throughout.
    elsewhere = (response - response[outside].mean(axis=0)) * outside[:, None]

    gains = np.einsum("sfr,sr->fr", steps.scores, elsewhere)
    power = (steps.information * elsewhere**2).sum(axis=0)
    noise = np.einsum("sfr,sfr->r", steps.scores, steps.scores) / search.series.n_people
    gains *= reciprocal(np.maximum(power - noise, power / 2))  # noise in the mean response would flatten the gain
    drive = (steps.information[window] * response[window]).sum(axis=0)
    predicted = gains * drive
    if _z(predicted @ moment.reader[:, None])[0] < MIN_Z:
        return None

    found = steps.scores[window].sum(axis=0)
    most_of_it = predicted.sum(axis=0) @ moment.reader >= MIN_EXPLAINED * found.sum(axis=0) @ moment.reader
    together = yardstick.of_windows(_z((found - predicted) @ search.weights)[None])[0]
    alone = yardstick.of_responses(_z(found - predicted)).max()
    if not most_of_it and yardstick.p(max(together, alone)) <= ALPHA:
        return None
    return "stronger" if drive @ moment.reader > 0 else "weaker"


def _z(scores: Array) -> Array:
    """Return the z of each column of (families, columns) scores."""
    return scores.sum(axis=0) * reciprocal(np.linalg.norm(scores, axis=0))
