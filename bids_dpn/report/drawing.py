"""Which figures an analysis has, and saving them.

Figures are yielded with their names. A number that ends a name counts groups (`fused1`), films or moments.
"""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.atlas.regions import read_parcellation
from bids_dpn.atlas.views import View
from bids_dpn.io.files import write_files
from bids_dpn.io.results import Results
from bids_dpn.report.figures import anatomy, findings, people, performance, time
from bids_dpn.report.figures.style import styled, to_svg
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables, by_film, rows_where

Figures = Iterator[tuple[str, Figure]]

MOST_MAPPED_MOMENTS = 4


def _intervals_by_model(scores: pd.DataFrame, column: str, highlighted: str = "") -> Figure:
    """Draw a row named "model, value" for each model and each value of a column."""
    named = scores.assign(name=scores["model"] + ", " + scores[column])
    return performance.intervals(named.sort_values("model", kind="stable"), "name", highlighted)


def _performance(summary: Summary, tables: Tables) -> Figures:
    included = rows_where(tables["cohort"], included=True)
    if len(included.dropna(subset=["mean_fd", "group"])):
        yield "motion", performance.motion(included, summary.study.levels)
    if not summary.model:
        return
    model, metrics = summary.model.model, tables["metrics"]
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


def _finding_maps(views: list[View], summary: Summary, tables: Tables) -> Figures:
    levels = summary.study.levels
    for moment in rows_where(tables["moments"], significant=True).head(MOST_MAPPED_MOMENTS).itertuples():
        responses = rows_where(tables["responses"], moment=moment.moment)
        yield f"moment{moment.moment}", findings.region_effects(views, responses, levels)
    significant = rows_where(tables["synchrony"], significant=True)
    if len(significant):
        strongest_first = tables["synchrony"].sort_values("p_corrected", kind="stable")  # of a region's films
        yield "synchrony", findings.region_effects(views, strongest_first, levels)


def _attribution_maps(atlas: Parcellation, views: list[View], top: int, tables: Tables, groups: list[str]) -> Figures:
    for path, regions in tables["regions"].groupby("path"):
        for number, group in enumerate(groups, 1):
            yield f"{path}{number}", anatomy.top_regions(views, regions, group, top)
    if len(tables["contrast"]):
        yield "contrast", anatomy.contrast(views, rows_where(tables["contrast"], path="fused"))
    if len(tables["connections"]) and atlas.in_mni152:
        labels = tables["regions"].groupby("name")["index"].first()
        centres = atlas.centroids().set_axis(atlas.regions["index"]).reindex(labels, fill_value=0)
        yield "connectome", anatomy.connectome(tables["connections"], centres.set_axis(labels.index), groups)


def _brains(results: Results, summary: Summary, tables: Tables, groups: list[str]) -> Figures:
    label_image = results.path("dseg.nii.gz", "maps")
    anything_found = any(len(rows_where(tables[name], significant=True)) for name in ("moments", "synchrony"))
    if not (summary.maps and label_image.exists() and (summary.attribution or anything_found)):
        return
    atlas = read_parcellation(summary.study.atlas, summary.maps.space, label_image, None)
    views = atlas.views()
    yield from _finding_maps(views, summary, tables)
    if summary.attribution:
        yield from _attribution_maps(atlas, views, summary.attribution.top_regions, tables, groups)


def _edges(summary: Summary, tables: Tables) -> Figures:
    for name in ("edges", "networkedges"):
        if len(rows_where(tables[name], significant=True)):
            yield name, findings.edge_effects(tables[name], summary.study.levels)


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


def _over_time(summary: Summary, tables: Tables, groups: list[str]) -> Figures:
    study = summary.study
    for number, film in enumerate(by_film(tables), 1):
        yield f"timeline{number}", time.timeline(film, study.levels, study.lag)
    if len(rows_where(tables["events"], significant=True)) > 1:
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
    yield from _edges(summary, tables)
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
