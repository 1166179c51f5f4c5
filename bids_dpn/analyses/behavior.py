"""How held-out attribution relates to behavioural scores, within the cases or within each group."""

from collections import defaultdict

import pandas as pd

from bids_dpn.analyses import severity
from bids_dpn.analyses.explanation import Explanation
from bids_dpn.analyses.facts import BehaviorFacts
from bids_dpn.analyses.result import Result
from bids_dpn.analyses.severity import EVERYONE
from bids_dpn.attribution import behavior
from bids_dpn.attribution.regions import TOP_REGIONS
from bids_dpn.cohort.assembly import Sample
from bids_dpn.stats.plsc import DRAWS


def _latent_features(size: pd.DataFrame, in_events: pd.DataFrame, regions: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """Choose the brain's side of PLSC, and name it. `size` is each person's attribution in each region."""
    if len(in_events.columns):
        return "events", in_events
    if "network" in regions:
        return "networks", size.T.groupby(regions["network"].to_numpy()).mean().T
    return "top regions", size[size.mean().nlargest(TOP_REGIONS).index]


def _top_region_means(sizes: dict[str, pd.DataFrame], ranked: pd.DataFrame, group: str) -> pd.DataFrame:
    """Return (people, paths): the mean attribution of the group's top regions; for everyone, by their mean rank."""
    of_group = ranked if group == EVERYONE else ranked[ranked["group"] == group]
    means = {}
    for path, part in of_group.groupby("path", sort=False):
        ranks = part.groupby("name", sort=False)["rank"].mean()
        means[path] = sizes[path][ranks.index[ranks.rank(method="first") <= TOP_REGIONS]].mean(axis=1)
    return pd.DataFrame(means)


def _correlations(top_means: pd.DataFrame, fingerprints: pd.DataFrame, scored: behavior.Scored) -> pd.DataFrame:
    partial = behavior.correlations(top_means, scored, "partial")
    partial = partial.assign(path=partial["feature"], feature="top regions")
    spearman = behavior.correlations(fingerprints, scored, "spearman").assign(path="fused")
    return pd.concat([partial, spearman])


def relate_to_behavior(
    sample: Sample,
    explanation: Explanation,
    in_events: pd.DataFrame,
    scores: pd.DataFrame,
    groups: dict[str, pd.Index],
    seed: int,
) -> Result:
    """Return the correlations and PLSC within those of the `groups` whose attribution this is.

    `in_events` has each person's attribution by event.
    """
    attributions = explanation.attributions
    folds = attributions.runs.groupby("participant_id")["fold"].first()
    explained = {EVERYONE, *attributions.runs["group"]}
    groups = {group: members for group, members in groups.items() if group in explained}
    sizes = {path: sample.by_person(size) for path, size in attributions.size.items()}
    fingerprints = sample.by_person(attributions.median["fused"])
    kind, latent = _latent_features(sizes["fused"], in_events, sample.regions)

    parts = defaultdict(list)
    for group, members in groups.items():
        scored = severity.scored(sample, scores, members, folds)
        top_means = _top_region_means(sizes, explanation.tables["regions"], group)
        tables = {
            "behavior": _correlations(top_means, fingerprints, scored),
            "behaviorpoints": behavior.partial_points(top_means["fused"], scored),
            **behavior.plsc_tables(latent, scored, seed),
        }
        for suffix, table in tables.items():
            parts[suffix].append(table.assign(group=group)[["group", *table]])
    return Result(
        tables={suffix: pd.concat(by_group) for suffix, by_group in parts.items()},
        facts=(BehaviorFacts(latent_features=kind, plsc_draws=DRAWS),),
    )
