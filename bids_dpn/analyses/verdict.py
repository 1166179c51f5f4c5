"""Whether the groups can be told apart, and whether the brain gets the credit.

A model that beats chance may only have seen the confounds: as covariates, or in the series, which show age, sex, site
and motion plainly. So the brain gets the credit only if the score from the series alone is higher in the positive group
among people whose confounds are alike. That is a test over people, so its power does not hang on the number of folds.
"""

from dataclasses import replace

import pandas as pd
from sklearn.preprocessing import SplineTransformer

from bids_dpn.analyses.facts import Verdict, VerdictFacts
from bids_dpn.analyses.held_out import held_out_design, inseparable_confounds
from bids_dpn.cohort.assembly import Sample
from bids_dpn.evaluation.metrics import summarise
from bids_dpn.stats.groups import ALPHA, t_statistics
from bids_dpn.stats.permutation import p_value

CHANCE = 0.5  # the AUC of guessing
PEOPLE_FOR_A_KNOT = 20
MOST_KNOTS = 6


def _curves(confounds: pd.DataFrame) -> pd.DataFrame:
    """Return splines of the continuous confounds, since neither a score nor a diagnosis need follow age in a line."""
    knots = min(len(confounds) // PEOPLE_FOR_A_KNOT, MOST_KNOTS)
    numbers = confounds.select_dtypes("number")
    continuous = numbers.loc[:, numbers.nunique() > 2]
    if knots < 2 or continuous.empty:
        return confounds[[]]
    ranks = continuous.rank(pct=True).fillna(0.5)
    curves = SplineTransformer(knots, degree=2, include_bias=False).fit_transform(ranks)
    return pd.DataFrame(curves, confounds.index).add_prefix("curve ")


def _p_beyond_confounds(sample: Sample, of_model: pd.DataFrame, baseline: pd.DataFrame, seed: int) -> float | None:
    """Test the brain's own score given the confounds and their baseline's score. None if nothing is left to compare."""
    if inseparable_confounds(sample):
        return None
    more = _curves(sample.cohort.confounds).assign(baseline=baseline.set_index("participant_id")["fused"])
    design = held_out_design(sample, of_model, seed, more)
    if design is None:
        return None
    if not of_model["cross_validated"].any():
        design = replace(design, widening=1.0)
    scores = of_model.set_index("participant_id")["brain"].reindex(sample.members.index).dropna()
    t, null = t_statistics(scores.to_numpy()[:, None], design)
    return float(p_value(t[0], null[:, 0]))


def judge(sample: Sample, predictions: pd.DataFrame, model: str, scores: pd.DataFrame, seed: int) -> list[VerdictFacts]:
    """Return the verdict on `model`, or none if it has no AUC. `scores` is the table of metrics."""
    auc = scores[(scores["model"] == model) & (scores["metric"] == "auc")].squeeze()
    if pd.isna(auc["value"]):
        return []
    labelled = predictions.dropna(subset="label")
    of_model = labelled[labelled["model"] == model]
    own = summarise(of_model.assign(fused=of_model["brain"]), sample.cohort.target, seed).set_index("metric").loc["auc"]
    baseline = labelled[(labelled["model"] == "confounds") & (labelled["repeat"] == 1)]
    p = _p_beyond_confounds(sample, of_model[of_model["repeat"] == 1], baseline, seed)

    verdict: Verdict = "none"
    if auc["ci_low"] > CHANCE:
        verdict = "brain" if p is not None and p <= ALPHA else "confounded"
    interval = (own["ci_low"], own["ci_high"])
    return [VerdictFacts(verdict=verdict, brain_auc=own["value"], brain_auc_interval=interval, beyond_confounds_p=p)]
