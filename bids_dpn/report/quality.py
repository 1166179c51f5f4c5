"""Each participant's quality page."""

from pathlib import Path
from typing import Any

import numpy as np

from bids_dpn.io.files import read_numbers
from bids_dpn.io.names import Name
from bids_dpn.report.html import write_html
from bids_dpn.series.confounds import FD
from bids_dpn.series.outcome import Excluded, Failed, RunOutcome
from bids_dpn.series.stored import RunFiles


def _section(files: RunFiles, outcome: RunOutcome) -> dict[str, Any]:
    """Gather what the page shows of one run."""
    if isinstance(outcome, Excluded):
        return {"files": files, "problem": outcome.reason}
    if isinstance(outcome, Failed):
        return {"files": files, "problem": outcome.message}
    sidecar = files.record()
    fd = np.nan_to_num(read_numbers(files.motion)[FD].to_numpy())
    top = max(1.05 * fd.max(), 1.2 * sidecar["Settings"]["fd_thresh"], 0.1)
    return {"files": files, "problem": None, "sidecar": sidecar, "fd": fd.round(3).tolist(), "top": round(top, 2)}


def write_page(output: Path, subject: str) -> None:
    """Write sub-<subject>.html for every run of theirs that was attempted."""
    folder = output / f"sub-{subject}"
    records = [*folder.glob("**/func/sub-*_stat-mean_timeseries.json"), *folder.glob("log/sub-*.json")]
    runs = [RunFiles(output, name, name["atlas"]) for name in map(Name.of, records)]
    sections = []
    for _, files in sorted({files.stem: files for files in runs}.items()):
        if outcome := files.outcome():
            sections.append(_section(files, outcome))
    if sections:
        context = {"title": f"sub-{subject}: quality of extraction", "runs": sections}
        write_html(output / f"sub-{subject}.html", "participant.html", context)
