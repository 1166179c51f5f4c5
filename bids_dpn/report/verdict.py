"""The report's headline, and the cautions that a reader needs before believing it."""

from collections.abc import Iterator

import pandas as pd

from bids_dpn.cohort.missingness import MISSING_PREFIX
from bids_dpn.errors import listing
from bids_dpn.formats import SPLINE
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables, rows_where
from bids_dpn.stats.groups import ALPHA

CHANCE = 0.5  # the AUC of guessing
UNEVEN_EXCLUSION = 0.1  # difference between the shares that the groups lost
FEW_EXCLUSIONS = 2  # so few can fall unevenly by luck


def _auc(metrics: pd.DataFrame, model: str) -> pd.Series | None:
    """Return a model's AUC as `value`, `ci_low` and `ci_high`, or None if it has none."""
    rows = rows_where(metrics, model=model, metric="auc")
    if rows.empty or rows["value"].isna().all():
        return None
    return rows.iloc[0]


def _beats_chance(ci_low: float) -> bool:
    """Tell whether the whole interval of an AUC lies above chance. A missing interval does not."""
    return ci_low > CHANCE


def answer(summary: Summary, tables: Tables) -> str:
    """Say whether the groups can be told apart. The brain gets the credit only for a clear gain over the confounds."""
    auc = _auc(tables["metrics"], summary.model.model) if summary.model else None
    if auc is None:
        return ""
    if not _beats_chance(auc["ci_low"]):
        return "The groups could not be told apart."
    gain = rows_where(tables["comparisons"], baseline="confounds", metric="auc")
    if gain.empty:
        return "The groups could be told apart."
    if gain["ci_low"].item() > 0:
        return "Brain activity tells the groups apart."
    return "The groups could be told apart, but not clearly better with brain activity than without it."


def _score_cautions(metrics: pd.DataFrame, model: str) -> Iterator[str]:
    if metrics.empty:  # there is no model, or saved ones scored a cohort that has no labels
        return
    auc = _auc(metrics, model)
    confounds = _auc(metrics, "confounds")
    if auc is None:
        yield "No fold holds both groups, so there is no AUC."
    elif not _beats_chance(auc["ci_low"]):
        yield f"The model does no better than chance: the interval of its AUC reaches {CHANCE}."
    elif confounds is not None and auc["value"] <= confounds["value"]:
        yield "The model does no better than the confounds do without any brain data."


def _confound_cautions(summary: Summary, demographics: pd.DataFrame) -> Iterator[str]:
    withheld = set(summary.study.covariates) - set(summary.model.covariates_used) if summary.model else set()
    for variable in rows_where(demographics, confounded=True)["variable"]:
        caution = (
            f"The groups are confounded with {variable}, which alone nearly separates them. "
            "The brain may differ for that reason."
        )
        if variable in withheld:
            caution += " It was not given to the model."
        yield caution


def _findings_cautions(summary: Summary) -> Iterator[str]:
    if summary.findings and summary.findings.inseparable_confounds:
        confounds = " or ".join(summary.findings.inseparable_confounds)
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
    motion_test = rows_where(tables["demographics"], variable="mean_fd")
    if (motion_test["p"] < ALPHA).any():
        caution = "The groups differ in head motion."
        if summary.findings and "mean_fd" in summary.findings.findings_adjusted_for:
            caution += " The tests of the signal adjust for it."
        if len(rows_where(tables["predictions"], model="confounds")):
            caution += " The confounds baseline shows how much motion and the covariates predict alone."
        yield caution


def _data_cautions(summary: Summary, demographics: pd.DataFrame) -> Iterator[str]:
    variables = demographics["variable"]
    of_filler = variables.str.startswith(MISSING_PREFIX) | variables.isin(["missing_regions", "filled_volumes"])
    uneven = variables[of_filler & (demographics["p"] < ALPHA)]
    if len(uneven):
        caution = f"The groups differ in which data are missing ({listing(uneven.str.replace('_', ' '), 6)})."
        if summary.training:
            caution += " A model can see that, so compare it with the confounds baseline, which sees it too."
        yield caution
    if summary.study.copies:
        copies = listing((" = ".join(runs) for runs in summary.study.copies), 6)
        yield f"Some scans stand under several ids ({copies}). No split separates them, but they count more than once."
    if summary.study.repair == SPLINE:
        yield (
            "These series were made by bids_dpn 0.1.0, whose cubic splines distort repaired volumes. "
            "Extract them again from the images."
        )


def _exclusion_cautions(people: pd.DataFrame) -> Iterator[str]:
    screened = people.dropna(subset=["label", "mean_fd"])
    excluded = (~screened["included"]).sum()
    share_lost = 1 - screened.groupby("group")["included"].mean()
    if excluded > FEW_EXCLUSIONS and share_lost.max() - share_lost.min() > UNEVEN_EXCLUSION:
        shares = listing(f"{share:.0%} of {group}" for group, share in share_lost.items())
        yield f"Exclusions fell unevenly ({shares}), which reshapes the sample."


def cautions(summary: Summary, tables: Tables) -> list[str]:
    """List the warnings that go under the headline."""
    warnings = [
        *_score_cautions(tables["metrics"], summary.model.model if summary.model else ""),
        *_findings_cautions(summary),
        *_confound_cautions(summary, tables["demographics"]),
        *_motion_cautions(summary, tables),
        *_data_cautions(summary, tables["demographics"]),
        *_exclusion_cautions(tables["cohort"]),
    ]
    if summary.transfer:
        warnings += summary.transfer.notes
    return warnings


def path_cautions(paths: pd.DataFrame, metrics: pd.DataFrame) -> dict[str, str]:
    """Return a warning, by the path's name, for each path of the model whose maps should not be trusted."""
    confounds = _auc(metrics, "confounds")
    warnings = {}
    for row in paths.itertuples():
        if not _beats_chance(row.ci_low):
            warnings[row.path] = (
                f"The {row.path} path does no better than chance (AUC {row.auc:.3f}, interval from "
                f"{row.ci_low:.3f}), so its maps say nothing about the groups."
            )
        elif confounds is not None and row.auc <= confounds["value"]:
            warnings[row.path] = (
                f"The {row.path} path (AUC {row.auc:.3f}) does no better than confounds alone "
                f"({confounds['value']:.3f}), so its maps may show those confounds."
            )
    return warnings
