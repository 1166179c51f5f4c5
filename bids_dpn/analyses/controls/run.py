"""Which controls can run, and running them into one table."""

import numpy as np
import pandas as pd

from bids_dpn.analyses.controls import maps, refits
from bids_dpn.analyses.controls.motion import motion_checks
from bids_dpn.analyses.facts import ControlFacts
from bids_dpn.analyses.performance import Performance
from bids_dpn.analyses.result import Result
from bids_dpn.attribution.summaries import Attributions
from bids_dpn.cohort.assembly import Sample
from bids_dpn.errors import UsageError
from bids_dpn.evaluation.scheme import Scheme
from bids_dpn.options.groups import CONTROLS

COLUMNS = ["control", "model", "metric", "value", "sd", "ci_low", "ci_high", "p"]


def _obstacles(people: pd.DataFrame, covariates: pd.DataFrame, *, explained: bool) -> dict[str, str]:
    """Say why each control that cannot run cannot."""
    obstacles = {}
    if covariates.columns.empty:
        obstacles["projection"] = "there are no covariates (see --covariates)"
    if people["site"].nunique() < 2:
        obstacles["combat"] = obstacles["site"] = "it needs two sites (see --site-column)"
    elif people.groupby("group")["site"].nunique().min() < 2:
        obstacles["site"] = "it needs each group at two sites"
    if not explained:
        obstacles["maps"] = "it needs attribution (see --skip-attribution)"
    return obstacles


def applicable(asked: list[str], people: pd.DataFrame, covariates: pd.DataFrame, *, explained: bool) -> ControlFacts:
    """Return the controls to run, and why `all` skips the others. One that was named and cannot run is an error."""
    obstacles = _obstacles(people, covariates, explained=explained)
    for name in asked:
        if name in obstacles:
            raise UsageError(f"--controls {name} cannot run: {obstacles[name]}.")
    wanted = [name for name in CONTROLS if name in asked or "all" in asked]
    return ControlFacts(
        controls=[name for name in wanted if name not in obstacles],
        skipped_controls={name: obstacles[name] for name in wanted if name in obstacles},
    )


def run_controls(
    sample: Sample, scheme: Scheme, performance: Performance, attributions: list[Attributions], ig_steps: int
) -> Result:
    """Run the controls that the scheme's options ask for. `attributions` has those of each output, if any."""
    cohort, model = sample.cohort, scheme.options.model
    facts = applicable(list(scheme.options.controls), sample.members, cohort.covariates, explained=bool(attributions))
    adjustments: list[str] = [name for name in ("projection", "combat") if name in facts.controls]
    tables = []
    if adjustments:
        tables.append(refits.adjusted(scheme, performance.fits, adjustments))
    if (adjustments or "site" in facts.controls) and cohort.people["site"].nunique() > 1:
        tables.append(refits.site_decoding(scheme, adjustments))
    if "site" in facts.controls:
        tables.append(refits.leave_one_site_out(scheme))
    if "motion" in facts.controls:
        checks = motion_checks(sample, performance.predictions, attributions, scheme.seed)
        tables.append(checks.assign(control="motion", model=model))
    if "maps" in facts.controls and attributions:
        size = np.mean([of_output.size["fused"] for of_output in attributions], axis=0)
        removed = maps.removal(scheme.engine, performance.fits, cohort.per_person(size))
        shuffled = maps.shuffled_labels(scheme.engine, performance.fits[0], ig_steps)
        tables.append(pd.concat([removed, shuffled]).assign(control="maps", model=model))
    if not tables:
        return Result(facts=(facts,))
    return Result(tables={"controls": pd.concat(tables).reindex(columns=COLUMNS)}, facts=(facts,))
