"""Each participant's quality page, and its links to the reports that they are in."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.cohort.exclusions import kinds, quality_reason, run_row
from bids_dpn.cohort.selection import NOT_SELECTED
from bids_dpn.io.files import read_numbers, write_files
from bids_dpn.io.names import Name
from bids_dpn.options import groups
from bids_dpn.report import html
from bids_dpn.series.cleaning import MIN_DEGREES_OF_FREEDOM
from bids_dpn.series.confounds import FD
from bids_dpn.series.outcome import Excluded, Failed, RunOutcome
from bids_dpn.series.stored import RunFiles

_REPORTS = re.compile(r'(?<=<ul id="reports">\n).*?(?=</ul>)', re.DOTALL)
_LINK = re.compile(r'<li><a href="\./([^"]*)".*\n')


def _section(files: RunFiles, outcome: RunOutcome, limits: groups.Cohort) -> dict[str, Any]:
    """Gather what the page shows of one run."""
    if isinstance(outcome, Excluded):
        return {"files": files, "problem": outcome.reason}
    if isinstance(outcome, Failed):
        return {"files": files, "problem": outcome.message}
    sidecar = files.record()
    with files.series.open() as series:
        regions = len(series.readline().split("\t"))
    measures = run_row(files.name, outcome) | {"missing_regions": len(sidecar["MissingRegions"]) / regions}
    fd = np.nan_to_num(read_numbers(files.motion)[FD].to_numpy())
    top = max(1.05 * fd.max(), 1.2 * sidecar["Settings"]["fd_thresh"], 0.1)
    return {
        "files": files,
        "problem": None,
        "reason": quality_reason(measures, limits),
        "sidecar": sidecar,
        "fd": fd.round(3).tolist(),
        "top": round(top, 2),
    }


def _links(page: Path) -> dict[str, str]:
    """Return a quality page's line on each report that still exists, by that report's name."""
    section = _REPORTS.search(page.read_text("utf-8", "replace")) if page.is_file() else None
    lines = _LINK.finditer(section[0]) if section else []
    return {line[1]: line[0] for line in lines if page.with_name(line[1]).exists()}


def _with_links(text: str, links: dict[str, str]) -> str:
    return _REPORTS.sub(lambda _: "".join(line for _, line in sorted(links.items())), text, count=1)


def write_page(output: Path, subject: str, limits: groups.Cohort) -> None:
    """Write sub-<subject>.html for every run of theirs that was attempted, and judge each by the `limits`."""
    folder = output / f"sub-{subject}"
    records = [*folder.glob("**/func/sub-*_stat-mean_timeseries.json"), *folder.glob("log/sub-*.json")]
    runs = [RunFiles(output, name, name["atlas"]) for name in map(Name.of, records)]
    sections = []
    for _, files in sorted({files.stem: files for files in runs}.items()):
        if outcome := files.outcome():
            sections.append(_section(files, outcome, limits))
    if sections:
        page = output / f"sub-{subject}.html"
        context: dict[str, Any] = {"title": f"sub-{subject}: quality of extraction", "runs": sections, "limits": limits}
        context["fewest_degrees"] = MIN_DEGREES_OF_FREEDOM
        html.write_page(page, _with_links(html.rendered("participant.html", context), _links(page)))


def link_to_report(report: Path, title: str, people: pd.DataFrame) -> None:
    """Say on the quality page of each of these people, with a link, what a report's analysis made of them."""
    selected = people[kinds(people["reason"]) != NOT_SELECTED]
    for person in selected.itertuples():
        page = report.with_name(f"{person.participant_id}.html")
        if not page.is_file():
            continue
        line = html.rendered("link.html", {"report": report.name, "title": title, "person": person})
        before = page.read_text("utf-8", "replace")
        after = _with_links(before, _links(page) | {report.name: " ".join(line.split()) + "\n"})
        if after != before:
            write_files({page: after})
