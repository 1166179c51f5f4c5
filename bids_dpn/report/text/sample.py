"""Methods text on who was analysed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from bids_dpn.cohort.exclusions import kinds
from bids_dpn.cohort.matched_sample import NOT_MATCHED
from bids_dpn.cohort.matching import LARGEST_DIFFERENCE
from bids_dpn.cohort.resampling import needs_resampling
from bids_dpn.cohort.selection import NOT_SELECTED
from bids_dpn.report.names import in_words, joined
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import rows_where
from bids_dpn.series.outcome import Cause

MOST_SITES = 40
SIGNS = {
    "=": "was",
    "==": "was",
    "!=": "was not",
    "<": "was under",
    "<=": "was at most",
    ">": "was over",
    ">=": "was at least",
}
BECAUSE = {
    Cause.UNREADABLE: "because their data could not be read",
    Cause.TOO_MUCH_MOTION: "because they moved too much for their data to be cleaned",
    Cause.HIGH_MOTION: "for head motion",
    Cause.REPAIRED: "because too many volumes needed repair",
    Cause.MISSING_REGIONS: "because too many regions were missing",
    Cause.NO_SIGNAL: "because their series held no signal",
    Cause.TOO_SHORT: "because their runs were too short",
    Cause.TIMING_LOST: "because the timing of their volumes was unknown",
    NOT_MATCHED: "for want of a match",
    "no runs": "because they had no run of this task",
    "missing label": "because their {target} was unknown",
    "missing fold": "because they were assigned to no fold",
    "in neither group": "because they were in neither group",
    "trained on": "because every saved model had been trained on them or on a relative",
}


def _condition(text: str) -> str:
    """Spell a condition of --include as a clause."""
    return re.sub(r"\s*(!=|<=|>=|==?|<|>)\s*", lambda sign: f" {SIGNS[sign[1]]} ", text, count=1)


def _criteria(include: list[str]) -> str:
    """Join the conditions. The values that one column may have are alternatives."""
    clauses: dict[str, list[str]] = defaultdict(list)
    for condition in include:
        if equality := re.fullmatch(r"([^!<>=]+)==?(.*)", condition):
            clauses[f"{equality[1].strip()} was "].append(equality[2].strip())
        else:
            clauses[_condition(condition)] = []
    return joined(start + " or ".join(values) for start, values in clauses.items())


def _selection(summary: Summary, people: pd.DataFrame) -> Iterator[str]:
    """Say who was selected, and how many of those were left out for each reason."""
    counts = kinds(people["reason"].dropna()).value_counts()
    selected = len(people) - counts.get(NOT_SELECTED, 0)
    if selected < len(people):
        criteria = f" whose {_criteria(summary.options['include'])}" if summary.options.get("include") else ""
        yield f"Of {len(people):,} participants, we selected {selected:,}{criteria}."
    reasons: list[str] = []
    for kind, count in counts.drop(NOT_SELECTED, errors="ignore").items():
        because = BECAUSE.get(kind, f"({kind})").replace("{target}", summary.study.target)
        who = "" if reasons else " participants" if count > 1 else " participant"
        reasons.append(f"{count:,}{who} {because}")
    if reasons:
        yield f"To reach that sample, we excluded {joined(reasons)}."


def _sites(included: pd.DataFrame) -> Iterator[str]:
    counts = included["site"].value_counts().sort_index() if "site" in included else pd.Series()
    if len(counts) == 1:
        yield f"They were scanned at the site {counts.index[0]}."
    elif len(counts) > MOST_SITES:
        yield f"They were scanned at {len(counts)} sites."
    elif len(counts):
        yield f"They were scanned at {len(counts)} sites: {joined(f'{site} (n = {n})' for site, n in counts.items())}."


def _description(summary: Summary, included: pd.DataFrame) -> Iterator[str]:
    ages = included["age"].dropna() if "age" in included else pd.Series()
    if len(ages) > 1 and summary.study.target.casefold() != "age":
        yield f"Their mean age was {ages.mean():.1f} (SD {ages.std():.1f})."
    yield from _sites(included)
    if "family" in included and (families := included["family"].nunique()) < len(included):
        yield f"They belonged to {families:,} families."


def _screening(options: dict[str, Any], runs: pd.DataFrame) -> str:
    """Name the limits that runs had to meet, except those that could be checked for no run."""
    if options["skip_qc"]:
        return "Nobody was excluded for motion or coverage."
    rules = {
        "mean_fd": f"mean framewise displacement over {options['max_mean_fd']:g} mm",
        "repaired": f"over {options['max_repaired']:.0%} of volumes repaired",
        "missing_regions": f"over {options['max_missing_regions']:.0%} of regions missing",
    }
    included = rows_where(runs, included=True)
    applied = []
    for measure, rule in rules.items():
        if runs[measure].isna().all():
            continue
        if included[measure].isna().any():
            applied.append(f"{rule} (where known)")
        else:
            applied.append(rule)
    return f"Runs were screened {joined(f'for {rule}' for rule in applied)}."


def _question(summary: Summary, included: pd.DataFrame) -> Iterator[str]:
    study = summary.study
    if summary.target.is_number:
        values = included["value"].dropna()
        spread = ""
        if len(values) > 1:
            spread = f" (mean {values.mean():.3g}, SD {values.std():.3g}, range {values.min():g} to {values.max():g})"
        yield (
            f"We related {study.target}{spread} to brain activity in {len(values):,} participants, during the task "
            f"{study.task}."
        )
        yield from _description(summary, included)
        return
    first, *others = (f"{level} (n = {len(rows_where(included, group=level))})" for level in study.levels)
    yield (
        f"We compared participants whose {study.target} was {first} with those for whom it was {' or '.join(others)}, "
        f"during the task {study.task}."
    )
    yield from _description(summary, included)
    for level, pooled in study.pooled.items():
        yield f"The group {level} pooled the levels {joined(pooled)}."
    if study.cut_from:
        yield f"The groups were ranges of {in_words(study.cut_from)}, which was therefore not treated as a confound."
    if matched_on := summary.options.get("match"):
        yield (
            f"The groups were matched one to one on {in_words(matched_on)}: exactly on categories, and on numbers by "
            "the least total distance within the largest subsample in which every standardised difference was under "
            f"{LARGEST_DIFFERENCE:g}. Matched participants shared a fold."
        )


def sample_methods(summary: Summary, people: pd.DataFrame, runs: pd.DataFrame) -> Iterator[str]:
    """Describe the question, who was left out, and the runs of the others."""
    study = summary.study
    yield from _question(summary, rows_where(people, included=True))
    for segment in summary.options["segments"]:
        yield f"Only volumes {segment} were used, z-scored again."
    yield _screening(summary.options, runs)
    yield from _selection(summary, people)
    used = rows_where(runs, included=True)
    resampled = sum(needs_resampling(tr, study.repetition_time) for tr in used["repetition_time"])
    if resampled:
        yield f"{resampled} of the {len(used)} runs were resampled to a repetition time of {study.repetition_time:g} s."
    else:
        yield f"The repetition time was {study.repetition_time:g} s."
    if summary.model and used["participant_id"].duplicated().any():
        yield "The model's scores were averaged over each participant's runs."
