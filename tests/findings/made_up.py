"""Small cohorts who saw one film, with differences planted in them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from bids_dpn.analyses.findings.design import Design
from bids_dpn.analyses.findings.film import FilmSeries
from bids_dpn.analyses.findings.run import find_in_signal
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.timing import run_timing
from bids_dpn.stats.linear import zscore

TR = 2.0
DRAWS = 199


def noise(seed=0, people=60, volumes=80, regions=12, shared=1.0):
    """Return smooth noise, (people, volumes, regions), of which a part is common to a person's regions."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(people, volumes, regions)) + shared * rng.normal(size=(people, volumes, 1))
    values = gaussian_filter1d(values, 0.8, axis=1)
    return values / values.std()


def halves(people):
    return (np.arange(people) < people // 2).astype(int)


def cohort_of(runs, labels=None, families=None, owners=None, films=None, standardise=True):
    owners = np.arange(len(runs)) if owners is None else np.asarray(owners)
    count = owners.max() + 1
    people = pd.DataFrame(
        {
            "label": halves(count) if labels is None else labels,
            "family": np.arange(count) if families is None else families,
        },
        index=[f"sub-{number:03}" for number in range(count)],
    )
    runs = [np.nan_to_num(zscore(run)) if standardise else run for run in runs]
    cohort = Cohort.of(runs, owners, people, people[[]], TR)
    if films is None:
        return cohort
    named = pd.DataFrame({"source": "", "run": films, "unplaced": ""})
    return replace(cohort, timing=run_timing(named, cohort.lengths))


def regions_of(cohort):
    index = np.arange(1, cohort.n_regions + 1)
    return pd.DataFrame({"index": index, "name": [f"R{i}" for i in index], "network": np.where(index <= 4, "a", "b")})


def confounds_of(cohort, **columns):
    return pd.DataFrame(columns, index=cohort.people.index)


def events(condition, onsets, duration=6.0, amplitude=1.0):
    return pd.DataFrame({"onset": onsets, "duration": duration, "condition": condition, "amplitude": amplitude})


def analyse(cohort, conditions=None, adjust_motion=True, seed=0, **confounds):
    """Return the tables and the facts."""
    confounds = confounds_of(cohort, **confounds)
    result = find_in_signal(
        cohort, regions_of(cohort), confounds, conditions or {}, seed, adjust_motion=adjust_motion, draws=DRAWS
    )
    return result.tables, result.facts[0]


def film_series(cohort, seed=0):
    return FilmSeries(cohort, cohort.films()[0], Design.of(cohort, confounds_of(cohort), seed, DRAWS), True)


def significant(table):
    return table[table["significant"]]
