"""The tables of an analysis that the report shows."""

from dataclasses import dataclass

import pandas as pd

from bids_dpn.io.results import Results, table_names

Tables = dict[str, pd.DataFrame]

SUFFIXES = table_names()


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


@dataclass(frozen=True)
class FilmTables:
    """The rows of one film. `course` has all that is known of each volume. Only significant stretches are here.

    `levels` are the two that are compared.
    """

    label: str
    levels: list[str]
    course: pd.DataFrame
    signal: pd.DataFrame
    moments: pd.DataFrame
    events: pd.DataFrame
    stimuli: pd.DataFrame


def of_run(table: pd.DataFrame, run: str) -> pd.DataFrame:
    """Return the rows of one run label, which is "" for runs that have none."""
    if table.empty:
        return table
    return table[table["run"].fillna("") == run]


def _course(timecourse: pd.DataFrame, signal: pd.DataFrame, screen: pd.DataFrame) -> pd.DataFrame:
    course = timecourse
    if course.empty:
        course = signal.drop_duplicates("volume").filter(["volume", "time", "fd_positive", "fd_negative"])
    if len(screen):
        course = course.merge(screen.filter(["volume", "valence", "rating", "rating_sd"]), how="left")
    return course


def by_contrast(table: pd.DataFrame, levels: list[str]) -> list[tuple[list[str], pd.DataFrame]]:
    """Split a table of findings by the pair of levels that its rows compare."""
    if "contrast" not in table:
        return [(levels, table)]
    return [(list(pair), rows) for pair, rows in table.groupby(["positive", "negative"], sort=False)]


def by_film(tables: Tables, levels: list[str]) -> list[FilmTables]:
    """Sort what was analysed over time by film and, of several groups, by the pairs that have a moment."""
    films = []
    for pair, signals in by_contrast(tables["signal"], levels):
        moments = rows_where(tables["moments"], significant=True)
        if "contrast" in moments:
            moments = rows_where(moments, positive=pair[0], negative=pair[1])
        labels = {run for table in (tables["timecourse"], signals) if len(table) for run in table["run"].fillna("")}
        for label in sorted(labels):
            signal = of_run(signals, label)
            film = FilmTables(
                label=label,
                levels=pair,
                course=_course(of_run(tables["timecourse"], label), signal, tables["screen"]),
                signal=signal,
                moments=of_run(moments, label),
                events=of_run(rows_where(tables["events"], significant=True), label),
                stimuli=of_run(tables["stimuli"], label),
            )
            films.append(film)
    return films
