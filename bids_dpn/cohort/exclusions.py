"""Who and which runs are left out, and why. A reason in a table reads 'kind: detail', and is '' for those included."""

import logging
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.cohort.selection import NOT_SELECTED
from bids_dpn.cohort.target import Target
from bids_dpn.errors import DataError, listing
from bids_dpn.io.names import Name
from bids_dpn.options import groups
from bids_dpn.series.cleaning import MIN_DEGREES_OF_FREEDOM
from bids_dpn.series.loading import Loaded
from bids_dpn.series.outcome import Cause, Excluded, Failed, Measures, Reason, RunOutcome, Series
from bids_dpn.stats.scores import FEWEST_TO_CORRELATE

log = logging.getLogger(__name__)

MOTION_MEASURES = ("mean_fd", "mean_rmsd", "mean_dvars", "repaired")


def run_row(name: Name, outcome: RunOutcome | None) -> dict[str, Any]:
    """Describe a run by its name and its outcome, if it was looked at. What is unknown is NaN."""
    measures = outcome.measures if isinstance(outcome, Series) else Measures()
    return {
        "participant_id": name.participant,
        "source": name.source,
        "session": name["session"],
        "space": name["space"],
        **asdict(measures),
        "missing_regions": np.nan,
        "reason": str(outcome.reason) if isinstance(outcome, Excluded | Failed) else "",
    }


def run_table(loaded: Loaded) -> pd.DataFrame:
    """Describe every run of a task, with its share of missing regions."""
    runs = pd.DataFrame([run_row(name, loaded.outcomes.get(name.source)) for name in loaded.source.names])
    missing = pd.DataFrame({source: np.isnan(signal.values[0]) for source, signal in loaded.signals.items()})
    if not missing.empty:
        # A region that no run has, such as one outside the field of view, is nobody's fault.
        in_some_run = ~missing.all(axis=1)
        runs["missing_regions"] = runs["source"].map(missing[in_some_run].mean().fillna(1))
    return runs


def quality_reason(run: Mapping[str, Any], limits: groups.Cohort) -> Reason | None:
    """Return the first quality rule that a row of the run table breaks."""
    if run["missing_regions"] == 1:
        return Reason(Cause.NO_SIGNAL, "every region is constant or n/a")
    if limits.skip_qc:
        return None
    if run["mean_fd"] > limits.max_mean_fd:
        return Reason(Cause.HIGH_MOTION, f"mean FD {run['mean_fd']:.3f} mm, over {limits.max_mean_fd:g}")
    if run["repaired"] > limits.max_repaired:
        return Reason(Cause.REPAIRED, f"{run['repaired']:.1%}, over {limits.max_repaired:.0%}")
    if run["degrees_of_freedom"] < MIN_DEGREES_OF_FREEDOM:
        return Reason(Cause.REPAIRED, f"{max(run['degrees_of_freedom'], 0):.0f} degrees of freedom remain")
    if run["missing_regions"] > limits.max_missing_regions:
        return Reason(Cause.MISSING_REGIONS, f"{run['missing_regions']:.1%}, over {limits.max_missing_regions:.0%}")
    return None


def _screen_runs(people: pd.DataFrame, runs: pd.DataFrame, limits: groups.Cohort) -> pd.DataFrame:
    listed_fd = people["mean_fd"].where(people["mean_fd"] >= 0)
    runs = runs.assign(mean_fd=runs["mean_fd"].fillna(runs["participant_id"].map(listed_fd)))
    reasons = []
    for run in runs.to_dict("records"):
        reason = people.loc[run["participant_id"], "reason"] or run["reason"] or quality_reason(run, limits)
        reasons.append(str(reason or ""))
    included = [not reason for reason in reasons]
    return runs.assign(included=included, reason=reasons, duration=runs["volumes"] * runs["repetition_time"])


def screen(people: pd.DataFrame, runs: pd.DataFrame, limits: groups.Cohort) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Apply the quality rules. Return everyone and every run, each with `included` and `reason`.

    A person's measures are the means over their included runs or, if there are none, over all their runs.
    """
    runs = _screen_runs(people, runs, limits)
    included = runs[runs["included"]].groupby("participant_id")
    measures = [*MOTION_MEASURES, "duration", "missing_regions"]
    of_all_runs = runs.groupby("participant_id")[measures].mean()
    people = people.copy()
    people[measures] = included[measures].mean().combine_first(of_all_runs).reindex(people.index)
    people["scan_time"] = included["duration"].sum()
    people["runs"] = included.size().reindex(people.index, fill_value=0)
    first_reason = runs[runs["reason"] != ""].groupby("participant_id")["reason"].first().reindex(people.index)
    not_selected = people["reason"].where(kinds(people["reason"]) == NOT_SELECTED)
    people["reason"] = (
        not_selected.fillna(first_reason)
        .fillna("no runs: none was found for the selection")
        .where(people["runs"] == 0, "")
    )
    return people.assign(included=people["runs"] > 0), runs


def kinds(reasons: pd.Series) -> pd.Series:
    """Return the part of each reason before its colon. Where there is no reason, that is ''."""
    return reasons.astype(object).fillna("").map(lambda reason: reason.partition(":")[0])


def left_out(people: pd.DataFrame) -> str:
    """Count those who are left out, by kind of reason."""
    counts = kinds(people["reason"][people["reason"] != ""]).value_counts()
    return f"Left out: {listing(f'{kind} ({n})' for kind, n in counts.items())}."


def _check_spread(target: Target, kept: pd.DataFrame, folds: int, fold_column: str | None, excluded: str) -> None:
    """Stop unless a number varies, among enough people to correlate in every fold."""
    if len(kept) < FEWEST_TO_CORRELATE * folds or kept["family"].nunique() < 2 * folds:
        raise DataError(
            f"{len(kept)} usable participants in {kept['family'].nunique()} families have a value of {target.name}, "
            f"too few for {folds} folds.{excluded} Lower --folds, or include more participants."
        )
    usual = kept["label"].mode().iloc[0]
    if (count := kept["family"][kept["label"] != usual].nunique()) < folds:
        raise DataError(
            f"{target.name} is {usual:g} in all but {count} usable families, so there is nothing to predict."
            f"{excluded} Check --target and --include."
        )
    if fold_column and kept["fold"].nunique() < 2:
        raise DataError(f"Everyone is in one level of {fold_column}. Choose another --fold-column.")


def _check_groups(
    target: Target, kept: pd.DataFrame, folds: int | None, fold_column: str | None, excluded: str
) -> None:
    """Stop unless each group can fill the folds, if any."""
    unit = "families" if kept["family"].duplicated().any() else "participants"
    needed = 2 if fold_column or not folds else folds
    for level in target.levels:
        members = kept[kept["group"] == level]
        if (count := members["family"].nunique()) < needed:
            shortage = f"{target.name} = {level} has {count} usable {unit}"
            remedy = "Lower --folds, or include more participants." if folds else "Include more participants."
            if target.is_several:
                remedy += (
                    f" Or correct its spelling, leave it out with --include '{target.name}!={level}', or choose two "
                    f"of {listing(target.levels)} with --positive and --negative."
                )
            purpose = f"for {needed} folds" if folds else "to compare"
            raise DataError(f"{shortage}, too few {purpose}.{excluded} {remedy}")
        if fold_column and members["fold"].nunique() < 2:
            raise DataError(
                f"Everyone with {target.name} = {level} is in one level of {fold_column}, so that fold "
                "could not learn the class. Choose another --fold-column."
            )


def check_classes(
    target: Target, people: pd.DataFrame, folds: int | None = None, fold_column: str | None = None
) -> None:
    """Stop unless there are enough people for the target and any folds. Say if a fold column parts relatives."""
    kept = people[people["reason"] == ""]
    excluded = f" {left_out(people)}" if len(kept) < len(people) else ""
    if target.is_number:
        _check_spread(target, kept, 2 if fold_column or not folds else folds, fold_column, excluded)
    else:
        _check_groups(target, kept, folds, fold_column, excluded)
    if fold_column and (split := kept.groupby("family")["fold"].transform("nunique") > 1).any():
        log.warning(
            "%s separates relatives (%s). A held-out participant's relatives are left out of that fold's training.",
            fold_column,
            listing(kept.index[split], 4),
        )
