"""Checks that a result does not rest on covariates, site or motion."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.cohort.demographics import welch
from bids_dpn.cohort.runs import MOTION_MEASURES
from bids_dpn.errors import UsageError
from bids_dpn.evaluation.engine import Engine, Fit, under
from bids_dpn.evaluation.metrics import COMPARED, summarise
from bids_dpn.options.config import Config
from bids_dpn.options.groups import CONTROLS
from bids_dpn.stats.distance import distance_correlation_squared
from bids_dpn.stats.permutation import permutations
from bids_dpn.types import Array

COLUMNS = ["control", "model", "metric", "value", "sd", "ci_low", "ci_high", "p"]
DCOR_PERMUTATIONS = 999


def applicable(config: Config, people: pd.DataFrame, covariates: pd.DataFrame) -> tuple[list[str], dict[str, str]]:
    """Return the controls to run, and why `all` skips the others. One that was named and cannot run is an error."""
    sites = "it needs two sites (see --site-column)" if people["site"].nunique() < 2 else ""
    one_site = "it needs each group at two sites" if people.groupby("label")["site"].nunique().min() < 2 else ""
    obstacles = {
        "projection": "" if len(covariates.columns) else "there are no covariates (see --covariates)",
        "combat": sites,
        "site": sites or one_site,
        "motion": "",
        "maps": "it needs attribution (see --skip-attribution)" * config.skip_attribution,
    }
    asked = config.controls
    for name in asked:
        if obstacles.get(name):
            raise UsageError(f"--controls {name} cannot run: {obstacles[name]}.")
    wanted = [name for name in CONTROLS if name in asked or "all" in asked]
    return [name for name in wanted if not obstacles[name]], {
        name: obstacles[name] for name in wanted if obstacles[name]
    }


def adjustments(controls: Sequence[str]) -> list[str]:
    """Return the controls that change the data, after '' for the original."""
    return ["", *(name for name in ("projection", "combat") if name in controls)]


def refitted(engine: Engine, main: list[Fit], tangent: list[Fit], controls: Sequence[str], seed: int) -> pd.DataFrame:
    """Refit the model on adjusted series, and `tangent` on adjusted connectivity, where site lives."""
    jobs = [job for control in adjustments(controls) for job in under(control, main + tangent)]
    if "combat" in controls:
        jobs += under("combat-nosite", main)
    return scored(engine.table(jobs, "Fitting controls").replace({"control": {"": "original"}}), seed)


def scored(predictions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Summarise predictions as rows of the controls table."""
    table = summarise(predictions, seed, ("control", "model"))
    return table[table["metric"].isin(COMPARED)]


def site_decoding(engine: Engine, decoders: list[Fit], controls: Sequence[str]) -> pd.DataFrame:
    """Score how well held-out connectivity tells the site, before and after each adjustment."""
    table = engine.table(
        [job for control in adjustments(controls) for job in under(control, decoders)], "Decoding site"
    )
    sites = engine.cohort.people["site"]
    recall = table.groupby(["control", table["participant_id"].map(sites)])["correct"].mean().groupby("control").mean()
    values = {control or "original": recall[control] for control in adjustments(controls)} | {
        "chance": 1 / sites.nunique()
    }
    return pd.DataFrame(
        {
            "control": list(values),
            "model": decoders[0].spec.model,
            "metric": "balanced_accuracy",
            "value": list(values.values()),
        }
    )


def _motion_rows(people: pd.DataFrame, right: pd.Series, top: Array | None, seed: int) -> Iterator[dict[str, Any]]:
    contrasts = [
        (f"{measure}_positive_minus_negative", people[measure], people["label"] == 1) for measure in MOTION_MEASURES
    ]
    for metric, values, first in [
        *contrasts,
        ("mean_fd_right_minus_wrong", people["mean_fd"], right.reindex(people.index)),
    ]:
        yield {
            "metric": metric,
            "value": values[first].mean() - values[~first].mean(),
            "p": welch(values[first], values[~first])[1],
        }
    for group in people["group"].unique() if top is not None else []:
        rows = ((people["group"] == group) & people["mean_fd"].notna()).to_numpy()
        if top is not None and rows.sum() > 3:
            orders = permutations(
                np.zeros(rows.sum()), people["family"].to_numpy()[rows], DCOR_PERMUTATIONS, np.random.default_rng(seed)
            )
            value, p = distance_correlation_squared(top[rows], people["mean_fd"].to_numpy()[rows], orders)
            yield {"metric": f"dcor2_attribution_mean_fd_{group}", "value": value, "p": p}


def motion(people: pd.DataFrame, predictions: pd.DataFrame, top: Array | None, seed: int) -> pd.DataFrame:
    """Relate motion to group, to errors, and to the `top` regions' attribution (people, regions).

    A measure that the dataset does not give is NaN.
    """
    right = (predictions["predicted"] == predictions["label"]).set_axis(predictions["participant_id"])
    return pd.DataFrame(_motion_rows(people, right, top, seed)).assign(
        control="motion", model=predictions["model"].iloc[0]
    )
