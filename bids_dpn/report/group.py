"""The group report, made from an analysis folder alone."""

from pathlib import Path
from typing import Any

import pandas as pd

from bids_dpn.atlas.networks import WEAK_OVERLAP
from bids_dpn.attribution.regions import TOP_REGIONS
from bids_dpn.cohort.exclusions import kinds
from bids_dpn.formats import FORMAT_VERSION
from bids_dpn.io.files import to_json, write_files
from bids_dpn.io.results import SUMMARY, Results, locked, replacing
from bids_dpn.report import film, verdict
from bids_dpn.report.drawing import figures_of, save
from bids_dpn.report.figures import performance
from bids_dpn.report.html import write_html
from bids_dpn.report.text.analysis import group_text
from bids_dpn.report.text.references import with_references

TABLES = """cohort runs demographics predictions metrics folds comparisons paths subgroups search permutations controls
regions networks systems connections networkpairs completeness contrast enrichment fingerprints distances timecourse
events stimuli presence concordance behavior behaviorpoints plsc plscweights plscscores annotation screen association"""


def _flow(people: pd.DataFrame, levels: list[str]) -> list[dict[str, Any]]:
    """Count those seen, those left out for each kind of reason, and those analysed, in all and by group."""
    left_out = people[~people["included"]]
    steps = [
        ("seen", people),
        *left_out.groupby(kinds(left_out["reason"].astype(str))),
        ("analysed", people[people["included"]]),
    ]
    return [
        {"step": step, "n": len(part), "groups": {level: int((part["group"] == level).sum()) for level in levels}}
        for step, part in steps
    ]


def _page(folder: Path) -> Path:
    return folder.parents[1] / f"group_{folder.name}.html"


def write_report(folder: Path) -> Path:
    """Draw the figures, write the page and the methods text, and return the page's path."""
    results = Results.open(folder)
    summary, tables = results.summary(), {name: results.read(name) for name in TABLES.split()}
    levels = [summary["Positive"], summary["Negative"]]
    present = list(tables["regions"]["group"].unique()) if len(tables["regions"]) else levels
    groups = [level for level in levels if level in present] + [name for name in present if name not in levels]
    methods = with_references(group_text(summary, tables))
    scenes = film.scenes_on_timeline(
        results, tables["annotation"], tables["timecourse"], summary["Options"]["stimulus_onset"]
    )
    context = {
        "title": f"{' against '.join(levels)} ({summary['Target']}), task {summary['Task']}"
        + "".join(f", volumes {part}" for part in summary["Options"]["segments"]),
        "name": folder.name,
        "s": summary,
        "t": tables,
        "figures": save(results, figures_of(results, tables, summary, groups)),
        "groups": groups,
        "scenes": scenes,
        "event_scenes": film.scenes_by_event(tables["events"], scenes),
        "flow": _flow(tables["cohort"], levels),
        "answer": verdict.answer(summary, tables),
        "cautions": verdict.cautions(summary, tables),
        "path_cautions": verdict.path_cautions(tables["paths"], tables["metrics"]),
        "methods": methods.split("\n\n"),
        "top": TOP_REGIONS,
        "weak": WEAK_OVERLAP,
    }
    write_files({folder / "CITATION.md": methods, folder.parents[1] / "logs" / "CITATION.md": methods})
    write_html(_page(folder), "group.html", context)
    return _page(folder)


def write_comparison(folder: Path, prefix: str, analyses: list[Path]) -> Path:
    """Set the analyses of several tasks or segments side by side, and return the page's path."""
    parts, pages = [], {}
    for results in map(Results.open, analyses):
        summary = results.summary()
        name = " ".join([summary["Task"], *summary["Options"]["segments"]])
        pages[name], included = _page(results.folder).name, results.read("cohort")["included"].sum()
        parts.append(results.read("metrics").assign(analysis=name, task=summary["Task"], n=included))
    columns = ["analysis", "task", "model", "metric", "value", "sd", "ci_low", "ci_high", "n"]
    table = pd.concat(parts, ignore_index=True).reindex(columns=columns)
    with locked(folder):
        with replacing(folder, prefix) as results:
            results.write("metrics", table)
            write_files({results.folder / SUMMARY: to_json({"FormatVersion": FORMAT_VERSION, "Prefix": prefix})})
        named = table.assign(name=table["model"] + ", " + table["analysis"]).sort_values("model", kind="stable")
        figures = save(
            Results(folder, prefix), ((name, performance.intervals(named, "name")) for name in ["tasks"] if len(table))
        )
        write_html(
            _page(folder),
            "comparison.html",
            {"title": f"Compared: {', '.join(pages)}", "metrics": table, "figures": figures, "pages": pages},
        )
    return _page(folder)
