"""The controls that an analysis failed, which the report raises above everything else."""

from collections.abc import Iterator

import pandas as pd

from bids_dpn.cohort.target import Target
from bids_dpn.report.figures.performance import TITLES
from bids_dpn.report.html import p_equals
from bids_dpn.report.names import CONTROLS, check_name
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables, rows_where
from bids_dpn.report.verdict import lead_score
from bids_dpn.stats.groups import ALPHA

KEPT_SHARE = 0.5  # of the score above chance, which a refit must keep
ABOUT_THE_MODEL = r"^dcor2_|_right_minus_wrong$|_with_error$"  # among the checks of motion


def _refits(controls: pd.DataFrame, score: float, target: Target) -> Iterator[str]:
    """Name each refit whose interval reaches chance, or that lost most of the score."""
    lead, chance = target.scoring.lead, target.scoring.chance
    for refit in rows_where(controls, metric=lead).itertuples():
        lost_most = refit.value - chance < KEPT_SHARE * (score - chance)
        if refit.control != "original" and (lost_most or refit.ci_low <= chance):
            yield (
                f"With {CONTROLS[refit.control]}, the {TITLES[lead]} is {refit.value:.2f} (95% interval "
                f"{refit.ci_low:.2f} to {refit.ci_high:.2f}) in place of {score:.2f}, so the prediction may rest on "
                f"{'the covariates' if refit.control == 'projection' else 'site'}."
            )


def _motion(controls: pd.DataFrame) -> Iterator[str]:
    """Name each check that ties the model to motion. They share one error rate, by Bonferroni's rule."""
    checks = rows_where(controls, control="motion").dropna(subset="p")
    checks = checks[checks["metric"].str.contains(ABOUT_THE_MODEL)]
    for check in checks[checks["p"] * len(checks) <= ALPHA].itertuples():
        yield f"The model is tied to head motion ({check_name(check.metric)}: {check.value:.2g}, {p_equals(check.p)})."


def _maps(controls: pd.DataFrame, target: Target) -> Iterator[str]:
    checks = rows_where(controls, control="maps").set_index("metric")
    if checks.empty:
        return
    removal = checks.loc[f"{target.scoring.lead}_without_top_regions"]
    if removal["p"] > ALPHA:
        yield (
            f"Removing the model's top regions costs no more than removing random ones ({p_equals(removal['p'])}), "
            "so its maps do not show which regions it needs."
        )
    shuffled, refitted = checks["value"][["cell_correlation_shuffled_labels", "cell_correlation_another_seed"]]
    if shuffled >= refitted:
        yield (
            f"The model's maps are as like those from shuffled labels (r = {shuffled:.2f}) as those of a refit "
            f"({refitted:.2f}), so they do not depend on the labels."
        )


def failed_controls(summary: Summary, tables: Tables) -> list[str]:
    """List the controls that speak against a prediction. Without a prediction, there is nothing for one to fail."""
    target = summary.target
    lead = lead_score(tables["metrics"], summary.model.model, target) if summary.model else None
    if lead is None or not lead["ci_low"] > target.scoring.chance:
        return []
    failures = []
    could_pass = (summary.options["permutations"] + 1) * ALPHA >= 1
    if summary.permutation and could_pass and summary.permutation.permutation_p > ALPHA:
        failures.append(f"Permuted labels are predicted about as well ({p_equals(summary.permutation.permutation_p)}).")
    controls = rows_where(tables["controls"], model=lead["model"])
    if len(controls):
        failures += [*_refits(controls, lead["value"], target), *_motion(controls), *_maps(controls, target)]
    return failures
