"""How attribution relates to behavioural scores, within one group. Each test uses everyone who has its scores."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from bids_dpn.stats.correlation import fdr, partial_correlation
from bids_dpn.stats.encoding import Encoding
from bids_dpn.stats.groups import ALPHA
from bids_dpn.stats.linear import basis, residuals, unit, with_intercept
from bids_dpn.stats.plsc import DRAWS, plsc
from bids_dpn.types import Array

FEWEST_LEFT = 8  # people beyond the covariates' number, for PLSC


@dataclass(frozen=True)
class Scored:
    """One group's scores, the covariates to remove, and families. All frames here are indexed by participant."""

    scores: pd.DataFrame
    covariates: pd.DataFrame
    families: pd.Series

    def given(self, people: pd.Index) -> tuple[Array, Array]:
        """Return the encoded covariates and the families of some of them."""
        covariates = self.covariates.loc[people]
        return Encoding.fit(covariates).apply(covariates), pd.factorize(self.families[people])[0]


def correlations(features: pd.DataFrame, scored: Scored, method: str) -> pd.DataFrame:
    """Correlate each feature with each score, by `spearman` or `partial`, and correct over all the pairs.

    Spearman's r is plain, as published. It is only called significant if it also holds given the covariates.
    """
    parts = []
    for name, column in scored.scores.items():
        people = column.dropna().index
        part = pd.DataFrame({"method": method, "feature": features.columns, "score": name, "n": len(people)})
        if len(people) > 3:
            x, y = features.loc[people].to_numpy("f8"), column[people].to_numpy()
            covariates, families = scored.given(people)
            if method == "spearman":
                x, y = rankdata(x, axis=0), rankdata(y)
            adjusted = partial_correlation(x, y, covariates, families)
            reported = partial_correlation(x, y, covariates[:, :0], families) if method == "spearman" else adjusted
            part["r"], part["p"], part["r_adjusted"], part["p_adjusted"] = *reported, *adjusted
        parts.append(part.reindex(columns=["method", "feature", "score", "n", "r", "p", "r_adjusted", "p_adjusted"]))
    table = pd.concat(parts, ignore_index=True)
    table = table.assign(p_fdr=fdr(table["p"]), p_adjusted_fdr=fdr(table["p_adjusted"])).drop(columns="p_adjusted")
    return table.assign(significant=(table["p_fdr"] <= ALPHA) & (table["p_adjusted_fdr"] <= ALPHA))


def partial_points(feature: pd.Series, scored: Scored) -> pd.DataFrame:
    """Return the points behind a feature's partial correlations: both less their covariates, in SD."""
    parts = [pd.DataFrame(columns=["participant_id", "score", "brain", "behavior"])]
    for name, column in scored.scores.items():
        if len(people := column.dropna().index) > 3:
            both = np.column_stack([feature[people], column[people]])
            brain, behavior = unit(residuals(both, basis(with_intercept(scored.given(people)[0])))).T * np.sqrt(
                len(people)
            )
            parts.append(pd.DataFrame({"participant_id": people, "score": name, "brain": brain, "behavior": behavior}))
    return pd.concat(parts[1:] or parts)


def plsc_tables(features: pd.DataFrame, scored: Scored, seed: int, draws: int = DRAWS) -> dict[str, pd.DataFrame]:
    """Relate all features to all scores, among those who have every one. Too few such people give no tables."""
    people = scored.scores.dropna().index.intersection(features.dropna().index)
    covariates, families = scored.given(people)
    if len(set(families)) < FEWEST_LEFT or len(people) - basis(with_intercept(covariates)).shape[1] < FEWEST_LEFT:
        return {}
    sites = scored.covariates.reindex(columns=["site"]).loc[people, "site"].to_numpy()
    found = plsc(
        features.loc[people].to_numpy("f8"),
        scored.scores.loc[people].to_numpy("f8"),
        covariates,
        families,
        sites,
        seed,
        draws,
    )
    numbers = np.arange(1, len(found.singular) + 1)
    components = {
        "component": numbers,
        "n": len(people),
        "singular_value": found.singular,
        "explained": unit(found.singular) ** 2,
        "r": (unit(found.x.scores) * unit(found.y.scores)).sum(0),
        "r_held_out": np.where(numbers == 1, found.r_held_out, np.nan),
        "p": found.p,
        "significant": found.p <= ALPHA,
    }
    weights = [
        pd.DataFrame(
            {
                "component": number,
                "side": kind,
                "name": frame.columns,
                "weight": side.weights[:, number - 1],
                "bootstrap_ratio": side.ratios[:, number - 1],
            }
        )
        for number in numbers
        for kind, frame, side in (("brain", features, found.x), ("behavior", scored.scores, found.y))
    ]
    latent = pd.DataFrame({"participant_id": people, "brain": found.x.scores[:, 0], "behavior": found.y.scores[:, 0]})
    return {"plsc": pd.DataFrame(components), "plscweights": pd.concat(weights), "plscscores": latent}
