"""Writing the copy of an analysis that --share-dir asks for, with no id, path or row of any one person."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bids_dpn.cohort.covariates import FAMILY
from bids_dpn.cohort.phenotypes import ID_COLUMNS
from bids_dpn.errors import DataError, UsageError
from bids_dpn.formats import MODEL, RESULTS
from bids_dpn.io.dataset import Dataset
from bids_dpn.io.files import read_stored, to_json, write_files
from bids_dpn.io.replacing import locked, our_files, replacing
from bids_dpn.io.results import SUMMARY, Results
from bids_dpn.io.tables import simplified
from bids_dpn.options import groups
from bids_dpn.report import drawing
from bids_dpn.report.group import Analysis, comparison_page, page_of
from bids_dpn.report.html import write_page
from bids_dpn.report.summary import SHARED, Summary

log = logging.getLogger(__name__)

# What is shared is listed, so that a new table or figure stays private until it is added here.
TABLES = """anatomy annotation association balance behavior comparisons conditions confusion connections contrast
controls demographics distances edges enrichment events means metrics moments networkedges networkpairs networks paths
permutations plsc plscweights presence regions responses screen search severity signal stimuli subgroups synchrony
systems timecourse""".split()
FIGURES = re.compile(
    r"roc|confusion|models|stability|permutations|search|controls|conditions|tasks|(class\d+x)?"
    r"(moment|synchrony|edges|networkedges|signal|timeline|fused|global|attention|connectivity|response|contrast"
    r"|connectome|networkpairs|presence)(\d*|networks)"
)
FEWEST_IN_A_SUBGROUP = 5
PATH_OPTIONS = [
    name for group in groups.GROUPS for name, field in group.model_fields.items() if "Path" in str(field.annotation)
]
NAMES_OR_PATHS = ("atlas", "embedding_model", "caption_model")
_ID = re.compile(r"sub-[a-zA-Z0-9+]+")
_RUN = re.compile(r"sub-[\w+.-]*\w")


def _identifies(column: str, family_column: str | None) -> bool:
    """Tell whether a column's values name people or families."""
    return simplified(column) in map(simplified, [*ID_COLUMNS, *FAMILY, family_column or ""])


def check_sharing(dataset: Dataset, share_dir: Path | None, cohort: groups.Cohort) -> None:
    """Stop, before any work, if the copy could not be written where it is asked for, or would have to name people."""
    if not share_dir:
        return
    folder = share_dir.resolve()
    holds_private = any(private.resolve().is_relative_to(folder) for private in (dataset.output, dataset.root))
    if holds_private or folder.is_relative_to(dataset.output.resolve() / "group"):
        raise UsageError(f"--share-dir {share_dir} would lie among files that name people. Give a new folder.")
    if any(folder.glob("sub-*")):
        raise UsageError(f"--share-dir {share_dir} holds participants' files. Give a new folder.")
    _check_columns(cohort.model_dump())


def _check_columns(options: dict[str, Any]) -> None:
    named = [*options["covariates"], *options.get("adjust", []), *options.get("match", []), options.get("site_column")]
    for column in filter(None, named):
        if _identifies(column, options.get("family_column")):
            raise UsageError(
                f"The results would list the values of {column}, which name people, so --share-dir cannot copy them. "
                "Leave it out of --covariates, --adjust, --match and --site-column: relatives are kept together anyway."
            )


def _anonymous_options(options: dict[str, Any]) -> dict[str, Any]:
    """Keep whether a file was given, and every selection that is not of single people."""
    kept = {name: value for name, value in options.items() if name not in ("participant_label", "analysis_name")}
    kept |= {name: "(a file)" for name in PATH_OPTIONS if kept.get(name)}
    kept |= {name: Path(kept[name]).name for name in NAMES_OR_PATHS if Path(kept.get(name, "")).is_absolute()}
    columns = {condition: re.split("[!<>=]", condition)[0] for condition in options["include"]}
    kept["include"] = [text for text, name in columns.items() if not _identifies(name, options.get("family_column"))]
    return kept


def _without_runs(value: Any) -> Any:
    """Replace every name of a participant or a run, however deep in the value."""
    if isinstance(value, dict):
        return {key: _without_runs(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_runs(item) for item in value]
    return _RUN.sub("a run", value) if isinstance(value, str) else value


def _anonymous_summary(summary: dict[str, Any]) -> dict[str, Any]:
    shared = summary | {SHARED: True}
    if "Options" in summary:
        _check_columns(summary["Options"])
        shared["Options"] = _anonymous_options(summary["Options"])
    return RESULTS.stamped(_without_runs(shared))


def _anonymous_tables(results: Results, repeats: int) -> dict[str, pd.DataFrame]:
    """Return the tables that must change: a fold may be named after a family, and a site may have one participant."""
    search, subgroups = results.read("search"), results.read("subgroups")
    tables = {}
    if len(search):
        tables["search"] = search.assign(fold=pd.factorize(search["fold"])[0] + 1)
    if len(subgroups):
        tables["subgroups"] = subgroups[subgroups["n"] >= FEWEST_IN_A_SUBGROUP * repeats]
    return tables


def _models(folder: Path) -> dict[str, bytes]:
    """Return the fold models, numbered, with nothing of their training set but the fingerprints of its series."""
    files = {}
    for number, name in enumerate(sorted(our_files(folder, "models/*.json")), 1):
        description = read_stored(folder / name, MODEL)
        series = sorted(description["TrainedOn"]["Series"])
        description |= {"Fold": str(number), "TrainedOn": {"Participants": [], "Families": [], "Series": series}}
        files[f"models/fold-{number}.json"] = to_json(description).encode()
        files[f"models/fold-{number}.safetensors"] = (folder / name).with_suffix(".safetensors").read_bytes()
    return files


def _shared_figures(results: Results) -> dict[str, Path]:
    return {name: path for name, path in drawing.saved(results).items() if FIGURES.fullmatch(name)}


def _check_nobody_is_named(texts: dict[str, str], people: set[str], source: Path) -> None:
    for name, text in texts.items():
        if named := people.intersection(_ID.findall(f"{name} {text}")):
            raise DataError(
                f"The shared copy of {source} would name {min(named)} in {name}, so it was not written. "
                "Take the id out of the column, the file or the --analysis-name that brings it in."
            )


class _Copy(NamedTuple):
    """What is written anew for sharing."""

    page: str
    tables: dict[str, pd.DataFrame]
    files: dict[str, bytes]


def _write_copy(source: Results, share_dir: Path, copy: _Copy, people: set[str]) -> None:
    """Write the copy, with those of the source's files that may be shared as they are."""
    target = share_dir / "group" / source.folder.name
    unchanged = [f"{source.prefix}_{name}.*" for name in TABLES if name not in copy.tables]
    figures = [f"figures/{path.name}" for path in _shared_figures(source).values()]
    ours = our_files(source.folder, *unchanged, *figures, "maps/*", "frames/*")
    files = {name: (source.folder / name).read_bytes() for name in ours} | copy.files
    files[SUMMARY] = to_json(_anonymous_summary(source.summary())).encode()
    with locked(target), replacing(target, source.prefix, page_of(target)) as shared:
        write_files({shared.folder / name: content for name, content in files.items()})
        for suffix, table in copy.tables.items():
            shared.write(suffix, table)
        written = (path for kind in ("tsv", "json", "md", "svg") for path in shared.folder.rglob(f"*.{kind}"))
        texts = {path.name: path.read_text("utf-8") for path in written}
        _check_nobody_is_named(texts | {page_of(target).name: copy.page}, people, source.folder)
    write_page(page_of(target), copy.page)
    log.info("The copy for sharing: %s", page_of(target))


def _anonymous(folder: Path) -> tuple[Analysis, dict[str, pd.DataFrame]]:
    """Return an analysis as its shared report sees it, and the tables that were changed for that."""
    analysis = Analysis.open(folder)
    summary = Summary.of(_anonymous_summary(analysis.results.summary()))
    changed = _anonymous_tables(analysis.results, summary.options["repeats"])
    return replace(analysis, summary=summary, tables=analysis.tables | changed), changed


def _everyone(*analyses: Analysis) -> set[str]:
    return {name for analysis in analyses for name in analysis.tables["cohort"]["participant_id"]}


def share_analysis(folder: Path, options: groups.Running) -> None:
    """Copy a finished analysis, with its report, into --share-dir, if that is given."""
    if not options.share_dir:
        return
    analysis, changed = _anonymous(folder)
    results = analysis.results
    page = analysis.page(_shared_figures(results), drawing.anatomy_in(results, analysis.summary, analysis.tables))
    files = _models(folder) | {"CITATION.md": analysis.methods().encode()}
    _write_copy(results, options.share_dir, _Copy(page, changed, files), _everyone(analysis))


def share_comparison(folder: Path, folders: dict[str, Path], options: groups.Running) -> None:
    """Do the same for the page that compares the analyses in `folders`."""
    if not options.share_dir:
        return
    results = Results.open(folder)
    analyses = {name: _anonymous(path)[0] for name, path in folders.items()}
    page = comparison_page(results.read("metrics"), _shared_figures(results), analyses)
    _write_copy(results, options.share_dir, _Copy(page, {}, {}), _everyone(*analyses.values()))
