"""The group level's pages, each made from a folder of results alone."""

from pathlib import Path
from typing import Any

import pandas as pd

from bids_dpn.atlas.networks import WEAK_OVERLAP
from bids_dpn.attribution.regions import TOP_CONNECTIONS
from bids_dpn.cohort.demographics import level_columns
from bids_dpn.cohort.exclusions import kinds
from bids_dpn.io.files import write_files
from bids_dpn.io.replacing import keep_if_foreign, rewriting
from bids_dpn.io.results import Results
from bids_dpn.report import drawing, film, verdict
from bids_dpn.report.figures.people import STABLE_RATIO
from bids_dpn.report.figures.performance import TITLES
from bids_dpn.report.html import write_html
from bids_dpn.report.outputs import Output, of_the_signal, outputs_of
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import by_contrast, by_film, read_tables
from bids_dpn.report.text.analysis import group_text
from bids_dpn.report.text.findings import findings_summary, in_words, moment_sentence
from bids_dpn.report.text.references import with_references


def page_of(folder: Path) -> Path:
    """Return where the page of OUTPUT/group/NAME lies: OUTPUT/group_NAME.html."""
    return folder.parents[1] / f"group_{folder.name}.html"


def _title(summary: Summary) -> str:
    study = summary.study
    asked = study.target if summary.target.is_number else f"{' against '.join(study.levels)} ({study.target})"
    title = f"{asked}, task {study.task}"
    for segment in summary.options["segments"]:
        title += f", volumes {segment}"
    return title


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


def _output_context(output: Output, figures: dict[str, Path], scenes: list[film.Scene]) -> dict[str, Any]:
    """Return what the sections on one output show. Only the main timeline has the film's scenes laid over it."""
    summary, tables, prefix = output.summary, output.tables, output.prefix
    own_figures = {name.removeprefix(prefix): path for name, path in figures.items() if name.startswith(prefix)}
    return {
        "prefix": prefix,
        "summary": summary,
        "tables": tables,
        "groups": output.groups,
        "figures": own_figures,
        "films": by_film(tables, summary.study.levels),
        "event_scenes": film.scenes_by_stretch(tables["events"], "event", scenes),
        "path_cautions": verdict.path_cautions(tables["paths"], tables["metrics"], summary.target),
    }


def write_report(folder: Path) -> Path:
    """Draw an analysis's figures, write its page and its methods text, and return the page's path."""
    results = Results.open(folder)
    summary = Summary.of(results.summary())
    tables = read_tables(results)
    films = by_film(of_the_signal(summary, tables), summary.study.levels)
    scenes = film.scenes_on_timeline(folder, summary, tables["annotation"], films)
    methods = with_references(group_text(summary, tables))
    with rewriting(folder, "figures/*", "CITATION.md"):
        figures = drawing.save(results, drawing.analysis_figures(results, summary, tables))
        write_files({folder / "CITATION.md": methods})
    context = {
        "title": _title(summary),
        "analysis_name": folder.name,
        "summary": summary,
        "study": summary.study,
        "tables": tables,
        "figures": figures,
        "target": summary.target,
        "outputs": [_output_context(output, figures, scenes) for output in outputs_of(summary, tables)],
        "scenes": scenes,
        "moment_scenes": film.scenes_by_stretch(tables["moments"], "moment", scenes),
        "films": films,
        "findings": findings_summary(summary, tables),
        "moment_sentence": moment_sentence,
        "in_words": in_words,
        "flow": _flow_chart(tables["cohort"], [] if summary.target.is_number else summary.study.levels),
        "answer": verdict.answer(summary, tables),
        "cautions": verdict.cautions(summary, tables),
        "by_contrast": by_contrast,
        "level_columns": level_columns(summary.target),
        "methods": methods.split("\n\n"),
        "TITLES": TITLES,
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
    target = Summary.of(Results.open(next(iter(pages.values()))).summary()).target
    with rewriting(folder, "figures/*"):
        figures = drawing.save(results, drawing.comparison_figures(metrics, target))
    context = {
        "title": f"Compared: {', '.join(pages)}",
        "metrics": metrics,
        "target": target,
        "figures": figures,
        "links": {name: page_of(analysis).name for name, analysis in pages.items()},
        "findings": {name: _findings_in(analysis) for name, analysis in pages.items()},
    }
    write_html(page_of(folder), "comparison.html", context)
    return page_of(folder)
