"""Which figures an analysis has, and saving them.

Figures are yielded with their names. A number that ends a name counts groups (`fused1`) or films (`timeline1`).
"""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from bids_dpn.atlas.regions import read_parcellation
from bids_dpn.io.files import write_files
from bids_dpn.io.results import Results
from bids_dpn.report.figures import anatomy, people, performance, time
from bids_dpn.report.figures.style import styled, to_svg
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables, rows_where

Figures = Iterator[tuple[str, Figure]]


def _intervals_by_model(scores: pd.DataFrame, column: str, highlighted: str = "") -> Figure:
    """Draw a row named "model, value" for each model and each value of a column."""
    named = scores.assign(name=scores["model"] + ", " + scores[column])
    return performance.intervals(named.sort_values("model", kind="stable"), "name", highlighted)


def _performance(summary: Summary, tables: Tables) -> Figures:
    model, metrics = summary.model.model, tables["metrics"]
    included = rows_where(tables["cohort"], included=True)
    if len(included.dropna(subset=["mean_fd", "group"])):
        yield "motion", performance.motion(included, summary.study.levels)
    if len(metrics):
        shown = [name for name in (model, "tangent", "confounds") if name in set(metrics["model"])]
        yield "roc", performance.roc(tables["predictions"].dropna(subset="label"), shown)
        yield "models", performance.intervals(metrics, "model", model)
    if summary.options["repeats"] > 1:
        yield "stability", performance.stability(tables["folds"])
    if len(tables["permutations"]):
        yield "permutations", performance.permutations(tables["permutations"])
    if len(tables["search"]):
        yield "search", performance.search(tables["search"])
    if len(tables["controls"]):
        refitted = tables["controls"].dropna(subset="ci_low")
        if len(refitted):
            yield "controls", _intervals_by_model(refitted, "control", highlighted=f"{model}, original")


def _brains(results: Results, summary: Summary, tables: Tables, groups: list[str]) -> Figures:
    label_image = results.path("dseg.nii.gz", "maps")
    if not (summary.attribution and summary.maps and label_image.exists()):
        return
    names = tables["regions"][["index", "name"]].drop_duplicates().sort_values("index", ignore_index=True)
    atlas = read_parcellation(summary.study.atlas, summary.maps.space, label_image, names)
    views = atlas.views()
    for path, regions in tables["regions"].groupby("path"):
        for number, group in enumerate(groups, 1):
            yield f"{path}{number}", anatomy.top_regions(views, regions, group, summary.attribution.top_regions)
    if len(tables["contrast"]):
        yield "contrast", anatomy.contrast(views, rows_where(tables["contrast"], path="fused"))
    if len(tables["connections"]) and summary.maps.in_mni152:
        yield "connectome", anatomy.connectome(tables["connections"], atlas.centroids(), groups)


def _networks(tables: Tables, groups: list[str]) -> Figures:
    networks = tables["networks"]
    if networks.empty:
        return
    for path, by_network in networks.groupby("path"):
        by_system = rows_where(tables["systems"], path=path)
        yield f"{path}networks", anatomy.networks(by_network, by_system, groups)
    if len(tables["networkpairs"]):
        order = list(networks["network"].unique())
        yield "networkpairs", anatomy.network_pairs(tables["networkpairs"], order, groups)


def _of_run(table: pd.DataFrame, run: str) -> pd.DataFrame:
    """Return the rows of one run label, which is "" for runs that have none."""
    if table.empty:
        return table
    return table[table["run"].fillna("") == run]


def _over_time(summary: Summary, tables: Tables, groups: list[str]) -> Figures:
    timecourse, study = tables["timecourse"], summary.study
    if timecourse.empty:
        return
    if len(tables["screen"]):
        on_screen = tables["screen"].filter(["volume", "valence", "rating", "rating_sd"])
        timecourse = timecourse.merge(on_screen, how="left")
    events = rows_where(tables["events"], significant=True)
    for number, run in enumerate(timecourse["run"].fillna("").unique(), 1):
        stimuli = _of_run(tables["stimuli"], run)
        figure = time.timeline(_of_run(timecourse, run), _of_run(events, run), stimuli, study.levels, study.lag)
        yield f"timeline{number}", figure
    if len(events) > 1:
        yield "presence", time.presence(tables["presence"], study.levels)
    concordance = tables["concordance"]
    if len(concordance):
        shown = [group for group in groups if group in set(concordance["group"])]
        yield "concordance", time.concordance(concordance, shown)


def _fingerprints(tables: Tables, groups: list[str]) -> Figures:
    if len(tables["fingerprints"]):
        group_of = tables["cohort"].set_index("participant_id")["group"]
        group_of = group_of.fillna(groups[-1])  # the unlabelled come last
        yield "fingerprints", people.fingerprints(tables["fingerprints"], group_of, groups)


def _behavior(tables: Tables, groups: list[str]) -> Figures:
    for number, group in enumerate(groups, 1):
        points = rows_where(tables["behaviorpoints"], group=group)
        if len(points):
            tests = rows_where(tables["behavior"], group=group, method="partial", path="fused").dropna(subset="r")
            if len(tests):
                yield f"partial{number}", people.partial_correlations(points, tests)
        components = rows_where(tables["plsc"], group=group)
        if len(components):
            weights = rows_where(tables["plscweights"], group=group, component=1)
            scores = rows_where(tables["plscscores"], group=group)
            yield f"plsc{number}", people.plsc(components.iloc[0], weights, scores)


def analysis_figures(results: Results, summary: Summary, tables: Tables, groups: list[str]) -> Figures:
    """Draw every figure that an analysis has the tables for."""
    yield from _performance(summary, tables)
    yield from _brains(results, summary, tables, groups)
    yield from _networks(tables, groups)
    yield from _over_time(summary, tables, groups)
    yield from _fingerprints(tables, groups)
    yield from _behavior(tables, groups)


def comparison_figures(metrics: pd.DataFrame) -> Figures:
    """Draw the scores of several analyses together, if they have any."""
    if len(metrics):
        yield "tasks", _intervals_by_model(metrics, "analysis")


def save(results: Results, figures: Figures) -> dict[str, Path]:
    """Write figures as SVG, and return their paths by name. Each is drawn as the loop asks for it, so in our style."""
    paths = {}
    with styled():
        for name, figure in figures:
            paths[name] = results.path(f"desc-{name}_figure.svg", "figures")
            write_files({paths[name]: to_svg(figure)})
    return paths
