"""Running every test of the signal that a cohort allows."""

from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.analyses.findings import film, held_out, responses, search, weights
from bids_dpn.analyses.findings.columns import as_correlations, corrected
from bids_dpn.analyses.findings.conditions import by_source, compare_conditions, regressors
from bids_dpn.analyses.findings.design import DRAWS, Design
from bids_dpn.analyses.findings.edges import edge_tables
from bids_dpn.analyses.findings.facts import FindingsFacts
from bids_dpn.analyses.findings.film import FilmSeries
from bids_dpn.analyses.findings.moments import Picking
from bids_dpn.analyses.findings.search import Search
from bids_dpn.analyses.findings.synchrony import compare_synchrony
from bids_dpn.analyses.findings.timeline import timeline_tables
from bids_dpn.analyses.findings.yardstick import Yardstick
from bids_dpn.analyses.result import Result
from bids_dpn.cohort.data import Cohort
from bids_dpn.stats.groups import ALPHA

OVER_TIME = ("moments", "responses", "conditions", "synchrony")
OF_EDGES = ("edges", "networkedges")
MOST_OF_THE_FILM = 0.5
TOO_FEW = "too few families are left to compare after the adjustment"


def find_in_signal(
    cohort: Cohort,
    regions: pd.DataFrame,
    confounds: pd.DataFrame,
    conditions: dict[str, pd.DataFrame],
    seed: int,
    *,
    adjust_motion: bool = True,
    draws: int = DRAWS,
) -> Result:
    """Test when, where and in which direction the series differ with the target. Everyone must have a label.

    `regions` has index, name and perhaps network. `confounds` has a row for each person, by id.
    `conditions` has, by film label, events with onset, duration, condition, amplitude and perhaps source. With
    `adjust_motion`, tests over time also adjust for motion around that time. A test that cannot run has no table, and
    a reason in the facts.
    """
    regions = regions.filter(["index", "name", "network"]).reset_index(drop=True)
    design = Design.of(cohort, confounds, seed, draws)
    films, skipped = _testable_films(cohort, design, adjust_motion)
    tables: dict[str, pd.DataFrame] = {}

    pickings = _pick_moments(films)
    shares = {picking.search.series.label: picking.share_differing for picking in pickings}
    if pickings:
        tables |= timeline_tables(pickings, regions)
    elif films:
        skipped |= dict.fromkeys(["moments", "responses"], "too few people have data at any one time")
    del pickings  # they hold as much as half the series, which the edges of a large cohort need room for

    if films:
        tables |= _condition_tables(films, conditions, regions, skipped)
        tables["synchrony"] = as_correlations(corrected([compare_synchrony(series, regions) for series in films]))

    if not design.model.testable:
        skipped |= dict.fromkeys(OF_EDGES, TOO_FEW)
    elif cohort.n_regions < 2:
        skipped |= dict.fromkeys(OF_EDGES, "there is only one region")
    else:
        tables |= edge_tables(cohort, design, regions)
        if "networkedges" not in tables:
            skipped["networkedges"] = "the regions are not assigned to networks"

    facts = FindingsFacts(
        findings_adjusted_for=design.adjusted_for,
        inseparable_confounds=design.inseparable,
        adjusted_for_local_motion=any(series.motion.size for series in films),
        findings_families=len(design.signs),
        findings_draws=draws,
        findings_constants=_constants(),
        skipped_findings=skipped,
        share_differing=shares,
        differs_throughout=[label for label, share in shares.items() if share > MOST_OF_THE_FILM],
    )
    return Result(tables=tables, facts=(facts,))


def _testable_films(cohort: Cohort, design: Design, adjust_motion: bool) -> tuple[list[FilmSeries], dict[str, str]]:
    """Return the films in which the groups can be compared, and what is skipped for want of one."""
    films = [FilmSeries(cohort, shown, design, adjust_motion) for shown in cohort.films()]
    if not films:
        return [], dict.fromkeys(OVER_TIME, "the runs are not time-locked")
    testable = [series for series in films if series.design.model.testable]
    if not testable:
        return [], dict.fromkeys(OVER_TIME, TOO_FEW)
    return testable, {f"run {series.label}": TOO_FEW for series in films if series not in testable}


def _pick_moments(films: list[FilmSeries]) -> list[Picking]:
    """Search the films in which anything can be tested, and pick their moments at one error rate for all."""
    searches = [searched for searched in map(Search.of, films) if searched.own.error.any()]
    if not searches:
        return []
    yardstick = Yardstick.of(searches)
    return [Picking.of(searched, yardstick) for searched in searches]


def _condition_tables(
    films: list[FilmSeries], conditions: dict[str, pd.DataFrame], regions: pd.DataFrame, skipped: dict[str, str]
) -> dict[str, pd.DataFrame]:
    """Return the table `conditions`, if there are any to test. Add to `skipped`."""
    comparisons = []
    for series in films:
        if series.label not in conditions:
            continue
        for events in by_source(conditions[series.label]):
            predictors = regressors(events, series.times)
            constant = predictors.columns[np.ptp(predictors.to_numpy(), axis=0) < 1e-6]
            skipped |= {f"condition {name}": "it does not vary during the film" for name in constant}
            if len(constant) < predictors.shape[1]:
                comparisons += compare_conditions(series, predictors.drop(columns=constant), regions)
    if not comparisons:
        skipped["conditions"] = "there are no events or ratings that vary during the film"
        return {}
    return {"conditions": corrected(comparisons)}


def _constants() -> dict[str, Any]:
    """Return the constants that a methods text quotes."""
    return {
        "alpha": ALPHA,
        "windows": list(search.WINDOWS),
        "z_threshold": search.Z_THRESHOLD,
        "shrinkage": weights.SHRINKAGE,
        "pointing_z": responses.POINTING_Z,
        "head_start": responses.HEAD_START,
        "motion_windows": [list(window) for window in film.MOTION_WINDOWS],
        "held_out_splits": held_out.SPLITS,
    }
