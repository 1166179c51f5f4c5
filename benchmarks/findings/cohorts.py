"""The findings in two real cohorts, and whether those made in half of QTAB's families hold in the other half.

python -m benchmarks.findings.cohorts QTAB_DIR ABIDE_DIR [--splits 20]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import real
from benchmarks.findings.datasets import TR, film_events
from bids_dpn.analyses.findings.design import Design
from bids_dpn.analyses.findings.film import FilmSeries
from bids_dpn.analyses.findings.run import find_in_signal
from bids_dpn.cohort.data import Cohort
from bids_dpn.stats.adjusted import effect_sizes

QTAB_CONFOUNDS = ["age", "mean_fd"]
ROW_BY_ROW = ("conditions", "synchrony", "edges")


def qtab(folder: Path) -> Cohort:
    """Return QTAB, with girls as the positive group."""
    people, series = real(folder)
    people = people.assign(label=(people["sex"] == "F").astype(int), family=people["family_id"])
    return Cohort.of(list(series), np.arange(len(series)), people, people[QTAB_CONFOUNDS], TR)


def abide(folder: Path) -> Cohort:
    """Return ABIDE, with autism as the positive group. Each run keeps its own repetition time, which edges ignore."""
    people = pd.read_csv(folder / "participants.tsv", sep="\t", index_col=0)
    runs = [np.loadtxt(next(folder.glob(f"{name}/func/*.tsv")), "f4", skiprows=1) for name in people.index]
    people = people.assign(
        label=(people["group"] == "autism").astype(int),
        family=people.index,
        volumes=[len(run) for run in runs],
        missing=[(~run.any(axis=0)).mean() for run in runs],
    )
    confounds = people[["age", "sex", "site", "mean_fd", "volumes", "missing"]]
    return Cohort.of(runs, np.arange(len(runs)), people, confounds, 2.0, time_locked=False)


def tables_of(cohort: Cohort, events: pd.DataFrame, seed: int = 0) -> dict[str, pd.DataFrame]:
    """Run every test, adjusted for the cohort's covariates."""
    regions = pd.DataFrame({"index": range(1, cohort.n_regions + 1), "name": ""})
    return find_in_signal(cohort, regions, cohort.covariates, {"": events}, seed).tables


def replications(found: dict, other: dict, held_out: Cohort) -> Iterator[tuple[str, float, float]]:
    """Yield the kind of each finding of one half, its effect there, and its effect in the other half."""
    for kind in ROW_BY_ROW:
        for row in found[kind].index[found[kind]["significant"]]:
            yield kind, found[kind]["effect"][row], other[kind]["effect"][row]

    series = FilmSeries(held_out, held_out.films()[0], Design.of(held_out, held_out.covariates, 0), True)
    moments, responses = found["moments"], found["responses"]
    distributed = responses[responses["moment"].isin(moments["moment"][moments["distributed"]])]
    chosen = {"responses": responses[responses["significant"]], "distributed": distributed.groupby("moment").head(1)}
    for kind, rows in chosen.items():
        for row in rows.to_dict("records"):
            volumes = slice(round(row["onset"] / TR), round((row["onset"] + row["duration"]) / TR))
            yield kind, row["effect"], effect_sizes(series.fit_stretch(volumes))["effect"][row["index"] - 1]


def split_halves(cohort: Cohort, events: pd.DataFrame, splits: int) -> pd.DataFrame:
    """Count each kind's findings in random halves of the families, and those that keep their sign in the other."""
    rows = []
    for seed in range(splits):
        first = np.random.default_rng(seed).permutation(cohort.families.max() + 1)[cohort.families] % 2 == 0
        halves = [cohort.subset(np.flatnonzero(members)) for members in (first, ~first)]
        one, other = (tables_of(half, events, seed) for half in halves)
        rows += [*replications(one, other, halves[1]), *replications(other, one, halves[0])]
    table = pd.DataFrame(rows, columns=["kind", "found", "held_out"])
    table = table.assign(size=table["found"].abs(), held_out=table["held_out"] * np.sign(table["found"]))
    table["kept"] = table["held_out"] > 0
    return table.groupby("kind").agg(
        findings=("kept", "size"), kept=("kept", "sum"), d_found=("size", "mean"), d_held_out=("held_out", "mean")
    )


def show(title: str, tables: dict[str, pd.DataFrame]) -> None:
    """Print how many rows of each table are significant, and the ten strongest."""
    for kind, table in tables.items():
        if "significant" in table:
            found = table[table["significant"]].sort_values("effect", key=np.abs, ascending=False)
            print(f"\n{title} {kind}: {len(found)} of {len(table)}, {(found['effect'] > 0).sum()} positive")
            print(found.head(10).filter(regex="^(?!name|run|higher|signif)").round(4).to_string(index=False))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("qtab", type=Path)
    parser.add_argument("abide", type=Path)
    parser.add_argument("--splits", type=int, default=20)
    given = parser.parse_args()
    show("QTAB", tables_of(qtab(given.qtab), film_events(given.qtab)))
    show("ABIDE", tables_of(abide(given.abide), film_events(given.qtab)))
    print(split_halves(qtab(given.qtab), film_events(given.qtab), given.splits).round(2))
