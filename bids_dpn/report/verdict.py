"""The report's headline, and the cautions that a reader needs before believing it."""

from collections.abc import Iterator

import pandas as pd

from bids_dpn.cohort.exclusions import kinds
from bids_dpn.cohort.matched_sample import NOT_MATCHED
from bids_dpn.cohort.missingness import MISSING_PREFIX
from bids_dpn.cohort.selection import NOT_SELECTED
from bids_dpn.cohort.target import Target
from bids_dpn.errors import listing
from bids_dpn.formats import SPLINE
from bids_dpn.report.figures.performance import TITLES
from bids_dpn.report.names import MEASURES, joined, region_labels, variable_name
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables, rows_where
from bids_dpn.stats.groups import ALPHA

ANSWERS = {
    "brain": "Brain activity tells the groups apart.",
    "confounded": "The groups could be told apart, but not clearly better with brain activity than without it.",
    "none": "The groups could not be told apart.",
}
ANSWERS_FOR_A_NUMBER = {
    "brain": "Brain activity predicts {name}.",
    "confounded": "The model predicts {name}, but not clearly better with brain activity than without it.",
    "none": "The model could not predict {name}.",
}
UNEVEN_EXCLUSION = 0.1  # difference between the shares that the groups lost
FEW_EXCLUSIONS = 2  # so few can fall unevenly by luck


def lead_score(metrics: pd.DataFrame, model: str, target: Target) -> pd.Series | None:
    """Return a model's AUC, or its r, as `value`, `ci_low` and `ci_high`; or None if it has none."""
    rows = rows_where(metrics, model=model, metric=target.scoring.lead)
    if rows.empty or rows["value"].isna().all():
        return None
    return rows.iloc[0]


def _beats_chance(ci_low: float, target: Target) -> bool:
    """Tell whether the whole interval of a score lies above chance. A missing interval does not."""
    return ci_low > target.scoring.chance


def answer(summary: Summary, tables: Tables) -> str:
    """Say whether the target can be predicted. Results of 0.1.0 have no verdict, and so credit nothing."""
    target = summary.target
    if summary.verdict and target.is_number:
        return ANSWERS_FOR_A_NUMBER[summary.verdict.verdict].format(name=target.name)
    if summary.verdict:
        return ANSWERS[summary.verdict.verdict]
    lead = lead_score(tables["metrics"], summary.model.model, target) if summary.model else None
    if lead is None:
        return ""
    return "The groups could be told apart." if _beats_chance(lead["ci_low"], target) else ANSWERS["none"]


def _score_cautions(metrics: pd.DataFrame, model: str, target: Target) -> Iterator[str]:
    if metrics.empty:  # there is no model, or saved ones scored a cohort that has no labels
        return
    lead, confounds = lead_score(metrics, model, target), lead_score(metrics, "confounds", target)
    if lead is None and target.is_number:
        yield "No fold holds three people whose values differ, so there is no r."
    elif lead is None:
        yield "No fold holds both groups, so there is no AUC."
    elif not _beats_chance(lead["ci_low"], target):
        metric, chance = TITLES[target.scoring.lead], target.scoring.chance
        yield f"The model does no better than chance: the interval of its {metric} reaches {chance:g}."
    elif confounds is not None and lead["value"] <= confounds["value"]:
        yield "The model does no better than the confounds do without any brain data."


def _differ_in(summary: Summary, what: str) -> str:
    if summary.target.is_number:
        return f"The target, {summary.study.target}, varies with {what}."
    return f"The groups differ in {what}."


def _confound_cautions(summary: Summary, demographics: pd.DataFrame) -> Iterator[str]:
    withheld = set(summary.study.covariates) - set(summary.model.covariates_used) if summary.model else set()
    for variable in rows_where(demographics, confounded=True)["variable"]:
        name = MEASURES.get(variable, variable)
        caution = f"The groups are confounded with {name}, which alone nearly separates them."
        if summary.target.is_number:
            caution = f"The target, {summary.study.target}, is confounded with {name}, which nearly determines it."
        caution += " The brain may differ for that reason."
        if variable in withheld:
            caution += " It was not given to the model."
        yield caution


def _difference_cautions(summary: Summary, demographics: pd.DataFrame) -> Iterator[str]:
    """Name the usual confounds in which the groups differ, short of being confounded with them."""
    differing = rows_where(demographics[demographics["p"] < ALPHA], confounded=False)["variable"]
    the_target = [summary.study.target, *summary.study.cut_from]
    names = [name for name in ("age", "sex", "site") if name in differing.to_numpy() and name not in the_target]
    if not names:
        return
    caution = _differ_in(summary, joined(names))
    if summary.findings:
        unadjusted = [name for name in names if name not in summary.findings.findings_adjusted_for]
        caution += f" No test adjusts for {joined(unadjusted)}." if unadjusted else " The tests adjust for that."
    yield caution


def _findings_cautions(summary: Summary) -> Iterator[str]:
    if summary.findings and summary.findings.inseparable_confounds:
        confounds = " or ".join(MEASURES.get(name, name) for name in summary.findings.inseparable_confounds)
        yield (
            f"Adjusting for {confounds} would leave nothing to compare. Every finding in the signal is therefore one "
            f"of {summary.study.target} or {confounds}."
        )


def _motion_cautions(summary: Summary, tables: Tables) -> Iterator[str]:
    included = rows_where(tables["cohort"], included=True)
    unknown = included["mean_fd"].isna().sum()
    if unknown:
        yield (
            f"Head motion is unknown for {unknown} of {len(included)} participants, so it was neither screened nor "
            "controlled for them."
        )
    motion_test = tables["demographics"].query("variable in ['mean_fd', 'sd_fd']")
    if (motion_test["p"] < ALPHA).any() and "mean_fd" not in summary.study.cut_from:
        caution = _differ_in(summary, "head motion")
        if summary.findings and "mean_fd" in summary.findings.findings_adjusted_for:
            caution += " The tests adjust for that."
        if len(rows_where(tables["predictions"], model="confounds")):
            caution += " The confounds baseline shows how much motion and the covariates predict alone."
        yield caution


def _data_cautions(summary: Summary, tables: Tables) -> Iterator[str]:
    demographics, labels = tables["demographics"], region_labels(tables["anatomy"])
    variables = demographics["variable"]
    of_filler = variables.str.startswith(MISSING_PREFIX) | variables.isin(["missing_regions", "filled_volumes"])
    uneven = variables[of_filler & (demographics["p"] < ALPHA)]
    if len(uneven):
        described = (variable_name(variable, labels) for variable in uneven)
        caution = _differ_in(summary, f"which data are missing ({listing(described, 3)})")
        if summary.training:
            caution += " A model can see that, so compare it with the confounds baseline, which sees it too."
        yield caution
    if summary.study.copies:
        copies = "" if summary.shared else f" ({listing((' = '.join(runs) for runs in summary.study.copies), 6)})"
        yield f"Some scans stand under several ids{copies}. No split separates them, but they count more than once."
    if summary.study.repair == SPLINE:
        yield (
            "These series were made by bids_dpn 0.1.0, whose cubic splines distort repaired volumes. "
            "Extract them again from the images."
        )


def _exclusion_cautions(people: pd.DataFrame) -> Iterator[str]:
    if "label" not in people:  # a number has no groups to lose
        return
    screened = people.dropna(subset=["label", "mean_fd"])
    screened = screened[~kinds(screened["reason"]).isin([NOT_MATCHED, NOT_SELECTED])]
    excluded = (~screened["included"]).sum()
    share_lost = 1 - screened.groupby("group")["included"].mean()
    if excluded > FEW_EXCLUSIONS and share_lost.max() - share_lost.min() > UNEVEN_EXCLUSION:
        shares = listing(f"{share:.0%} of {group}" for group, share in share_lost.items())
        yield f"Exclusions fell unevenly ({shares}), which reshapes the sample."


def cautions(summary: Summary, tables: Tables) -> list[str]:
    """List the warnings that go under the headline."""
    warnings = [
        *_score_cautions(tables["metrics"], summary.model.model if summary.model else "", summary.target),
        *_findings_cautions(summary),
        *_confound_cautions(summary, tables["demographics"]),
        *_difference_cautions(summary, tables["demographics"]),
        *_motion_cautions(summary, tables),
        *_data_cautions(summary, tables),
        *_exclusion_cautions(tables["cohort"]),
    ]
    if summary.transfer:
        warnings += summary.transfer.notes
    return warnings


def path_cautions(paths: pd.DataFrame, metrics: pd.DataFrame, target: Target) -> dict[str, str]:
    """Return a warning, by the path's name, for each path of the model whose maps should not be trusted."""
    confounds = lead_score(metrics, "confounds", target)
    about = target.name if target.is_number else "the groups"
    warnings = {}
    for row in paths.to_dict("records"):
        path, value = row["path"], row[target.scoring.lead]
        score = f"{TITLES[target.scoring.lead]} {value:.3f}"
        if not _beats_chance(row["ci_low"], target):
            warnings[path] = (
                f"The {path} path does no better than chance ({score}, interval from {row['ci_low']:.3f}), "
                f"so its maps say nothing about {about}."
            )
        elif confounds is not None and value <= confounds["value"]:
            warnings[path] = (
                f"The {path} path ({score}) does no better than confounds alone "
                f"({confounds['value']:.3f}), so its maps may show those confounds."
            )
    return warnings
