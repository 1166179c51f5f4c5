"""The tables of an analysis that the report shows."""

import pandas as pd

from bids_dpn.io.results import Results

Tables = dict[str, pd.DataFrame]

SUFFIXES = """cohort runs demographics predictions metrics folds comparisons paths subgroups search permutations
controls regions networks systems connections networkpairs completeness contrast enrichment fingerprints distances
timecourse events stimuli presence concordance behavior behaviorpoints plsc plscweights plscscores annotation screen
association""".split()


def read_tables(results: Results) -> Tables:
    """Return each table by the suffix of its file. One that was not written has no rows and no columns."""
    return {suffix: results.read(suffix) for suffix in SUFFIXES}


def rows_where(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    """Return the rows whose columns have these values. The table may be one that was not written."""
    if table.empty:
        return table
    for column, value in values.items():
        table = table[table[column] == value]
    return table
