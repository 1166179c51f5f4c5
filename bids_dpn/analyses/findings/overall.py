"""Telling a difference at one moment from a response that is weaker or stronger throughout.

A group whose response is weaker throughout differs most wherever the film drives the brain hardest.
"""

import numpy as np

from bids_dpn.analyses.findings.moments import Moment
from bids_dpn.stats.wild import reciprocal

MIN_EXPLAINED = 0.5  # share of a moment's difference
MIN_Z = 2.5


def overall_response(moment: Moment) -> str | None:
    """Return 'weaker' or 'stronger' if such a response of the positive group explains the moment, else None.

    In each region, the difference in the rest of the film is regressed on the mean response. That gain, times the mean
    response in the moment, predicts a difference. The prediction must stand clear of its own noise, and make up at
    least half of what was found.
    """
    series, steps = moment.search.series, moment.search.steps
    response = np.array([series.mean_response[steps.volumes(i, i + 1)].mean(axis=0) for i in range(len(steps.totals))])
    inside = slice(moment.start, moment.stop)
    elsewhere = response.copy()
    elsewhere[inside] = 0

    gain_scores = np.einsum("sfr,sr->fr", steps.scores, elsewhere)
    gain_scores *= reciprocal((steps.information * elsewhere**2).sum(axis=0))
    drive = moment.reader * (steps.information[inside] * response[inside]).sum(axis=0)
    predictions = gain_scores @ drive
    predicted = predictions.sum()
    found = steps.totals[inside].sum(axis=0) @ moment.reader

    if predicted < MIN_EXPLAINED * found or predicted <= MIN_Z * np.linalg.norm(predictions):
        return None
    return "stronger" if drive.sum() > 0 else "weaker"
