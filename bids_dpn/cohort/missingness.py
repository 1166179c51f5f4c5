"""Which data are filler: missing regions and repaired volumes.

A model can see filler, so where one group has more, the model tells the groups apart without their brains. The
confounds baseline, the demographics and the tests' adjustment therefore all see it too.
"""

import numpy as np
import pandas as pd
from scipy import ndimage, stats

from bids_dpn.cohort.data import Cohort
from bids_dpn.types import Array

UNEVEN = 0.05  # uncorrected: adjusting for too much costs little
STRETCHES = 8
MISSING_PREFIX = "missing "  # of the variable that says who lacks one region


def missing_regions(cohort: Cohort) -> Array:
    """Return (people, regions): the share of each person's runs that lack each region."""
    return cohort.per_person(map(cohort.missing_regions, range(len(cohort.owners))))


def _longest_gap(repaired: Array) -> float:
    gaps, count = ndimage.label(repaired)
    return np.bincount(gaps)[1:].max() / len(repaired) if count else 0.0


def filled_volumes(cohort: Cohort) -> pd.DataFrame:
    """Return each person's share of volumes that are filler: in all, in their longest gap, and in each eighth."""
    rows = []
    for run in range(len(cohort.owners)):
        repaired = cohort.repaired_volumes(run)
        by_stretch = [stretch.mean() for stretch in np.array_split(repaired, STRETCHES)]
        rows.append(np.array([repaired.mean(), _longest_gap(repaired), *by_stretch]))
    columns = ["filled_volumes", "longest_gap", *(f"stretch_{number + 1}" for number in range(STRETCHES))]
    return pd.DataFrame(cohort.per_person(rows), cohort.people.index, columns)


def is_uneven(lacking: Array, classes: Array) -> Array:
    """Tell, for each column of (people, columns) flags, whether a class has more than the others, by Fisher's test."""
    uneven = np.zeros(lacking.shape[1], bool)
    for label in np.unique(classes):
        members = classes == label
        flagged, among_members = lacking.sum(axis=0), lacking[members].sum(axis=0)
        chance = stats.hypergeom(len(classes), flagged, members.sum())
        one_sided = np.minimum(chance.cdf(among_members), chance.sf(among_members - 1))
        uneven |= 2 * one_sided < UNEVEN
    return uneven


def missingness(cohort: Cohort) -> pd.DataFrame:
    """Return each person's shares of filler, and a column for each region that one group lacks more often.

    Such a column is named by the region's position, and is the share of the person's runs that lack it.
    """
    missing = missing_regions(cohort)
    somewhere = missing.min(axis=0) < 1  # a region that nobody has tells nobody apart
    table = pd.DataFrame({"missing_regions": missing[:, somewhere].mean(axis=1)}, cohort.people.index)
    table["filled_volumes"] = filled_volumes(cohort)["filled_volumes"]
    classes = cohort.target.classes(cohort.people["label"].to_numpy("f8"))
    known = np.isfinite(classes)
    if not known.any():
        return table
    uneven = np.flatnonzero(is_uneven(missing[known] > 0, classes[known]))
    return table.join(pd.DataFrame(missing[:, uneven], table.index, uneven))
