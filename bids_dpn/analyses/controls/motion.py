"""The motion control: how head motion relates to group, to errors and to attribution."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.attribution.regions import TOP_REGIONS
from bids_dpn.attribution.summaries import Attributions
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.demographics import spearman, welch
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
    for group in [sample.cohort.target.positive] if sample.siblings > 1 else people["group"].unique():
        rows = ((people["group"] == group) & people["mean_fd"].notna()).to_numpy()
        if rows.sum() < FEWEST_FOR_DCOR:
            continue
        one_block, families = np.zeros(rows.sum()), people["family"].to_numpy()[rows]
        orders = permutations(one_block, families, DCOR_PERMUTATIONS, np.random.default_rng(seed))
        value, p = distance_correlation_squared(fingerprints[rows], people["mean_fd"].to_numpy()[rows], orders)
        yield {"metric": f"dcor2_attribution_mean_fd_{group}", "value": value, "p": p}


def _of_a_number(people: pd.DataFrame, predictions: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield Spearman's correlation of motion with the number, and with the size of the error."""
    pairs = {f"{name}_correlation_with_value": (people[name], people["label"]) for name in MOTION_MEASURES}
    pairs["mean_fd_correlation_with_error"] = people["mean_fd"], (predictions["fused"] - people["label"]).abs()
    for metric, pair in pairs.items():
        value, p = spearman(*pair)
        yield {"metric": metric, "value": value, "p": p}


def _of_groups(sample: Sample, predictions: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield the difference in motion between the groups, and between those who were called rightly and wrongly."""
    for part in sample.by_output():
        people = part.members
        sides = f"{part.cohort.target.positive}_minus_others" if part.siblings > 1 else "positive_minus_negative"
        for name in MOTION_MEASURES:
            yield _difference(f"{name}_{sides}", people[name], people["label"] == 1)
    right = predictions["predicted"] == predictions["label"]
    yield _difference("mean_fd_right_minus_wrong", sample.members["mean_fd"], right)


def motion_checks(
    sample: Sample, predictions: pd.DataFrame, attributions: list[Attributions], seed: int
) -> pd.DataFrame:
    """Return a row for each check. One whose measure the dataset does not give is NaN."""
    by_person = predictions.set_index("participant_id").reindex(sample.members.index)
    if sample.cohort.target.is_number:
        rows = list(_of_a_number(sample.members, by_person))
    else:
        rows = list(_of_groups(sample, by_person))
    for part, of_output in zip(sample.by_output(), attributions, strict=False):
        rows += _dependence_on_motion(part, of_output, seed)
    return pd.DataFrame(rows)
