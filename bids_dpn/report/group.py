"""The group level's pages, each made from a folder of results alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from bids_dpn.atlas.networks import WEAK_OVERLAP
from bids_dpn.attribution.regions import TOP_CONNECTIONS
from bids_dpn.cohort.demographics import level_columns
from bids_dpn.errors import UsageError
from bids_dpn.io.files import write_files
from bids_dpn.io.replacing import keep_if_foreign, rewriting
from bids_dpn.io.results import Results
from bids_dpn.report import drawing, film, names, people, verdict
from bids_dpn.report.failures import failed_controls
from bids_dpn.report.figures.people import STABLE_RATIO
from bids_dpn.report.figures.performance import TITLES
from bids_dpn.report.html import rendered, write_page
from bids_dpn.report.outputs import Output, of_the_signal, outputs_of
from bids_dpn.report.quality import link_to_report
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables, by_contrast, by_film, read_tables
from bids_dpn.report.text import abstract
from bids_dpn.report.text.analysis import group_text
from bids_dpn.report.text.references import with_references
from bids_dpn.report.timeline import timeline_data


def page_of(folder: Path) -> Path:
    """Return where the page of OUTPUT/group/NAME lies: OUTPUT/group_NAME.html."""
    return folder.parents[1] / f"group_{folder.name}.html"


@dataclass(frozen=True)
class Analysis:
    """What a report is made from: the files of an analysis, its facts, and its tables as `names.readable` has them."""

    results: Results
    summary: Summary
    tables: Tables

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read a finished analysis."""
        results = Results.open(folder)
        summary = Summary.of(results.summary())
        if summary.shared:
            raise UsageError(
                f"{folder} is a shared copy, without the tables of people that a report is made from. "
                "Use the output folder of the analysis itself."
            )
        return cls(results, summary, names.readable(read_tables(results)))

    @property
    def title(self) -> str:
        """The question."""
        study = self.summary.study
        asked = study.target if self.summary.target.is_number else f"{' against '.join(study.levels)} ({study.target})"
        title = f"{asked}, task {study.task}"
        for segment in self.summary.options["segments"]:
            title += f", volumes {segment}"
        return title

    def abstract(self) -> dict[str, Any]:
        """Return what the first screen says."""
        summary, tables = self.summary, self.tables
        return {
            "sample": abstract.sample_sentence(summary, tables),
            "failures": failed_controls(summary, tables),
            "answer": verdict.answer(summary, tables),
            "prediction": abstract.prediction_sentences(summary, tables),
            "findings": abstract.findings_summary(summary, tables),
            "cautions": verdict.cautions(summary, tables),
        }

    def methods(self) -> str:
        """Return the methods text, with its references."""
        return with_references(group_text(self.summary, self.tables))

    def page(self, figures: dict[str, Path], brain: drawing.Anatomy | None) -> str:
        """Return the report, with these figures."""
        summary, tables, folder = self.summary, self.tables, self.results.folder
        scenes = film.scenes_of(folder, summary, tables["annotation"])
        context = {
            "title": self.title,
            "analysis_name": folder.name,
            "summary": summary,
            "study": summary.study,
            "target": summary.target,
            "tables": tables,
            "figures": figures,
            "abstract": self.abstract(),
            "outputs": [_output_context(output, figures, scenes) for output in outputs_of(summary, tables)],
            "timeline": timeline_data(summary, tables, scenes, brain.views if brain else []),
            "films": by_film(of_the_signal(tables), summary.study.levels),
            "scenes": scenes,
            "moment_scenes": film.scenes_by_stretch(tables["moments"], "moment", scenes),
            "moment_sentence": abstract.moment_sentence,
            "people": people.listed(summary, tables, page_of(folder).parent),
            "by_contrast": by_contrast,
            "abs": abs,
            "level_columns": level_columns(summary.target),
            "methods": self.methods().split("\n\n"),
            "TITLES": TITLES,
            "STABLE_RATIO": STABLE_RATIO,
            "TOP_CONNECTIONS": TOP_CONNECTIONS,
            "WEAK_OVERLAP": WEAK_OVERLAP,
        }
        return rendered("group.html", context)


def _output_context(output: Output, figures: dict[str, Path], scenes: list[film.Scene]) -> dict[str, Any]:
    """Return what the sections on one output of the model show."""
    summary, tables, prefix = output.summary, output.tables, output.prefix
    if len(association := tables["association"]):
        traces = [names.trace_name(trace, summary.study.levels) for trace in association["trace"]]
        tables = tables | {"association": association.assign(trace=traces)}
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


def write_report(folder: Path, *, signal_is_drawn: bool = False) -> Path:
    """Draw an analysis's figures, write its page and its methods text, and return the page's path.

    With `signal_is_drawn`, the folder already holds the figures that need no model, and no others.
    """
    analysis = Analysis.open(folder)
    results, summary, tables = analysis.results, analysis.summary, analysis.tables
    brain = drawing.anatomy_in(results, summary, tables)
    with rewriting(folder, "figures/*", "CITATION.md"):
        if signal_is_drawn:
            figures = drawing.saved(results)
        else:
            figures = drawing.save(results, drawing.signal_figures(brain, summary, tables))
        figures |= drawing.save(results, drawing.model_figures(brain, summary, tables))
        write_files({folder / "CITATION.md": analysis.methods()})
    latest_methods = folder.parents[1] / "logs" / "CITATION.md"
    keep_if_foreign(latest_methods)
    write_files({latest_methods: analysis.methods()})
    write_page(page_of(folder), analysis.page(figures, brain))
    link_to_report(page_of(folder), analysis.title, tables["cohort"])
    return page_of(folder)


def comparison_page(metrics: pd.DataFrame, figures: dict[str, Path], analyses: dict[str, Analysis]) -> str:
    """Return the page that sets several tasks or segments side by side, given their joint `metrics`."""
    first = next(iter(analyses.values()))
    context = {
        "title": f"Compared: {', '.join(analyses)}",
        "question": first.title.partition(", task ")[0],
        "metrics": metrics,
        "figures": figures,
        "links": {name: page_of(analysis.results.folder).name for name, analysis in analyses.items()},
        "abstracts": {name: analysis.abstract() for name, analysis in analyses.items()},
    }
    return rendered("comparison.html", context)


def write_comparison(folder: Path, folders: dict[str, Path]) -> Path:
    """Write that page for the joint table in `folder` and the analyses in `folders`, by name. Return its path."""
    results = Results.open(folder)
    metrics = results.read("metrics")
    analyses = {name: Analysis.open(path) for name, path in folders.items()}
    target = next(iter(analyses.values())).summary.target
    with rewriting(folder, "figures/*"):
        figures = drawing.save(results, drawing.comparison_figures(metrics, target))
    write_page(page_of(folder), comparison_page(metrics, figures, analyses))
    return page_of(folder)
