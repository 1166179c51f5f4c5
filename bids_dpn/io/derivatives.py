"""The files that make the output folder a BIDS derivative."""

from pathlib import Path

from bids_dpn.io.files import read_json, to_json, write_files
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
    """Write the files that make the output a BIDS derivative, and keep whatever users have added to them.

    Jobs that race here all write the same bytes.
    """
    description_file, ignore_file = output / "dataset_description.json", output / ".bidsignore"
    earlier = read_json(description_file) if description_file.exists() else {}
    description = {"Name": "bids_dpn", "BIDSVersion": "1.11.0", "DatasetType": "derivative"} | earlier
    programs = earlier.get("GeneratedBy", [])
    ours = next((program for program in programs if program.get("Name") == "bids_dpn"), {"Name": "bids_dpn"})
    description["GeneratedBy"] = [ours | {"Version": __version__}, *(other for other in programs if other is not ours)]
    description["DatasetLinks"] = earlier.get("DatasetLinks", {}) | {"source": source.as_uri()}
    if description != earlier:
        write_files({description_file: to_json(description)})
    patterns = ignore_file.read_text("utf-8").splitlines() if ignore_file.exists() else []
    if absent := [pattern for pattern in BIDSIGNORE if pattern not in patterns]:
        write_files({ignore_file: "\n".join(patterns + absent) + "\n"})
