"""The scores of several tasks or segments, side by side."""

import pandas as pd

from bids_dpn.analyses.result import Result
from bids_dpn.io.results import Results

COLUMNS = ["analysis", "task", "model", "metric", "value", "sd", "ci_low", "ci_high", "n"]


def compare_analyses(analyses: dict[str, Results]) -> Result:
    """Join the metrics of finished analyses, which are given by name."""
    parts = []
    for name, results in analyses.items():
        included = results.read("cohort")["included"].sum()
        parts.append(results.read("metrics").assign(analysis=name, task=results.summary()["Task"], n=included))
    return Result(tables={"metrics": pd.concat(parts, ignore_index=True).reindex(columns=COLUMNS)})
