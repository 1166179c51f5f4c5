"""Run the command on the two real cohorts, and print the tables of docs/accuracy.md.

python -m benchmarks.cohorts ABIDE_DIR QTAB_DIR OUTPUT_DIR [accuracy] [table] [controls] [stdnn] [age] [iq] [dsm]

dsm needs ABIDE's own table, Phenotypic_V1_0b_preprocessed1.csv, in ABIDE_DIR/sourcedata.
Finished fits are kept in OUTPUT_DIR, so the parts share them and an interrupted run carries on.
"""

import sys
from pathlib import Path

import pandas as pd

from bids_dpn.cli import main
from bids_dpn.io.results import Results

QUESTIONS = {"abide": "--fold-column fold", "qtab": "--fold-column fold --target sex --positive F"}
SHOWN = ["accuracy", "balanced_accuracy", "macro_f1", "auc", "r", "r_within_sites", "r2", "mae"]


def analyse(data: Path, output: Path, name: str, flags: str, *paths: Path) -> Results:
    """Run one analysis of everyone, whatever their motion."""
    options = ["--skip-qc", "--skip-attribution", "--analysis-name", name, *flags.split(), *map(str, paths)]
    if code := main.run([str(data), str(output), "group", *options]):
        sys.exit(code)
    return Results.open(output / "group" / name)


def show(title: str, table: pd.DataFrame) -> None:
    """Print a table."""
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)


def scores(table: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """Put each metric in a column."""
    return table[table["metric"].isin([*SHOWN, "brier"])].pivot_table("value", list(keys), "metric", sort=False)


def compare_models(data: dict[str, Path], output: Path, name: str, flags: str) -> None:
    """Print each cohort's scores, by model and by path."""
    for cohort in reversed(data):
        results = analyse(data[cohort], output / cohort, name, f"{QUESTIONS[cohort]} {flags}")
        show(f"{cohort}: {flags}", scores(results.read("metrics"), "model"))
        show("paths", results.read("paths"))
        show("comparisons", results.read("comparisons").query("metric == 'auc'"))


def controls(abide: Path, output: Path) -> None:
    """Print ABIDE's scores under each control, and the checks of motion."""
    analyses = {"adjusted": "--controls projection combat site --max-epochs 2", "motion": "--controls motion"}
    tables = {}
    for name, flags in analyses.items():
        tables[name] = analyse(abide, output, name, f"{QUESTIONS['abide']} {flags}").read("controls")
    show("abide: controls", scores(tables["adjusted"], "model", "control"))
    show("motion", tables["motion"].query("control == 'motion'")[["metric", "value", "p"]])


def stdnn(abide: Path, output: Path) -> None:
    """Classify sex within autism, and apply those models to the controls."""
    flags = "--preset stdnn --target sex --positive F --include"
    trained = analyse(abide, output, "sex", f"{flags} group=autism")
    show("sex within autism", scores(trained.read("metrics"), "model"))
    moved = analyse(abide, output, "transfer", f"{flags} group=control --trained-model", trained.folder)
    show("the same models on controls", scores(moved.read("metrics"), "model"))


def other_target(data: Path, output: Path, name: str, flags: str, *paths: Path) -> None:
    """Print the scores of a number, or of several groups."""
    results = analyse(data, output, name, f"--fold-column fold {flags}", *paths)
    summary = results.summary()
    show(f"{data.name}: {flags}", scores(results.read("metrics"), "model"))
    show(f"paths; verdict {summary['Verdict']}, series alone {summary['BrainScore']:.3f}", results.read("paths"))


def run(part: str, data: dict[str, Path], output: Path) -> None:
    """Measure one part."""
    if part == "accuracy":
        compare_models(data, output, part, "--repeats 3")
    elif part == "table":
        compare_models(data, output, part, "--baselines all")
    elif part == "controls":
        controls(data["abide"], output / "abide")
    elif part == "stdnn":
        stdnn(data["abide"], output / "abide")
    elif part == "age":
        for cohort in reversed(data):
            other_target(data[cohort], output / cohort, part, "--target age")
    elif part == "iq":
        other_target(data["abide"], output / "abide", part, "--target FIQ")
    elif part == "dsm":
        table = next(data["abide"].glob("sourcedata/Phenotypic_V1_0b*.csv"))
        flags = "--target DSM_IV_TR --target-type groups --include DSM_IV_TR<=2 --phenotype-file"
        other_target(data["abide"], output / "abide", part, flags, table)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    abide_folder, qtab_folder, folder = map(Path, sys.argv[1:4])
    for asked in sys.argv[4:] or ["accuracy", "table", "controls", "stdnn", "age", "iq", "dsm"]:
        run(asked, {"abide": abide_folder, "qtab": qtab_folder}, folder)
