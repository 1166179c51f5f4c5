"""What is known of each run, and the rules that exclude one."""

from typing import Any

import numpy as np

from bids_dpn.io.names import Name
from bids_dpn.options.groups import Cohort
from bids_dpn.series.cleaning import MIN_DEGREES_OF_FREEDOM

MOTION_MEASURES = ("mean_fd", "mean_rmsd", "mean_dvars", "repaired")


def record_row(name: Name, record: dict[str, Any]) -> dict[str, Any]:
    """Describe a run by its name and its sidecar's content. What is unknown is NaN."""

    def known(key: str) -> float:
        value = record.get(key)
        return float(value) if isinstance(value, int | float) else np.nan

    repaired = (
        len(record["RepairedVolumes"]) / record["NumberOfVolumes"]
        if "RepairedVolumes" in record
        else known("RepairedShare")
    )
    return {
        "participant_id": f"sub-{name['subject']}",
        "source": name.source,
        "session": name["session"],
        "run": str(name["run"]),
        "space": name["space"],
        "repetition_time": known("RepetitionTime"),
        "volumes": known("NumberOfVolumes"),
        "mean_fd": known("MeanFramewiseDisplacement"),
        "mean_rmsd": known("MeanRMSD"),
        "mean_dvars": known("MeanDVARS"),
        "repaired": repaired,
        "degrees_of_freedom": known("DegreesOfFreedom"),
        "missing_regions": np.nan,
        "timing_lost": bool(record.get("TimingLost")),
        "reason": ("unreadable: " if record["ExitCode"] else "") + record["Reason"] if "Reason" in record else "",
    }


def exclusion(run: Any, limits: Cohort) -> str:
    """Return why a run is left out, as 'kind: detail', or '' if it is not."""
    if run["reason"]:
        return str(run["reason"])
    if run["missing_regions"] == 1:
        return "no signal: every region is constant or n/a"
    rules = [
        (
            run["mean_fd"] > limits.max_mean_fd,
            f"high motion: mean FD {run['mean_fd']:.3f} mm, over {limits.max_mean_fd:g}",
        ),
        (
            run["repaired"] > limits.max_repaired,
            f"too many repaired volumes: {run['repaired']:.1%}, over {limits.max_repaired:.0%}",
        ),
        (
            run["degrees_of_freedom"] < MIN_DEGREES_OF_FREEDOM,
            f"too many repaired volumes: {run['degrees_of_freedom']:.0f} degrees of freedom remain",
        ),
        (
            run["missing_regions"] > limits.max_missing_regions,
            f"too many missing regions: {run['missing_regions']:.1%}, over {limits.max_missing_regions:.0%}",
        ),
    ]
    return next((reason for broken, reason in rules if broken and not limits.skip_qc), "")
