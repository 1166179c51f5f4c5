"""A report of the findings alone, to read while the models train. Earlier results stay until the new ones are whole."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

from bids_dpn.io.results import Results
from bids_dpn.report import drawing
from bids_dpn.report.group import page_of, write_report

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Preview:
    """`folder` is laid out as an analysis's, in the work folder."""

    folder: Path

    @classmethod
    def of(cls, analysis: Path, work: Path) -> Preview:
        """Return the place of an analysis's preview."""
        return cls(work / "findings" / analysis.name / "group" / analysis.name)

    def write(self, results: Results) -> None:
        """Report these unfinished results, and give them the figures, which the full report then need not draw."""
        self.remove()
        shutil.copytree(results.folder, self.folder)
        page = write_report(self.folder)
        for figure in drawing.saved(Results(self.folder, results.prefix)).values():
            results.adopt(figure, f"figures/{figure.name}")
        log.info("The findings can be read now, while the models train: %s", page)

    def remove(self) -> None:
        """Remove the preview."""
        shutil.rmtree(page_of(self.folder).parent, ignore_errors=True)
