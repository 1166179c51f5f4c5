"""The motion control: how head motion relates to group, to errors and to attribution."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.attribution.regions import TOP_REGIONS
from bids_dpn.attribution.summaries import Attributions
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.demographics import welch
from bids_dpn.cohort.exclusions import MOTION_MEASURES
from bids_dpn.stats.distance import distance_correlation_squared
from bids_dpn.stats.permutation import permutations

DCOR_PERMUTATIONS = 999
FEWEST_FOR_DCOR = 4


def _difference(metric: str, values: pd.Series, in_first: pd.Series) -> dict[str, Any]:
    first, second = values[in_first], values[~in_first]
    _, p = welch(first, second)
    return {"metric": metric, "value": first.mean() - second.mean(), "p": p}


def _dependence_on_motion(sample: Sample, attributions: Attributions, seed: int) -> Iterator[dict[str, Any]]:
    """Yield each group's distance correlation of the top regions' fingerprint with mean FD."""
    cohort, people = sample.cohort, sample.members
    top = np.argsort(-cohort.per_person(attributions.size["fused"]).mean(axis=0))[:TOP_REGIONS]
    of_top = sample.by_person(attributions.median["fused"]).iloc[:, top]
    fingerprints = of_top.fillna(of_top.mean()).fillna(0).to_numpy()  # a missing region must add no distance
    for group in people["group"].unique():
        rows = ((people["group"] == group) & people["mean_fd"].notna()).to_numpy()
        if rows.sum() < FEWEST_FOR_DCOR:
            continue
        one_block, families = np.zeros(rows.sum()), people["family"].to_numpy()[rows]
        orders = permutations(one_block, families, DCOR_PERMUTATIONS, np.random.default_rng(seed))
        value, p = distance_correlation_squared(fingerprints[rows], people["mean_fd"].to_numpy()[rows], orders)
        yield {"metric": f"dcor2_attribution_mean_fd_{group}", "value": value, "p": p}


def motion_checks(
    sample: Sample, predictions: pd.DataFrame, attributions: Attributions | None, seed: int
) -> pd.DataFrame:
    """Return a row for each check. One whose measure the dataset does not give is NaN."""
    people = sample.members
    positive = people["label"] == 1
    rows = [_difference(f"{name}_positive_minus_negative", people[name], positive) for name in MOTION_MEASURES]
    right = (predictions["predicted"] == predictions["label"]).set_axis(predictions["participant_id"])
    rows.append(_difference("mean_fd_right_minus_wrong", people["mean_fd"], right.reindex(people.index)))
    if attributions:
        rows += _dependence_on_motion(sample, attributions, seed)
    return pd.DataFrame(rows)
