"""Whether behavioural scores follow the held-out prediction, and each person's expression of the findings.

Both are tested within a group, or given the number that is the target. Otherwise any score that differs with the
target would correlate, since the model learned the target and the findings were chosen by it.
"""

import logging

import pandas as pd

from bids_dpn.analyses.result import Result
from bids_dpn.attribution import behavior
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.levels import is_control
from bids_dpn.cohort.target import UNLABELLED
from bids_dpn.errors import listing
from bids_dpn.stats.correlation import FEWEST_DEGREES_OF_FREEDOM
from bids_dpn.stats.linear import basis, with_intercept

log = logging.getLogger(__name__)

EVERYONE = "everyone"
COLUMNS = ["group", "feature", "score", "n", "r", "p", "p_fdr", "significant"]


def scored_groups(sample: Sample, within: str) -> dict[str, pd.Index]:
    """Return the people among whom scores are related, by the group's name. `within` is cases or each."""
    target, groups = sample.cohort.target, sample.members["group"].astype(object).fillna(UNLABELLED)
    if target.is_number:
        return {EVERYONE: groups.index}
    wanted = list(target.levels)
    if within == "cases":
        wanted = [level for level in wanted if not is_control(level)] if target.is_several else [target.positive]
    present = list(groups.unique())
    return {name: groups.index[groups == name] for name in [level for level in wanted if level in present] or present}


def scored(sample: Sample, scores: pd.DataFrame, people: pd.Index, folds: pd.Series | None = None) -> behavior.Scored:
    """Return these people's scores, with what is adjusted for: confounds, filler, any folds, and a numeric target."""
    cohort = sample.cohort
    covariates = cohort.confounds.assign(**sample.missingness).drop(columns=list(scores), errors="ignore")
    if folds is not None:
        covariates["fold"] = folds
    if cohort.target.is_number:
        covariates["the target"] = cohort.people["label"]
    return behavior.Scored(scores.loc[people], covariates.loc[people], sample.members["family"])


def warn_of_few_scores(sample: Sample, scores: pd.DataFrame, within: str, folds: int) -> None:
    """Name the scores that too few people have for a test, given that `folds` are adjusted for too."""
    for group, people in scored_groups(sample, within).items():
        of_group = scored(sample, scores, people)
        counts = {}
        for name, values in of_group.scores.items():
            known = values.dropna()
            covariates, _ = of_group.given(known.index)
            rank = basis(with_intercept(covariates)).shape[1] if len(known) else 1
            if len(known) < rank + max(folds, 1) + FEWEST_DEGREES_OF_FREEDOM or known.nunique() < 2:
                counts[name] = f"{name} ({len(known)} people, {known.nunique()} values)"
        if counts:
            log.warning(
                "Too few scores for a test among %s, once the confounds are adjusted for: %s. They will be n/a. "
                "Check --behavior and its table, or adjust for less with --adjust.",
                group,
                listing(counts.values()),
            )


def _predicted(sample: Sample, predictions: pd.DataFrame) -> pd.DataFrame:
    """Return (people, outputs): each person's held-out score from the series alone."""
    target = sample.cohort.target
    names = [f"prediction of {level}" for level in target.levels] if target.is_several else ["prediction"]
    return predictions[[f"brain{suffix}" for suffix in target.suffixes]].set_axis(names, axis=1)


def relate_severity(
    sample: Sample, expression: pd.DataFrame, predictions: pd.DataFrame | None, scores: pd.DataFrame, within: str
) -> Result:
    """Return `severity`, and the `expression` behind it. `predictions` are the main model's, one for each person."""
    features, folds = expression.reindex(sample.members.index), None
    if predictions is not None:
        by_person = predictions.set_index("participant_id")
        features, folds = _predicted(sample, by_person).reindex(features.index).join(features), by_person["fold"]
    if features.columns.empty:
        return Result()
    parts = []
    for group, people in scored_groups(sample, within).items():
        of_group = features.loc[people].dropna(axis=1, how="all")
        if len(of_group.columns):
            tests = behavior.correlations(of_group, scored(sample, scores, people, folds), "partial")
            parts.append(tests.assign(group=group)[COLUMNS])
    tables = {"expression": features.reset_index()}
    if parts:
        tables["severity"] = pd.concat(parts, ignore_index=True)
    return Result(tables=tables)
