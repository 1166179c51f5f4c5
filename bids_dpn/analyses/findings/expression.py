"""How strongly each person shows the findings: their values where something was found, turned in its direction."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_dpn.analyses.findings.columns import Comparison, known_mean
from bids_dpn.analyses.findings.design import Design
from bids_dpn.types import Array

Expression = dict[str, pd.Series]  # by finding, a value for each person who was compared


def expression_of(values: Array, effects: Array, design: Design) -> pd.Series:
    """Average (people, findings) values, each in SD and signed so that more is more like the positive side."""
    centred = values - known_mean(values)
    standardised = centred / np.sqrt(known_mean(centred**2)).clip(min=1e-12)
    return pd.Series(known_mean(standardised * np.sign(effects), axis=1), design.people)


def named(finding: str, design: Design) -> str:
    """Name a finding, with its pair of groups if there are several."""
    return f"{finding}, {design.naming['contrast']}" if design.naming else finding


def expression_in(name: str, comparisons: Sequence[Comparison], table: pd.DataFrame) -> Expression:
    """Return the expression of the significant rows of the `table` that joins these comparisons."""
    parts, first = defaultdict(list), 0
    for comparison in comparisons:
        rows = table.iloc[first : first + len(comparison.table)]
        first += len(rows)
        significant = rows["significant"].to_numpy()
        if significant.any():
            effects = rows["effect"].to_numpy()[significant]
            expression = expression_of(comparison.values[:, significant], effects, comparison.design)
            parts[named(name, comparison.design)].append(expression)
    return {finding: pd.concat(series, axis=1).mean(axis=1) for finding, series in parts.items()}
