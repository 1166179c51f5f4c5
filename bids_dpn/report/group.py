"""The group level's pages, each made from a folder of results alone."""

from pathlib import Path
from typing import Any

import pandas as pd

from bids_dpn.atlas.networks import WEAK_OVERLAP
from bids_dpn.attribution.regions import TOP_CONNECTIONS
from bids_dpn.cohort.exclusions import kinds
from bids_dpn.io.files import write_files
from bids_dpn.io.replacing import keep_if_foreign, rewriting
from bids_dpn.io.results import Results
from bids_dpn.report import drawing, film, verdict
from bids_dpn.report.figures.people import STABLE_RATIO
from bids_dpn.report.html import write_html
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import by_film, read_tables
from bids_dpn.report.text.analysis import group_text
from bids_dpn.report.text.findings import findings_summary, in_words, moment_sentence
from bids_dpn.report.text.references import with_references


def page_of(folder: Path) -> Path:
    """Return where the page of OUTPUT/group/NAME lies: OUTPUT/group_NAME.html."""
    return folder.parents[1] / f"group_{folder.name}.html"


def _title(summary: Summary) -> str:
    study = summary.study
    title = f"{study.positive} against {study.negative} ({study.target}), task {study.task}"
    for segment in summary.options["segments"]:
        title += f", volumes {segment}"
    return title


def _groups(regions: pd.DataFrame, levels: list[str]) -> list[str]:
    """Return the groups that have maps, in the order shown: positive, negative, unlabelled."""
    if regions.empty:
        return levels
    mapped = list(regions["group"].unique())
    labelled = [level for level in levels if level in mapped]
    unlabelled = [group for group in mapped if group not in levels]
    return labelled + unlabelled


def _flow_chart(people: pd.DataFrame, levels: list[str]) -> list[dict[str, Any]]:
    """Count those seen, those left out for each kind of reason, and those analysed, in all and by group."""
    included = people[people["included"]]
    excluded = people[~people["included"]]
    by_reason = excluded.groupby(kinds(excluded["reason"].astype(str)))
    steps = []
    for name, members in [("seen", people), *by_reason, ("analysed", included)]:
        by_group = {level: int((members["group"] == level).sum()) for level in levels}
        steps.append({"name": name, "n": len(members), "groups": by_group})
    return steps


def write_report(folder: Path) -> Path:
    """Draw an analysis's figures, write its page and its methods text, and return the page's path."""
    results = Results.open(folder)
    summary = Summary.of(results.summary())
    tables = read_tables(results)
    groups = _groups(tables["regions"], summary.study.levels)
    films = by_film(tables)
    scenes = film.scenes_on_timeline(folder, summary, tables["annotation"], films)
    methods = with_references(group_text(summary, tables))
    with rewriting(folder, "figures/*", "CITATION.md"):
        figures = drawing.save(results, drawing.analysis_figures(results, summary, tables, groups))
        write_files({folder / "CITATION.md": methods})
    context = {
        "title": _title(summary),
        "analysis_name": folder.name,
        "summary": summary,
        "study": summary.study,
        "tables": tables,
        "figures": figures,
        "groups": groups,
        "scenes": scenes,
        "event_scenes": film.scenes_by_stretch(tables["events"], "event", scenes),
        "moment_scenes": film.scenes_by_stretch(tables["moments"], "moment", scenes),
        "films": films,
        "findings": findings_summary(summary, tables),
        "moment_sentence": moment_sentence,
        "in_words": in_words,
        "flow": _flow_chart(tables["cohort"], summary.study.levels),
        "answer": verdict.answer(summary, tables),
        "cautions": verdict.cautions(summary, tables),
        "path_cautions": verdict.path_cautions(tables["paths"], tables["metrics"]),
        "methods": methods.split("\n\n"),
        "CHANCE": verdict.CHANCE,
        "STABLE_RATIO": STABLE_RATIO,
        "TOP_CONNECTIONS": TOP_CONNECTIONS,
        "WEAK_OVERLAP": WEAK_OVERLAP,
    }
    latest_methods = folder.parents[1] / "logs" / "CITATION.md"
    keep_if_foreign(latest_methods)
    write_files({latest_methods: methods})
    write_html(page_of(folder), "group.html", context)
    return page_of(folder)


def _findings_in(folder: Path) -> list[str]:
    """Return the sentences that sum up the findings of a finished analysis."""
    results = Results.open(folder)
    by_test = findings_summary(Summary.of(results.summary()), read_tables(results))
    return [sentence for sentences in by_test.values() for sentence in sentences]


def write_comparison(folder: Path, pages: dict[str, Path]) -> Path:
    """Write the page that sets several tasks or segments side by side, and return its path.

    `folder` holds their joint `metrics` table. `pages` maps each analysis's name to its own folder, for the links.
    """
    results = Results.open(folder)
    metrics = results.read("metrics")
    with rewriting(folder, "figures/*"):
        figures = drawing.save(results, drawing.comparison_figures(metrics))
    context = {
        "title": f"Compared: {', '.join(pages)}",
        "metrics": metrics,
        "figures": figures,
        "links": {name: page_of(analysis).name for name, analysis in pages.items()},
        "findings": {name: _findings_in(analysis) for name, analysis in pages.items()},
    }
    write_html(page_of(folder), "comparison.html", context)
    return page_of(folder)
