"""The tables that describe participants, joined by id, one column at a time."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.cohort import consortia
from bids_dpn.errors import AppError, DataError, MissingInputError, UsageError, listing, suggestion
from bids_dpn.io.files import read_json
from bids_dpn.io.ids import loose_id, match_ids
from bids_dpn.io.numbers import checked_numbers, to_numbers
from bids_dpn.io.tables import plain_value, read_table, simplified

log = logging.getLogger(__name__)

ID_COLUMNS = "participant_id SUB_ID EID Identifiers subject_id src_subject_id subject participant id".split()
SESSION_COLUMNS = "session_id session ses session_label visit visit_id timepoint wave eventname".split()
SUMMARY_ROWS = {"total", "totals", "grandtotal", "sum", "count", "mean", "average", "median", "sd"}


@dataclass(frozen=True)
class Table:
    """A table indexed by participant, in which ids may repeat. One that is not `given` was found in the dataset."""

    path: Path
    frame: pd.DataFrame
    given: bool
    levels: dict[str, dict[str, str]] = field(default_factory=dict)
    contrasts: dict[str, tuple[str, str]] = field(default_factory=dict)

    def matching(self, name: str) -> list[int]:
        """Return the positions of the columns that `name` means.

        `age` also means `Basic_Demos,Age`, as `<file>.age` does here.
        """
        bare = re.sub(f"^{re.escape(self.path.stem)}\\.", "", name)
        exact = [i for i, column in enumerate(self.frame) if column in (name, bare)]
        return exact or [
            i
            for i, column in enumerate(self.frame)
            if simplified(bare) in (simplified(column), simplified(column.rpartition(",")[2]))
        ]


@dataclass(frozen=True)
class Column:
    """One text value or NaN per participant.

    `levels` gives the names of codes, and `contrast` the usual case and control.
    """

    name: str
    path: Path
    values: pd.Series
    levels: dict[str, str]
    contrast: tuple[str, str] | None = None


def _session_label(text: str) -> str:
    return loose_id(re.sub("^ses[-_]", "", plain_value(text), flags=re.IGNORECASE))


def _levels(path: Path) -> dict[str, dict[str, str]]:
    """Read the sidecar's Levels. They only name codes, so a broken sidecar leaves the codes as they are."""
    try:
        sidecar = read_json(path.with_suffix(".json")) if path.with_suffix(".json").exists() else {}
    except AppError as error:
        log.warning("%s Its level names are not used.", error)
        return {}
    return {
        column: {
            plain_value(code): str(name.get("Description", code) if isinstance(name, dict) else name)
            for code, name in entry["Levels"].items()
        }
        for column, entry in sidecar.items()
        if isinstance(entry, dict) and isinstance(entry.get("Levels"), dict)
    }


def _load(path: Path, known: Collection[str], *, given: bool) -> Table:
    frame, levels = read_table(path, ID_COLUMNS), _levels(path)
    frame.index = match_ids(frame.index, known)
    frame = frame.drop(index=[name for name in frame.index if name not in known and loose_id(name) in SUMMARY_ROWS])
    if consortia.is_hbn_consensus(frame):
        return Table(path, consortia.hbn_groups(frame), given, levels, {"group": consortia.HBN_GROUPS})
    return Table(path, frame, given, (consortia.ABIDE_LEVELS if set(frame) >= consortia.ABIDE_COLUMNS else {}) | levels)


def _found(roots: tuple[Path, ...], known: Collection[str]) -> Iterator[Table]:
    """Yield the dataset's phenotype and session tables. One that cannot be read matters only if a column is missed."""
    for root in roots:
        sessions = []
        for path in [
            *sorted(root.glob("phenotype/*.tsv")),
            *root.glob("sessions.tsv"),
            *(root / name / f"{name}_sessions.tsv" for name in sorted(known)),
        ]:
            try:
                if not path.name.endswith("_sessions.tsv") or path.parent.name == "phenotype":
                    yield _load(path, known, given=False)
                elif path.exists():
                    frame = read_table(path, ["session_id"]).rename_axis("session_id").reset_index()
                    sessions.append(frame.loc[:, ~frame.columns.duplicated()].set_axis([path.parent.name] * len(frame)))
            except AppError as error:
                log.warning("%s It is not used.", error)
        if sessions:
            yield Table(
                root / "sub-*" / "sessions.tsv", pd.concat(sessions), given=False, levels=_levels(root / "sessions.tsv")
            )


@dataclass(frozen=True)
class Phenotypes:
    """Every table, in order of precedence. `sessions` says which sessions each participant's selected runs are from."""

    tables: list[Table]
    sessions: Mapping[str, Collection[str]]

    @classmethod
    def read(
        cls, roots: tuple[Path, ...], main: Path | None, extra: list[Path], sessions: Mapping[str, Collection[str]]
    ) -> Phenotypes:
        """Read `main`, else the dataset's participants table, then the `extra` tables and the dataset's others."""
        candidates = [
            path
            for root in roots
            for pattern in ("participants.tsv", "Phenotypic_V1_0b*.csv")
            for path in sorted(root.glob(pattern), reverse=True)
        ]
        known, tables = set(sessions), []
        for path in ([main] if main else candidates[:1]) + extra:
            tables.append(_load(path, known, given=True))
            known |= set(tables[-1].frame.index)
        tables += [table for table in _found(roots, known) if table.path not in map(Path.resolve, extra)]
        return cls(tables, sessions)

    @property
    def ids(self) -> list[str]:
        """Everyone who has a run, or a row in a given table."""
        return sorted(set(self.sessions).union(*(table.frame.index for table in self.tables if table.given)))

    def names(self, *, given: bool | None = None) -> list[str]:
        """List the columns of all tables, or of the given or the found ones."""
        return list(
            dict.fromkeys(name for table in self.tables if given in (None, table.given) for name in table.frame)
        )

    def _session_column(self, table: Table) -> pd.Series | None:
        """Return the column that says which session each row is of.

        One that is not called session_id counts only if it holds the label of a selected session.
        """
        labels = {_session_label(session) for sessions in self.sessions.values() for session in sessions} - {""}
        for name in SESSION_COLUMNS:
            for position in table.matching(name):
                column = table.frame.iloc[:, position]
                if name == "session_id" or labels.intersection(map(_session_label, column.dropna().unique())):
                    return column
        return None

    def _in_selected_session(self, sessions: pd.Series) -> list[bool]:
        """Tell, for each row of a session column, whether it may describe its participant's selected runs."""
        selected = []
        for person, text in sessions.fillna("").items():
            label = _session_label(text)
            used = {_session_label(session) for session in self.sessions.get(person, ())}
            selected.append(not label or label in used or "" in used)
        return selected

    def _cells(self, table: Table, position: int, *, numeric: bool) -> pd.Series:
        """Return a column's cells in the selected sessions. A number that changes between sessions is averaged."""
        cells = table.frame.iloc[:, position]
        sessions = self._session_column(table)
        if sessions is not None:
            cells = cells[self._in_selected_session(sessions)].dropna()
            numbers = to_numbers(cells, of_people=True)
            if numeric and np.isfinite(numbers).all():
                checked_numbers(table.path, cells, of_people=True)
                cells = numbers.groupby(level=0).mean().map(str)
        return cells.dropna().map(plain_value)

    def find(self, *names: str, numeric: bool = False) -> Column | None:
        """Return the first of the columns that some table has, from that table alone."""
        for table in self.tables:
            for name in names:
                if table.matching(name):
                    return self._merge(name, [table], numeric=numeric)
        return None

    def column(self, name: str, flag: str, *, numeric: bool = False) -> Column:
        """Return a column that the user named. Tables that share it fill each other's gaps, and must agree."""
        if not self.tables:
            raise no_table()
        holders = [table for table in self.tables if table.matching(name)]
        if not holders:
            raise UsageError(
                f"{flag} {name} is not a column of {self.tables[0].path} or the tables joined to "
                f"it.{suggestion(name, self.names())} They have: {listing(self.names(), 30)}."
            )
        return self._merge(name, [table for table in holders if table.given] or holders, numeric=numeric)

    def _merge(self, name: str, tables: list[Table], *, numeric: bool) -> Column:
        cells = pd.concat(
            [self._cells(table, i, numeric=numeric) for table in tables for i in table.matching(name)]
        ).astype(object)
        distinct = cells.map(str.casefold).groupby(level=0).nunique()
        if len(clash := distinct.index[(distinct > 1) & distinct.index.isin(list(self.sessions))]):
            remedy = (
                f"name one table's column, as {tables[0].path.stem}.{name}"
                if len(tables) > 1
                else "choose a session with --session-id if it changes between them"
            )
            raise DataError(
                f"{listing(table.path for table in tables)}: duplicate rows disagree on {name} for {listing(clash, 5)} "
                f"({clash[0]} has {listing(cells[clash[0]].unique())}). "
                f"Keep one value for each participant, or {remedy}."
            )
        table = tables[0]
        title = table.frame.columns[table.matching(name)[0]]
        values = cells[~cells.index.duplicated()].reindex(self.ids)
        return Column(title, table.path, values, table.levels.get(title, {}), table.contrasts.get(title))


def no_table() -> MissingInputError:
    """Explain that nothing holds labels."""
    return MissingInputError(
        "No participants.tsv was found in the input folder, in a raw dataset above it, or in sourcedata/raw. "
        "Give the table with --participants-file."
    )
