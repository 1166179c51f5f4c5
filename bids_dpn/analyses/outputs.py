"""Joining what was found for each of several groups, whose outputs of the model are explained one at a time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bids_dpn.analyses.maps import file_labels
from bids_dpn.analyses.result import Map, Result
from bids_dpn.attribution.held_out import Explainers
from bids_dpn.cohort.target import Target

EXPLAINED_GROUP = "explained_group"


def by_group(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Join tables that are given by group, with a first column that says whose each row is."""
    return pd.concat(tables, names=[EXPLAINED_GROUP, None]).reset_index(EXPLAINED_GROUP).reset_index(drop=True)


def explainers_of(output: int, repeats: Sequence[Explainers]) -> list[Explainers]:
    """Return the same models, set to explain one of their outputs."""
    return [[tuple(replace(model, output=output) for model in models) for models in repeat] for repeat in repeats]


def _with_class(name: str, label: str) -> str:
    stem, _, suffix = name.rpartition("_")
    return f"{stem}_class-{label}_{suffix}"


def joined(by_output: list[list[Result]], target: Target) -> list[Result]:
    """Join the results of each output. Tables say which group's a row is, and the names of files say it too."""
    if not target.is_several:
        return by_output[0]
    tables: dict[str, dict[str, pd.DataFrame]] = defaultdict(dict)
    files: dict[str, bytes | Path] = {}
    maps: dict[str, Map] = {}
    facts = []
    for level, label, results in zip(target.levels, file_labels(target.levels), by_output, strict=True):
        for result in results:
            for suffix, table in result.tables.items():
                tables[suffix][level] = table
            maps |= {_with_class(name, label): image for name, image in result.maps.items()}
            files |= {_with_class(name, label): content for name, content in result.files.items()}
            facts += list(result.facts)
    whole = {suffix: by_group(of_groups) for suffix, of_groups in tables.items()}
    return [Result(tables=whole, maps=maps, files=files, facts=tuple(facts))]
