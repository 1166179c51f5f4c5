"""Controls that fit again: on adjusted data, and with each site left out."""

import pandas as pd

from bids_dpn.cohort.splits import by_column
from bids_dpn.evaluation.engine import Fit, under
from bids_dpn.evaluation.metrics import summarise
from bids_dpn.evaluation.scheme import Scheme
from bids_dpn.models.kinds import SITE_DECODER

ORIGINAL = ""  # the control of a fit on unadjusted data


def _scored(predictions: pd.DataFrame, scheme: Scheme) -> pd.DataFrame:
    """Summarise predictions as rows of the controls table."""
    target = scheme.engine.cohort.target
    table = summarise(predictions, target, scheme.seed, ("control", "model"))
    return table[table["metric"].isin(target.scoring.compared)]


def adjusted(scheme: Scheme, main: list[Fit], adjustments: list[str]) -> pd.DataFrame:
    """Refit the model on adjusted series, and `tangent` on adjusted connectivity, where site lives."""
    original = main + scheme.fits("tangent", scheme.splits())
    fits = [fit for control in [ORIGINAL, *adjustments] for fit in under(control, original)]
    if "combat" in adjustments:
        fits += under("combat-nosite", main)
    predictions = scheme.engine.table(fits, "Fitting controls")
    return _scored(predictions.replace({"control": {ORIGINAL: "original"}}), scheme)


def site_decoding(scheme: Scheme, adjustments: list[str]) -> pd.DataFrame:
    """Score how well held-out connectivity tells the site, before and after each adjustment."""
    controls, sites = [ORIGINAL, *adjustments], scheme.engine.cohort.people["site"]
    decoders = scheme.fits(SITE_DECODER, scheme.random_splits())
    table = scheme.engine.table([fit for control in controls for fit in under(control, decoders)], "Decoding site")
    recall = table.groupby(["control", table["participant_id"].map(sites)])["correct"].mean()
    balanced = recall.groupby("control").mean()
    values = {control or "original": balanced[control] for control in controls}
    values["chance"] = 1 / sites.nunique()
    rows = pd.DataFrame({"control": list(values), "value": list(values.values())})
    return rows.assign(model=SITE_DECODER, metric="balanced_accuracy")


def leave_one_site_out(scheme: Scheme) -> pd.DataFrame:
    """Score the model and `tangent` with each site as a fold."""
    cohort = scheme.engine.cohort
    splits = by_column(cohort.people["site"], cohort.families)
    main, _ = scheme.tuned(scheme.fits(scheme.options.model, splits))
    predictions = scheme.engine.table(main + scheme.fits("tangent", splits), "Leaving each site out")
    return _scored(predictions.assign(control="leave-one-site-out"), scheme)
