"""The values of the regions as brain maps, and the anatomy beside the tables that they come from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bids_dpn.analyses.result import Map, Result
from bids_dpn.atlas import anatomy
from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.cohort.target import Target

LONGEST_LABEL = 24
ABOUT_REGIONS = ("moments", "responses", "conditions", "synchrony", "regions", "contrast")
# The tables of tests that have a row for a region: what is tested, and the columns that tell their maps apart.
TESTED = {
    "responses": ("The response during one moment, in the regions that its table lists", ["moment"]),
    "conditions": ("The response to one condition", ["contrast", "run", "condition"]),
    "synchrony": ("Inter-subject correlation", ["contrast", "run"]),
    "contrast": ("How strongly a region carries the model's prediction; this is no direction", ["path"]),
}
ENTITIES = {"contrast": "groups"}  # where a column's own name would mislead


def file_labels(values: Sequence[str]) -> list[str]:
    """Return the values as a file's name can hold them; or their numbers, if that would not tell them apart."""
    labels = [re.sub("[^a-zA-Z0-9]", "", value)[:LONGEST_LABEL] for value in values]
    if all(labels) and len({label.casefold() for label in labels}) == len(values):
        return labels
    return [str(number) for number in range(1, len(values) + 1)]


def region_map(atlas: Parcellation, values: pd.Series, sidecar: dict[str, object]) -> Map:
    """Return a map of values, which are by region index. The other regions are zero."""
    in_order = values.reindex(atlas.regions["index"]).fillna(0).to_numpy("f4")
    return Map(partial(atlas.painted, in_order), sidecar | {"Atlas": atlas.name, "SpatialReference": atlas.space})


def _statistics(tests: pd.DataFrame, target: Target) -> dict[str, tuple[pd.Series, str]]:
    """Return the values of each map of these tests, and what they are."""
    logp = -np.log10(tests["p_corrected"]), "-log10 of the corrected p, so 1.301 and more is significant"
    if "effect" not in tests:
        return {"t": (tests["t"], "t"), "logp": logp}
    if target.is_number:
        return {"effect": (tests["effect"], f"Partial correlation with {target.name}"), "logp": logp}
    first, second = tests[["positive", "negative"]].iloc[0] if target.is_several else target.levels
    return {"effect": (tests["effect"], f"Cohen's d after adjustment, {first} minus {second}"), "logp": logp}


def _tested_maps(name: str, table: pd.DataFrame, atlas: Parcellation, target: Target) -> Iterator[tuple[str, Map]]:
    description, keys = TESTED[name]
    keys = [key for key in keys if key in table and table[key].notna().any()]
    values = table[keys].astype(object).fillna("").astype(str).assign(desc=name)
    labels = {}
    for key, column in values.items():
        distinct = list(column.unique())
        labels[key] = dict(zip(distinct, file_labels(distinct), strict=True))
    for group, rows in values.groupby(list(values), sort=False):
        of_map = dict(zip(values, group, strict=True))
        stem = "_".join(f"{ENTITIES.get(key, key)}-{labels[key][value]}" for key, value in of_map.items())
        tests = table.loc[rows.index].drop_duplicates("index").set_index("index")
        sidecar = {"Description": f"{description}. Zero elsewhere.", "Table": name}
        sidecar |= {key.capitalize(): of_map[key] for key in keys}
        for statistic, (by_region, meaning) in _statistics(tests, target).items():
            yield f"{stem}_stat-{statistic}_statmap", region_map(atlas, by_region, sidecar | {"Statistic": meaning})


def located[R: Result](result: R, places: pd.DataFrame, atlas: Parcellation | None, target: Target) -> R:
    """Add the regions' anatomy, from `places`, to a result's tables, and a map for each of its tests of regions."""
    tables, maps = dict(result.tables), dict(result.maps)
    for name, table in result.tables.items():
        if name in ABOUT_REGIONS and len(places):
            tables[name] = table.join(places.set_index("index")[anatomy.COLUMNS], on="index")
        if name in TESTED and atlas:
            maps |= dict(_tested_maps(name, table.reset_index(drop=True), atlas, target))
    return replace(result, tables=tables, maps=maps)
