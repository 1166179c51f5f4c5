"""From runs and the question to the cohort, with a reason for everyone who is left out."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.cohort.alignment import commonest, resample
from bids_dpn.cohort.data import Cohort
from bids_dpn.cohort.question import Question
from bids_dpn.cohort.runs import MOTION_MEASURES, exclusion
from bids_dpn.cohort.segments import Segment
from bids_dpn.errors import DataError, listing
from bids_dpn.io.files import digest, writing
from bids_dpn.options.config import Config
from bids_dpn.types import Array

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    """The cohort, the tables of all people and runs seen, and a key for all that a fit can see except labels."""

    cohort: Cohort
    people: pd.DataFrame
    runs: pd.DataFrame
    key: str

    @property
    def used_runs(self) -> pd.DataFrame:
        """The rows of the cohort's runs, in its order."""
        return self.runs[self.runs["included"]].reset_index(drop=True)


def screen(question: Question, runs: pd.DataFrame, config: Config) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Apply the quality rules. Return everyone and every run, each with `included` and `reason`."""
    people, owner = question.people.copy(), runs["participant_id"]
    runs = runs.assign(mean_fd=runs["mean_fd"].fillna(owner.map(people["mean_fd"].where(people["mean_fd"] >= 0))))
    reasons = [people.loc[run["participant_id"], "reason"] or exclusion(run, config) for run in runs.to_dict("records")]
    runs = runs.assign(
        included=[not reason for reason in reasons], reason=reasons, duration=runs["volumes"] * runs["repetition_time"]
    )
    kept = runs[runs["included"]].groupby("participant_id")
    measures = [*MOTION_MEASURES, "duration"]
    people[measures] = (
        kept[measures].mean().combine_first(runs.groupby("participant_id")[measures].mean()).reindex(people.index)
    )
    people["runs"] = kept.size().reindex(people.index, fill_value=0)
    by_run = runs[runs["reason"] != ""].groupby("participant_id")["reason"].first().reindex(people.index)
    people["reason"] = by_run.fillna("no runs: none was found for the selection").where(people["runs"] == 0, "")
    return people.assign(included=people["runs"] > 0), runs


def kinds(reasons: pd.Series) -> pd.Series:
    """Return the part of each reason before its colon."""
    return reasons.str.partition(":")[0] if len(reasons) else reasons


def left_out(people: pd.DataFrame) -> str:
    """Count those who are left out, by kind of reason."""
    counts = kinds(people["reason"][people["reason"] != ""]).value_counts()
    return f"Left out: {listing(f'{kind} ({n})' for kind, n in counts.items())}."


def check_classes(question: Question, people: pd.DataFrame, config: Config) -> None:
    """Stop unless each class can fill the folds, and a fold column keeps families together."""
    kept = people[people["reason"] == ""]
    unit = "families" if kept["family"].duplicated().any() else "participants"
    needed = 2 if config.fold_column else config.folds
    excluded = f" {left_out(people)}" if len(kept) < len(people) else ""
    for level in (question.positive, question.negative):
        members = kept[kept["group"] == level]
        if (count := members["family"].nunique()) < needed:
            raise DataError(
                f"{question.target} = {level} has {count} usable {unit}, too few for {needed} folds.{excluded} Lower "
                "--folds, or include more participants."
            )
        if config.fold_column and members["fold"].nunique() < 2:
            raise DataError(
                f"Everyone with {question.target} = {level} is in one level of {config.fold_column}, so that fold "
                "could not learn the class. Choose another --fold-column."
            )
    if config.fold_column and (split := kept.groupby("family")["fold"].transform("nunique") > 1).any():
        log.warning(
            "%s separates relatives (%s). A held-out participant's relatives are left out of that fold's training.",
            config.fold_column,
            listing(kept.index[split], 4),
        )


def _mapped(runs: list[Array], work: Path) -> np.memmap:
    """Lay runs end to end in a file named by their content, without a second copy in memory, and map it."""
    shape = sum(map(len, runs)), runs[0].shape[1]
    if not (path := work / "cohorts" / f"{digest(shape, *runs)}.npy").exists():
        with writing(path) as partial, partial.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
            file.writelines(np.ascontiguousarray(run, "<f4").data for run in runs)
    return np.load(path, mmap_mode="r")


def assemble(
    question: Question,
    people: pd.DataFrame,
    runs: pd.DataFrame,
    series: Mapping[str, Array],
    work: Path,
    tr: float | None = None,
    segment: Segment | None = None,
) -> Sample:
    """Resample the included runs to `tr`, by default the commonest, and map them from a file that all workers share."""
    used, members = runs[runs["included"]], people[people["included"]]
    tr = tr or commonest(used["repetition_time"])
    whole = [resample(series[run.source], run.repetition_time, tr) for run in used.itertuples()]
    parts = list(map(segment.cut, whole)) if segment else whole
    cohort = Cohort.of(
        parts,
        members.index.get_indexer(used["participant_id"]),
        members[["label", "family", "site", "mean_fd", "duration"]],
        question.covariates.loc[members.index],
        tr,
    )
    cohort = replace(cohort, series=(packed := _mapped(parts, work)))
    key = digest(
        Path(str(packed.filename)).name,
        cohort.lengths,
        cohort.owners,
        tr,
        cohort.people.drop(columns="label").to_csv(),
        cohort.covariates.to_csv(),
        cohort.covariates.dtypes.tolist(),
    )
    return Sample(cohort, people, runs, key)
