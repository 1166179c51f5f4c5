"""Words for a reader, in place of the names that the tables use."""

import re
from collections.abc import Callable, Iterable

import pandas as pd

from bids_dpn.cohort.missingness import MISSING_PREFIX
from bids_dpn.report.tables import Tables

Speller = Callable[[str], str]

NETWORKS = {  # Dev-Atlas's, and Yeo's as Schaefer's atlas spells them
    "CON": "control",
    "DAN": "dorsal attention",
    "DMN": "default mode",
    "SMN": "sensorimotor",
    "VAN": "ventral attention",
    "VIS": "visual",
    "Cont": "control",
    "Default": "default mode",
    "DorsAttn": "dorsal attention",
    "SalVentAttn": "salience / ventral attention",
    "SomMot": "somatomotor",
    "TempPar": "temporoparietal",
    "Vis": "visual",
    "VisCent": "central visual",
    "VisPeri": "peripheral visual",
    "DefaultMode": "default mode",
    "DorsalAttention": "dorsal attention",
    "VentralAttention": "ventral attention",
    "Control": "control",
    "Limbic": "limbic",
    "Sensorimotor": "sensorimotor",
    "Visual": "visual",
}
MEASURES = {  # what we measure of each person
    "mean_fd": "mean framewise displacement",
    "sd_fd": "the spread of framewise displacement",
    "mean_rmsd": "mean root-mean-square displacement",
    "mean_dvars": "mean DVARS",
    "scan_time": "scan time",
    "duration": "run duration",
    "missing_regions": "the share of missing regions",
    "repaired": "the share of repaired volumes",
    "filled_volumes": "the share of filled volumes",
    "longest_gap": "the longest run of filled volumes",
}
UNITS = {"mean_fd": "mm", "sd_fd": "mm", "duration": "s", "scan_time": "s"}
MODELS = {
    "dualpath-conn": "DualPathNets joined with linear models of connectivity and, in a film, of the response",
    "dualpath": "DualPathNet as published",
    "global": "DualPathNet's mean over time alone",
    "attention": "DualPathNet's attention alone",
    "stdnn": "the spatiotemporal network of the second paper",
    "lstm": "a recurrent network",
    "ensemble": "the mean of the saved models",
    "majority": "a rule that always names the largest training group",
    "mean": "a rule that always gives the training mean",
    "confounds": "a model of the confounds without brain data",
    "tangent": "a linear model of tangent-space connectivity",
    "logistic": "logistic regression on correlations",
    "ridge": "ridge regression on correlations",
    "lasso": "the lasso on correlations",
    "svm": "a support vector machine on correlations",
    "forest": "a random forest on correlations",
    "tree": "a decision tree on correlations",
    "knn": "nearest neighbours on correlations",
}
CONTROLS = {
    "original": "no adjustment",
    "projection": "covariates regressed out",
    "combat": "ComBat harmonisation",
    "combat-nosite": "ComBat, without site as an input",
    "leave-one-site-out": "each site left out",
}
TESTS = {
    "moments": "moments",
    "responses": "regional responses",
    "conditions": "responses to events",
    "synchrony": "synchrony",
    "edges": "connectivity",
    "networkedges": "connectivity of networks",
}
_MEASURE = f"({'|'.join(MEASURES)})"
_CHECKS = {  # the rows of the controls table that are no refit
    r"dcor2_attribution_mean_fd_(.*)": "dependence of the top regions' attribution on motion in {}",
    rf"{_MEASURE}_positive_minus_negative": "{}, first group minus second",
    rf"{_MEASURE}_(.*)_minus_others": "{}, {} minus the others",
    rf"{_MEASURE}_right_minus_wrong": "{}, rightly minus wrongly called",
    rf"{_MEASURE}_correlation_with_value": "correlation of {} with the target",
    rf"{_MEASURE}_correlation_with_error": "correlation of {} with the size of the error",
    r"(?:auc|r)_all_regions": "score with all regions",
    r"(?:auc|r)_without_(top|random)_regions": "score without the {} regions",
    r"(cell|region)_correlation_another_seed": "likeness to a refit's map, by {}",
    r"(cell|region)_correlation_shuffled_labels": "likeness to the map from shuffled labels, by {}",
}


def joined(words: Iterable[str]) -> str:
    """Return "a, b and c"."""
    *first, last = list(words) or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def in_words(confounds: Iterable[str]) -> str:
    """List confounds, with those that we measure spelled out."""
    return joined(MEASURES.get(name, name) for name in confounds)


def network_name(name: str) -> str:
    """Spell out a network, such as DMN_4 or DorsAttnA. One that we do not know only loses its underscores."""
    match = re.fullmatch(rf"({'|'.join(NETWORKS)})_?(\d+|[A-C])?", name)
    if not match:
        return name.replace("_", " ")
    return f"{NETWORKS[match[1]]} {match[2] or ''}".strip()


def check_name(metric: str) -> str:
    """Say what a check of motion or of the maps measures."""
    for pattern, words in _CHECKS.items():
        if match := re.fullmatch(pattern, metric):
            return words.format(*(MEASURES.get(part, part) for part in match.groups()))
    return metric.replace("_", " ")


def finding_name(name: str) -> str:
    """Spell out a kind of test, which may be followed by a pair of groups."""
    kind, comma, rest = name.partition(",")
    return TESTS.get(kind, kind) + comma + rest


def trace_name(trace: str, levels: list[str]) -> str:
    """Spell out a column of the time course, such as attention_positive."""
    kind, _, side = trace.partition("_")
    sides = {"positive": levels[0], "negative": levels[-1], "difference": f"{levels[0]} minus {levels[-1]}"}
    return f"{kind}, {sides.get(side, side)}"


def region_labels(anatomy: pd.DataFrame) -> dict[str, str]:
    """Return how a sentence calls each region, by its name in the atlas."""
    if anatomy.empty:
        return {}
    known = anatomy.dropna(subset="anatomy")
    return dict(zip(known["name"], known["anatomy"] + " (region " + known["index"].astype(str) + ")", strict=True))


def variable_name(variable: str, labels: dict[str, str]) -> str:
    """Spell out a row of the demographics or of the balance, with its unit."""
    if variable.startswith(MISSING_PREFIX):
        region = variable.removeprefix(MISSING_PREFIX)
        return f"share of runs without {labels.get(region, region)}"
    name = MEASURES.get(variable, variable).removeprefix("the ")
    return f"{name} ({UNITS[variable]})" if variable in UNITS else name


def readable(tables: Tables) -> Tables:
    """Return the tables with networks spelled out, and a `label` beside each name of a region or a variable."""
    labels = region_labels(tables["anatomy"])
    networks = set(tables["regions"].get("network", []))

    def label(name: str) -> str:
        return network_name(name) if name in networks else labels.get(name, name)

    def each(spell: Speller) -> Speller:
        return lambda cell: "; ".join(map(spell, cell.split("; ")))

    spelled: dict[str, Speller] = dict.fromkeys(["network", "network_1", "network_2", "system"], network_name)
    spelled_in: dict[str, dict[str, Speller]] = {
        "networkedges": {"name_1": network_name, "name_2": network_name},
        "events": {"networks": each(network_name), "drivers": each(label)},
        "plscweights": {"name": label},
        "presence": {"name": label},
        "behavior": {"feature": label},
        "severity": {"feature": finding_name},
    }
    labelled = {"name": "label", "name_1": "label_1", "name_2": "label_2", "region_1": "label_1", "region_2": "label_2"}
    changed = {}
    for suffix, table in tables.items():
        if suffix == "fingerprints":  # its columns are regions, which may have any name
            changed[suffix] = table
            continue
        rewritten = {
            column: _mapped(table[column], spell)
            for column, spell in (spelled | spelled_in.get(suffix, {})).items()
            if column in table
        }
        table = table.assign(**rewritten)
        added = {new: _mapped(table[column], label) for column, new in labelled.items() if column in table}
        changed[suffix] = table.assign(**added)
    if len(tables["controls"]):
        changed["controls"]["check"] = _mapped(tables["controls"]["metric"], check_name)
    for suffix in ("demographics", "balance"):
        if len(tables[suffix]):
            changed[suffix]["label"] = [variable_name(variable, labels) for variable in tables[suffix]["variable"]]
    return changed


def _mapped(column: pd.Series, spell: Speller) -> pd.Series:
    """Spell each distinct value once."""
    return column.map({value: spell(value) for value in column.dropna().unique()})
