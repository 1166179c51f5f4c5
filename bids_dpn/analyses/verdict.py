"""Whether the target can be predicted, and whether the brain gets the credit.

A model that beats chance may only have seen the confounds: as covariates, or in the series, which show age, sex, site
and motion plainly. So the brain gets the credit only if the score from the series alone follows the target
among people whose confounds are alike. That is a test over people, so its power does not hang on the number of folds.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.preprocessing import SplineTransformer

from bids_dpn.analyses.facts import Verdict, VerdictFacts
from bids_dpn.analyses.held_out import held_out_design, inseparable_confounds
from bids_dpn.cohort.assembly import Sample
from bids_dpn.evaluation.metrics import summarise
from bids_dpn.stats.groups import ALPHA, t_statistics
from bids_dpn.stats.permutation import p_value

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
    """Test the brain's own score given the confounds and their baseline's score. None if nothing is left to compare.

    Of several groups, the statistic is the sum of each one's t.
    """
    if inseparable_confounds(sample):
        return None
    target = sample.cohort.target
    by_person = baseline.set_index("participant_id")
    more = _curves(sample.cohort.confounds).assign(
        **{f"baseline{end}": by_person[f"fused{end}"] for end in target.suffixes}
    )
    design = held_out_design(sample, of_model, seed, more)
    if design is None:
        return None
    if not of_model["cross_validated"].any():
        design = replace(design, widening=1.0)
    scored = of_model.set_index("participant_id").reindex(sample.members.index).dropna(subset="label")
    total, null_total = 0.0, np.zeros(len(design.orders))
    for suffix, part in zip(target.suffixes, target.outputs(scored["label"].to_numpy()), strict=True):
        of_output = replace(design, tested=part.target.design_column(part.labels))
        t, null = t_statistics(scored[[f"brain{suffix}"]].to_numpy(), of_output)
        total, null_total = total + t[0], null_total + null[:, 0]
    return float(p_value(total, null_total))


def judge(sample: Sample, predictions: pd.DataFrame, model: str, scores: pd.DataFrame, seed: int) -> list[VerdictFacts]:
    """Return the verdict on `model`, or none if it has no AUC or r. `scores` is the table of metrics."""
    target = sample.cohort.target
    lead = scores[(scores["model"] == model) & (scores["metric"] == target.scoring.lead)].squeeze()
    if pd.isna(lead["value"]):
        return []
    labelled = predictions.dropna(subset="label")
    of_model = labelled[labelled["model"] == model]
    own = summarise(target.scored_by(of_model, "brain"), target, seed).set_index("metric").loc[target.scoring.lead]
    baseline = labelled[(labelled["model"] == "confounds") & (labelled["repeat"] == 1)]
    p = _p_beyond_confounds(sample, of_model[of_model["repeat"] == 1], baseline, seed)

    verdict: Verdict = "none"
    if lead["ci_low"] > target.scoring.chance:
        verdict = "brain" if p is not None and p <= ALPHA else "confounded"
    interval = (own["ci_low"], own["ci_high"])
    return [
        VerdictFacts(verdict=verdict, brain_score=own["value"], brain_score_interval=interval, beyond_confounds_p=p)
    ]
