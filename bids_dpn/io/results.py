"""The files of one analysis."""

import os
import shutil
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from bids_dpn.errors import MissingInputError
from bids_dpn.formats import RESULTS
from bids_dpn.io.files import read_stored, reading, to_json, to_tsv, unescaped, write_files

SUMMARY = "summary.json"
TEXT = (
    "participant_id group fold site sex level name network system positive negative task region_1 region_2 network_1 "
    "network_2 run higher_in stimulus drivers networks trial_type scenes emotion emotions caption captions labels "
    "score feature analysis condition name_1 name_2 overall_response not_time_locked contrast explained_group called "
    "anatomy hemisphere"
).split()

# These would be read back as integers where every value is 0 or 1.
SHARES = [
    "accuracy",
    "balanced_accuracy",
    "auc",
    "ci_low",
    "ci_high",
    "explained",
    "share",
    "stability",
    "effect",
    "p_corrected",
]
COLUMN_TYPES = dict.fromkeys(TEXT, "str") | dict.fromkeys(SHARES, "float64")


@cache
def _descriptions() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("columns.toml").read_text("utf-8"))


def table_names() -> list[str]:
    """List the suffix of every table that an analysis can have."""
    return [name for name in _descriptions() if name != "common"]


@dataclass(frozen=True)
class Results:
    """The files of one analysis, whose names start with `prefix`."""

    folder: Path
    prefix: str

    @classmethod
    def open(cls, folder: Path) -> Results:
        """Open a finished analysis."""
        if not (folder / SUMMARY).exists():
            raise MissingInputError(
                f"{folder} holds no results. Run the group level without --reports-only, or check --analysis-name."
            )
        return cls(folder, read_stored(folder / SUMMARY, RESULTS)["Prefix"])

    def summary(self) -> dict[str, Any]:
        """Read what was asked and chosen."""
        return read_stored(self.folder / SUMMARY, RESULTS)

    def path(self, ending: str, subfolder: str = "") -> Path:
        """Return the path of a file."""
        return self.folder / subfolder / f"{self.prefix}_{ending}"

    def label_image(self) -> Path | None:
        """Return the atlas's image, of voxels or of greyordinates, if the analysis had one."""
        return next((self.folder / "maps").glob(f"{self.prefix}_dseg.*nii*"), None)

    def write(self, suffix: str, table: pd.DataFrame) -> None:
        """Write a table with the JSON that describes its columns."""
        described = _descriptions()["common"] | _descriptions()[suffix]
        sidecar = {column: {"Description": described.get(column) or described["other"]} for column in table}
        write_files({self.path(f"{suffix}.tsv"): to_tsv(table), self.path(f"{suffix}.json"): to_json(sidecar)})

    def read(self, suffix: str) -> pd.DataFrame:
        """Read a table back; one that was not written is empty."""
        if not (path := self.path(f"{suffix}.tsv")).exists():
            return pd.DataFrame()
        with reading(path, "a table", "Run the analysis again."):
            table = pd.read_csv(path, sep="\t", dtype=COLUMN_TYPES, keep_default_na=False, na_values=["n/a"])
        return table.assign(**{name: unescaped(table[name]) for name in TEXT if name in table})

    def adopt(self, source: Path, name: str) -> None:
        """Bring in a finished file from the work folder, without a second copy where the disk allows."""
        (path := self.folder / name).parent.mkdir(exist_ok=True)
        try:
            os.link(source, path)
        except OSError:
            shutil.copyfile(source, path)
