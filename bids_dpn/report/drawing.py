"""Which figures an analysis has, and saving them.

Figures are yielded with their names. A number that ends a name counts groups (`fused1`), films, moments or pairs of
groups.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.atlas.regions import read_parcellation
from bids_dpn.atlas.views import View
from bids_dpn.cohort.target import Target
from bids_dpn.io.files import write_files
from bids_dpn.io.results import Results
from bids_dpn.report.figures import anatomy, findings, people, performance, time
from bids_dpn.report.figures.style import styled, to_svg
from bids_dpn.report.names import CONTROLS
from bids_dpn.report.outputs import Output, of_the_signal, outputs_of
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables, by_contrast, by_film, rows_where

Figures = Iterator[tuple[str, Figure]]

MOST_MAPPED_MOMENTS = 4


class Anatomy(NamedTuple):
    """The atlas, and the views on which its regions are painted."""

    atlas: Parcellation
    views: list[View]


def _intervals_by_model(scores: pd.DataFrame, column: str, target: Target, highlighted: str = "") -> Figure:
    """Draw a row named "model, value" for each model and each value of a column."""
    named = scores.assign(name=scores["model"] + ", " + scores[column])
    return performance.intervals(named.sort_values("model", kind="stable"), "name", target, highlighted)


def _predictions(model: str, target: Target, tables: Tables) -> Figures:
    shown = [name for name in (model, "tangent", "confounds") if name in set(tables["metrics"]["model"])]
    predictions = tables["predictions"].dropna(subset="value" if target.is_number else "label")
    if target.is_number:
        yield "predictions", performance.predicted_values(predictions, shown, target.name)
    elif target.is_several:
        of_model = rows_where(predictions, model=model).merge(tables["cohort"][["participant_id", "group"]])
        yield "roc", performance.roc_by_group(of_model, model, list(target.levels))
        yield "confusion", performance.confusion(tables["confusion"], list(target.levels))
    else:
        yield "roc", performance.roc(predictions, shown)


def _performance(summary: Summary, tables: Tables) -> Figures:
    if not summary.model:
        return
    model, target = summary.model.model, summary.target
    if len(tables["metrics"]):
        yield from _predictions(model, target, tables)
        yield "models", performance.intervals(tables["metrics"], "model", target, model)
    if summary.options["repeats"] > 1:
        yield "stability", performance.stability(tables["folds"], target.scoring.compared)
    if len(tables["permutations"]):
        yield "permutations", performance.permutations(tables["permutations"], target.scoring.lead)
    if len(tables["search"]):
        yield "search", performance.search(tables["search"], target.scoring.lead)
    if len(tables["controls"]):
        refitted = tables["controls"].dropna(subset="ci_low")
        if len(refitted):
            refitted = refitted.replace({"control": CONTROLS})
            yield "controls", _intervals_by_model(refitted, "control", target, f"{model}, {CONTROLS['original']}")


def anatomy_in(results: Results, summary: Summary, tables: Tables) -> Anatomy | None:
    """Read the atlas, if it has an image and anything is to be painted on it."""
    label_image = results.label_image()
    if not (summary.maps and label_image and (summary.attribution or len(tables["means"]))):
        return None
    atlas = read_parcellation(summary.study.atlas, summary.maps.space, label_image, None)
    return Anatomy(atlas, atlas.views())


def _with_findings(summary: Summary, tables: Tables, name: str) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """Yield the figure's name, the rows and the scale's label for each contrast of a table that found anything."""
    for number, (levels, rows) in enumerate(by_contrast(tables[name], summary.study.levels), 1):
        if len(rows_where(rows, significant=True)):
            yield (
                f"{name}{number if summary.target.is_several else ''}",
                rows,
                findings.effect_label(summary.target, levels),
            )


def _finding_maps(views: list[View], summary: Summary, tables: Tables) -> Figures:
    for moment in rows_where(tables["moments"], significant=True).head(MOST_MAPPED_MOMENTS).itertuples():
        ((levels, responses),) = by_contrast(
            rows_where(tables["responses"], moment=moment.moment), summary.study.levels
        )
        yield (
            f"moment{moment.moment}",
            findings.region_effects(views, responses, findings.effect_label(summary.target, levels)),
        )
    conditions = rows_where(tables["conditions"], significant=True)
    if len(conditions):
        strongest = conditions.loc[conditions["effect"].abs().idxmax()]
        keys = strongest.filter(["contrast", "run", "condition"]).dropna()
        ((levels, rows),) = by_contrast(rows_where(tables["conditions"], **keys), summary.study.levels)
        figure = findings.region_effects(views, rows, findings.effect_label(summary.target, levels))
        yield "conditions", figure
    for name, rows, label in _with_findings(summary, tables, "synchrony"):
        strongest_first = rows.sort_values("p_corrected", kind="stable")  # of a region's films
        yield name, findings.region_effects(views, strongest_first, label)


def _edges(summary: Summary, tables: Tables) -> Figures:
    for table in ("edges", "networkedges"):
        for name, rows, label in _with_findings(summary, tables, table):
            yield name, findings.edge_effects(rows, label)


def _timelines(summary: Summary, tables: Tables, name: str) -> Figures:
    for number, film in enumerate(by_film(tables, summary.study.levels), 1):
        yield f"{name}{number}", time.timeline(film, summary.study.lag, summary.unit)


def _attribution_maps(brain: Anatomy, output: Output, top: int) -> Figures:
    (atlas, views), tables, groups = brain, output.tables, output.groups
    for path, regions in tables["regions"].groupby("path"):
        for number, group in enumerate(groups, 1):
            yield f"{path}{number}", anatomy.top_regions(views, regions, group, top, output.summary.unit)
    if len(tables["contrast"]):
        yield "contrast", anatomy.contrast(views, rows_where(tables["contrast"], path="fused"))
    if len(tables["connections"]) and atlas.in_mni152:
        labels = tables["regions"].groupby("name")["index"].first()
        centres = atlas.centroids().set_axis(atlas.regions["index"]).reindex(labels, fill_value=0)
        yield "connectome", anatomy.connectome(tables["connections"], centres.set_axis(labels.index), groups)


def _networks(tables: Tables, groups: list[str], unit: str) -> Figures:
    networks = tables["networks"]
    if networks.empty:
        return
    for path, by_network in networks.groupby("path"):
        by_system = rows_where(tables["systems"], path=path)
        yield f"{path}networks", anatomy.networks(by_network, by_system, groups, unit)
    if len(tables["networkpairs"]):
        order = list(networks["network"].unique())
        yield "networkpairs", anatomy.network_pairs(tables["networkpairs"], order, groups, unit)


def _attention(tables: Tables, levels: list[str], groups: list[str]) -> Figures:
    if len(rows_where(tables["events"], significant=True)) > 1:
        yield "presence", time.presence(tables["presence"], levels)
    concordance = tables["concordance"]
    if len(concordance):
        shown = [group for group in groups if group in set(concordance["group"])]
        yield "concordance", time.concordance(concordance, shown)


def _fingerprints(tables: Tables, groups: list[str], unit: str) -> Figures:
    if len(tables["fingerprints"]):
        group_of = tables["cohort"].set_index("participant_id")["group"]
        group_of = group_of.fillna(groups[-1])  # the unlabelled come last
        yield "fingerprints", people.fingerprints(tables["fingerprints"], group_of, groups, unit)


def _behavior(tables: Tables) -> Figures:
    if tables["behavior"].empty:
        return
    for number, group in enumerate(tables["behavior"]["group"].unique(), 1):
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


def _of_output(brain: Anatomy | None, output: Output) -> Figures:
    summary, tables, groups = output.summary, output.tables, output.groups
    if brain and summary.attribution:
        yield from _attribution_maps(brain, output, summary.attribution.top_regions)
    yield from _timelines(summary, tables, "timeline")
    yield from _networks(tables, groups, summary.unit)
    yield from _attention(tables, summary.study.levels, groups)
    yield from _fingerprints(tables, groups, summary.unit)
    yield from _behavior(tables)


def signal_figures(brain: Anatomy | None, summary: Summary, tables: Tables) -> Figures:
    """Draw the figures that need no model."""
    included = rows_where(tables["cohort"], included=True)
    if len(included.dropna(subset=["mean_fd", "group"])):
        yield "motion", performance.motion(included, summary.study.levels)
    if brain:
        yield from _finding_maps(brain.views, summary, tables)
    yield from _edges(summary, tables)
    yield from _timelines(summary, of_the_signal(tables), "signal")


def model_figures(brain: Anatomy | None, summary: Summary, tables: Tables) -> Figures:
    """Draw the figures of the prediction, and of what the model uses."""
    yield from _performance(summary, tables)
    for output in outputs_of(summary, tables):
        for name, figure in _of_output(brain, output):
            yield output.prefix + name, figure


def comparison_figures(metrics: pd.DataFrame, target: Target) -> Figures:
    """Draw the scores of several analyses together, if they have any."""
    if len(metrics):
        yield "tasks", _intervals_by_model(metrics, "analysis", target)


def save(results: Results, figures: Figures) -> dict[str, Path]:
    """Write figures as SVG, and return their paths by name. Each is drawn as the loop asks for it, so in our style."""
    paths = {}
    with styled():
        for name, figure in figures:
            paths[name] = results.path(f"desc-{name}_figure.svg", "figures")
            write_files({paths[name]: to_svg(figure)})
    return paths


def saved(results: Results) -> dict[str, Path]:
    """Return the figures that an analysis's folder holds, by name."""
    before, after = results.path("desc-*_figure.svg").name.split("*")
    paths = sorted((results.folder / "figures").glob(f"{before}*{after}"))
    return {path.name.removeprefix(before).removesuffix(after): path for path in paths}
