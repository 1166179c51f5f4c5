"""The files that make the output folder a BIDS derivative."""

from pathlib import Path

from bids_dpn.io.files import to_json, write_files
from bids_dpn.version import __version__

BIDSIGNORE = [
    "*.html",
    "/logs",
    "/group",
    "/work",
    "figures",
    "log",
    "*_timeseries.*",
    "*_stat-coverage_bold.*",
    "*_outliers.*",
    "*_motion.*",
]


def describe_dataset(output: Path, source: Path) -> None:
    """Write the files that make the output a BIDS derivative. Jobs that race here all write the same bytes."""
    description = {
        "Name": "bids_dpn",
        "BIDSVersion": "1.11.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "bids_dpn", "Version": __version__}],
        "DatasetLinks": {"source": source.as_uri()},
    }
    write_files(
        {
            output / "dataset_description.json": to_json(description),
            output / ".bidsignore": "\n".join(BIDSIGNORE) + "\n",
        }
    )
