"""Keeping an analysis's earlier results when a new command under the same name asks for less."""

import logging
import shutil
from pathlib import Path
from typing import Any

from bids_dpn.errors import AppError, listing
from bids_dpn.io.replacing import KEPT, unused
from bids_dpn.io.results import Results
from bids_dpn.options.groups import flag
from bids_dpn.report.group import page_of

log = logging.getLogger(__name__)

LISTS = ("controls", "baselines", "behavior")
COUNTS = ("repeats", "permutations", "search_trials")
FILES = ("stimulus", "annotation_file", "ratings_file")


def _dropped(earlier: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """Spell out the options that added to the earlier results, and that the new ones lack."""
    dropped = []
    for name in LISTS:
        lacking = [value for value in earlier.get(name, []) if value not in (*now[name], "none")]
        if lacking and "all" not in now[name]:
            dropped.append(" ".join([flag(name), *lacking]))
    dropped += [f"{flag(name)} {earlier[name]}" for name in COUNTS if earlier.get(name, 0) > now[name]]
    dropped += [flag(name) for name in FILES if name in earlier and name not in now]
    if now.get("skip_attribution") and earlier and not earlier.get("skip_attribution"):
        dropped.append("attribution")
    return dropped


def keep_earlier_results(folder: Path, summary: dict[str, Any]) -> None:
    """Copy the report and tables in `folder` aside, and say so, if the results with this `summary` would lack any."""
    try:
        earlier = Results.open(folder)
    except AppError:
        return
    if "Options" not in summary:
        return
    dropped = _dropped(earlier.summary().get("Options", {}), summary["Options"])
    if not dropped:
        return
    kept = unused(folder / KEPT / "earlier")
    kept.mkdir(parents=True)
    for path in [*folder.glob(f"{earlier.prefix}_*"), folder / "config.toml", page_of(folder)]:
        if path.is_file():
            shutil.copy2(path, kept)
    log.warning(
        "The earlier results under this name had %s, which this command leaves out. Their report and tables are kept "
        "in %s. To have both in one report, give those options too; finished work is reused.",
        listing(dropped),
        kept,
    )
