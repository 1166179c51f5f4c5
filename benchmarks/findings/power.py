"""How often planted differences are found, by us and by the standard test of each kind.

python -m benchmarks.findings.power QTAB_DIR [--datasets 20] [--no-peers] [--cases NAME ...]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.findings import peers
from benchmarks.findings.planted import NETWORK, Coupled, Planted, Response, Weaker

DRAWS = 199
CASES: dict[str, Response | Weaker | Coupled] = {
    **{f"peak-{peak}": Response(peak) for peak in (0.3, 0.4, 0.6, 0.8, 1.0, 1.5)},
    "one-region-0.8": Response(0.8, regions=1),
    "one-region-1.2": Response(1.2, regions=1),
    "network-0.6": Response(0.6, regions=NETWORK, network=True),
    "network-1.5": Response(1.5, regions=NETWORK, network=True),
    "same-signs-0.8": Response(0.8, signs=(1, 1)),
    "opposite-signs-0.8": Response(0.8, signs=(1, -1)),
    "30s-0.6": Response(0.6, seconds=30),
    "30s-1.5": Response(1.5, seconds=30),
    "weaker-0.2": Weaker(0.2),
    "weaker-0.5": Weaker(0.5),
    "weaker-network-0.5": Weaker(0.5, NETWORK),
    "edges-0.4": Coupled(0.4),
    "edges-0.5": Coupled(0.5),
}


def overlaps(table: pd.DataFrame, planted: Planted) -> np.ndarray:
    """Tell which rows overlap which planted stretches, (rows, stretches)."""
    starts, stops = np.array(planted.stretches).T
    onsets = table["onset"].to_numpy("f8")[:, None]
    return (onsets < stops) & (onsets + table["duration"].to_numpy("f8")[:, None] > starts)


def regions_named(responses: pd.DataFrame, planted: Planted) -> dict[str, float]:
    """Count the planted regions that are named at a planted time, and tell whether any other region is named."""
    touched = responses["index"].isin(planted.regions)
    on_time = overlaps(responses, planted).any(axis=1)
    return {"named": responses["index"][touched & on_time].nunique(), "other region": (~touched).any()}


def ours(planted: Planted, case: Response | Weaker | Coupled, seed: int) -> dict[str, float]:
    """Score our findings in one dataset. `found` needs every planted stretch."""
    tables = {
        name: table[table["significant"]]
        for name, table in planted.data.findings(seed, DRAWS).items()
        if "significant" in table
    }
    if isinstance(case, Coupled):
        return {"edges": np.isin(tables["edges"][["index_1", "index_2"]], planted.regions).all(axis=1).sum()}
    moments = tables["moments"]
    hits = overlaps(moments, planted)
    scores = {"found": hits.any(axis=0).all(), **regions_named(tables["responses"], planted)}
    if len(moments):
        scores["called overall"] = moments["overall_response"].notna().mean()
    if isinstance(case, Weaker):
        return scores | {"synchrony": tables["synchrony"]["index"].isin(planted.regions).sum()}
    scores["other moment"] = len(moments) > hits.any(axis=0).sum()
    scores["either other"] = scores["other moment"] or scores["other region"]
    if scores["found"]:
        matched = moments.iloc[hits.argmax(axis=0)]
        edges = np.column_stack([matched["onset"], matched["onset"] + matched["duration"]])
        scores["within 3 s"] = np.abs(edges - planted.stretches).max() <= 3
    return scores


def standard(planted: Planted, case: Response | Weaker | Coupled, seed: int) -> dict[str, float]:
    """Score the standard tests in one dataset."""
    if isinstance(case, Coupled):
        return {"edges": np.isin(peers.edge_test(planted.data, seed, DRAWS), planted.regions).all(axis=1).sum()}
    clusters = peers.cluster_test(planted.data, seed, DRAWS)
    hits = overlaps(clusters[clusters["index"].isin(planted.regions)], planted)
    scores = {"found": hits.any(axis=0).all(), **regions_named(clusters, planted)}
    if isinstance(case, Weaker):
        scores["synchrony"] = np.isin(peers.isc_test(planted.data, seed, DRAWS), planted.regions).sum()
    return scores


def summary(scores: list[dict[str, float]]) -> str:
    """Give each verdict as a count of the datasets that have it, and each number as a mean."""
    parts = []
    for name, values in pd.DataFrame(scores).items():
        values = values.dropna().astype(float)
        if name in ("named", "called overall"):
            parts.append(f"{name} {values.mean():.2f}")
        elif name in ("edges", "synchrony"):
            parts.append(f"{name} {values.mean():.1f} (any in {(values > 0).sum()})")
        else:
            parts.append(f"{name} {values.sum():.0f}/{len(values)}")
    return "; ".join(parts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--datasets", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    given = parser.parse_args()
    testers = [ours] if given.no_peers else [ours, standard]
    for name in given.cases:
        outcomes = {tester: [] for tester in testers}
        for seed in range(given.first_seed, given.first_seed + given.datasets):
            planted = CASES[name].plant(given.folder, seed)
            for tester in testers:
                outcomes[tester].append(tester(planted, CASES[name], seed))
        for tester in testers:
            print(f"{name:20}{tester.__name__:10}{summary(outcomes[tester])}", flush=True)
