"""Running every test of the signal that a cohort allows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.analyses.findings import film, held_out, power, responses, search, weights
from bids_dpn.analyses.findings.columns import Comparison, as_correlations, corrected
from bids_dpn.analyses.findings.conditions import by_source, compare_conditions, regressors
from bids_dpn.analyses.findings.design import DRAWS, Contrast, Design, contrasts_of, inseparable_in
from bids_dpn.analyses.findings.edges import compare_edges
from bids_dpn.analyses.findings.expression import Expression, expression_in, named
from bids_dpn.analyses.findings.facts import FindingsFacts
from bids_dpn.analyses.findings.film import FilmSeries
from bids_dpn.analyses.findings.moments import Picking
from bids_dpn.analyses.findings.search import Search
from bids_dpn.analyses.findings.synchrony import compare_synchrony
from bids_dpn.analyses.findings.timeline import timeline_tables
from bids_dpn.analyses.findings.yardstick import Yardstick
from bids_dpn.analyses.result import Result
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.target_number import TESTED_WITHIN
from bids_dpn.stats.groups import ALPHA
from bids_dpn.stats.power import POWER

OVER_TIME = ("moments", "responses", "conditions", "synchrony")
OF_EDGES = ("edges", "networkedges")
MOST_OF_THE_FILM = 0.5
TOO_FEW = "too few families are left to compare after the adjustment"


@dataclass(frozen=True, kw_only=True)
class Findings(Result):
    """`expression` is (people, findings): how strongly each person shows each moment and each other kind."""

    expression: pd.DataFrame


def find_in_signal(
    cohort: Cohort,
    regions: pd.DataFrame,
    confounds: pd.DataFrame,
    conditions: dict[str, pd.DataFrame],
    seed: int,
    *,
    adjust_motion: bool = True,
    draws: int = DRAWS,
) -> Findings:
    """Test when, where and in which direction the series differ with the target. Everyone must have a label.

    `regions` has index, name and perhaps network. `confounds` has a row for each person, by id.
    `conditions` has, by film label, events with onset, duration, condition, amplitude and perhaps source. With
    `adjust_motion`, tests over time also adjust for motion around that time. A test that cannot run has no table, and
    a reason in the facts.
    """
    regions = regions.filter(["index", "name", "network"]).reset_index(drop=True)
    contrasts = contrasts_of(cohort, confounds, seed, draws)
    designs = [contrast.design for contrast in contrasts]
    films, skipped = _testable_films(contrasts, adjust_motion)
    tables: dict[str, pd.DataFrame] = {}
    expression: Expression = {}
    detectable: dict[str, float | None] = {}

    pickings = _pick_moments(films)
    shares = _shares_differing(pickings)
    if pickings:
        tables, expression = timeline_tables(pickings, regions)
        detectable["moments"] = power.detectable_response(pickings)
    elif films:
        skipped |= dict.fromkeys(["moments", "responses"], "too few people have data at any one time")
    del pickings  # they hold as much as half the series, which the edges of a large cohort need room for

    comparisons: dict[str, list[Comparison]] = {}
    if films:
        comparisons |= _compare_conditions(films, conditions, regions, skipped)
        comparisons["synchrony"] = [compare_synchrony(series, regions) for series in films]
    comparisons |= _compare_edges(cohort, designs, regions, skipped)
    for name, of_kind in comparisons.items():
        table = corrected(of_kind)
        tables[name] = table if name == "conditions" else as_correlations(table)
        expression |= expression_in(name, of_kind, table)
        detectable[name] = power.detectable_in(of_kind)

    facts = FindingsFacts(
        findings_adjusted_for=list(dict.fromkeys(name for design in designs for name in design.adjusted_for)),
        inseparable_confounds=inseparable_in(contrasts),
        adjusted_for_local_motion=any(series.motion.size for series in films),
        findings_families=cohort.families.max() + 1,
        findings_draws=draws,
        findings_constants=_constants(),
        skipped_findings=skipped,
        detectable_effects=detectable,
        share_differing=shares,
        differs_throughout=[label for label, share in shares.items() if share > MOST_OF_THE_FILM],
    )
    return Findings(tables=tables, facts=(facts,), expression=pd.DataFrame(expression, cohort.people.index))


def _testable_films(contrasts: list[Contrast], adjust_motion: bool) -> tuple[list[FilmSeries], dict[str, str]]:
    """Return each contrast's films in which it can be tested, and what is skipped for want of one."""
    films = [
        FilmSeries(cohort, shown, design, adjust_motion) for cohort, design in contrasts for shown in cohort.films()
    ]
    if not films:
        return [], dict.fromkeys(OVER_TIME, "the runs are not time-locked")
    testable = [series for series in films if series.design.model.testable]
    if not testable:
        return [], dict.fromkeys(OVER_TIME, TOO_FEW)
    skipped = [series for series in films if series not in testable]
    return testable, {
        named(f"run {series.label}" if series.label else "the film", series.design): TOO_FEW for series in skipped
    }


def _compare_edges(
    cohort: Cohort, designs: list[Design], regions: pd.DataFrame, skipped: dict[str, str]
) -> dict[str, list[Comparison]]:
    """Test the edges by every design that can be. Add to `skipped`."""
    testable = [design for design in designs if design.model.testable]
    if not testable or cohort.n_regions < 2:
        skipped |= dict.fromkeys(OF_EDGES, "there is only one region" if testable else TOO_FEW)
        return {}
    skipped |= {named("edges", design): TOO_FEW for design in designs if not design.model.testable}
    comparisons = compare_edges(cohort, testable, regions)
    if "networkedges" not in comparisons:
        skipped["networkedges"] = "the regions are not assigned to networks"
    return comparisons


def _pick_moments(films: list[FilmSeries]) -> list[Picking]:
    """Search the films in which anything can be tested, and pick their moments at one error rate for all."""
    searches = [searched for searched in map(Search.of, films) if searched.own.error.any()]
    if not searches:
        return []
    yardstick = Yardstick.of(searches)
    return [Picking.of(searched, yardstick) for searched in searches]


def _shares_differing(pickings: list[Picking]) -> dict[str, float]:
    """Return, for each film, the largest share of it in which any contrast differs."""
    shares: dict[str, float] = {}
    for picking in pickings:
        label = picking.search.series.label
        shares[label] = max(picking.share_differing, shares.get(label, 0))
    return shares


def _compare_conditions(
    films: list[FilmSeries], conditions: dict[str, pd.DataFrame], regions: pd.DataFrame, skipped: dict[str, str]
) -> dict[str, list[Comparison]]:
    """Test the `conditions`, if there are any. Add to `skipped`."""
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
    return {"conditions": comparisons}


def _constants() -> dict[str, Any]:
    """Return the constants that a methods text quotes."""
    return {
        "alpha": ALPHA,
        "winsorised_at": TESTED_WITHIN,
        "windows": list(search.WINDOWS),
        "z_threshold": search.Z_THRESHOLD,
        "shrinkage": weights.SHRINKAGE,
        "pointing_z": responses.POINTING_Z,
        "head_start": responses.HEAD_START,
        "motion_windows": [list(window) for window in film.MOTION_WINDOWS],
        "held_out_splits": held_out.SPLITS,
        "power": POWER,
        "power_window": power.WINDOW,
    }
