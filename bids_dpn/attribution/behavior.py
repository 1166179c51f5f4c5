"""How attribution relates to behavioural scores, within one group. Each test uses everyone who has its data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from bids_dpn.stats.correlation import fdr, partial_correlation
from bids_dpn.stats.encoding import Encoding
from bids_dpn.stats.groups import ALPHA
from bids_dpn.stats.linear import basis, residuals, unit, with_intercept
from bids_dpn.stats.plsc import DRAWS, Components, Side, plsc
from bids_dpn.types import Array

FEWEST_TO_CORRELATE = 4  # people
FEWEST_FOR_PLSC = 8  # families, and also people beyond the number of covariates


@dataclass(frozen=True)
class Scored:
    """One group's scores, the covariates to remove, and families. All frames here are indexed by participant."""

    scores: pd.DataFrame
    covariates: pd.DataFrame
    families: pd.Series

    def given(self, people: pd.Index) -> tuple[Array, Array]:
        """Return the encoded covariates and the families of these people."""
        covariates = self.covariates.loc[people]
        families, _ = pd.factorize(self.families[people])
        return Encoding.fit(covariates).apply(covariates), families


def _correlate(features: pd.DataFrame, score: pd.Series, scored: Scored, method: str) -> dict[str, Array]:
    """Return each feature's r and p with one score that has no missing value: as reported, and given the covariates."""
    x, y = features.loc[score.index].to_numpy("f8"), score.to_numpy()
    covariates, families = scored.given(score.index)
    if method == "spearman":
        x, y = rankdata(x, axis=0), rankdata(y)
    r_adjusted, p_adjusted = partial_correlation(x, y, covariates, families)
    if method == "spearman":
        no_covariates = covariates[:, :0]
        r, p = partial_correlation(x, y, no_covariates, families)
    else:
        r, p = r_adjusted, p_adjusted
    return {"r": r, "p": p, "r_adjusted": r_adjusted, "p_adjusted": p_adjusted}


def correlations(features: pd.DataFrame, scored: Scored, method: str) -> pd.DataFrame:
    """Correlate each feature with each score, by `spearman` or `partial`, and correct over all the pairs.

    Spearman's r is plain, as published. It is only called significant if it also holds given the covariates.
    """
    parts = []
    for name, column in scored.scores.items():
        score = column.dropna()
        present = features.loc[score.index].notna()
        part = pd.DataFrame(
            {"method": method, "feature": features.columns, "score": name, "n": present.sum().to_numpy()}
        )
        part[["r", "p", "r_adjusted", "p_adjusted"]] = np.nan
        # Features that the same people have are tested together.
        for rows in part.groupby([column.to_numpy().tobytes() for _, column in present.items()]).indices.values():
            known = score[present.iloc[:, rows[0]]]
            if len(known) >= FEWEST_TO_CORRELATE:
                tested = pd.DataFrame(_correlate(features.iloc[:, rows], known, scored, method), rows)
                part.loc[rows, list(tested)] = tested
        parts.append(part)
    table = pd.concat(parts, ignore_index=True)
    table["p_fdr"] = fdr(table["p"])
    table["p_adjusted_fdr"] = fdr(table["p_adjusted"])
    table["significant"] = (table["p_fdr"] <= ALPHA) & (table["p_adjusted_fdr"] <= ALPHA)
    return table.drop(columns="p_adjusted")


def partial_points(feature: pd.Series, scored: Scored) -> pd.DataFrame:
    """Return the points behind a feature's partial correlations: it and each score, less the covariates, in SD."""
    parts = []
    for name, column in scored.scores.items():
        people = column.index[column.notna() & feature[column.index].notna()]
        if len(people) < FEWEST_TO_CORRELATE:
            continue
        covariates, _ = scored.given(people)
        values = np.column_stack([feature[people], column[people]])
        adjusted = residuals(values, basis(with_intercept(covariates)))
        brain, behavior = unit(adjusted).T * np.sqrt(len(people))
        parts.append(pd.DataFrame({"participant_id": people, "score": name, "brain": brain, "behavior": behavior}))
    if not parts:
        return pd.DataFrame(columns=["participant_id", "score", "brain", "behavior"])
    return pd.concat(parts)


def _component_table(components: Components) -> pd.DataFrame:
    numbers = np.arange(1, len(components.singular) + 1)
    return pd.DataFrame(
        {
            "component": numbers,
            "n": len(components.x.scores),
            "singular_value": components.singular,
            "explained": unit(components.singular) ** 2,
            "r": (unit(components.x.scores) * unit(components.y.scores)).sum(axis=0),
            "r_held_out": np.where(numbers == 1, components.r_held_out, np.nan),
            "p": components.p,
            "significant": components.p <= ALPHA,
        }
    )


def _weight_table(side: Side, side_name: str, variables: pd.Index, component: int) -> pd.DataFrame:
    """Describe one side of the component at this position."""
    return pd.DataFrame(
        {
            "component": component + 1,
            "side": side_name,
            "name": variables,
            "weight": side.weights[:, component],
            "bootstrap_ratio": side.ratios[:, component],
        }
    )


def plsc_tables(features: pd.DataFrame, scored: Scored, seed: int, draws: int = DRAWS) -> dict[str, pd.DataFrame]:
    """Relate all features to all scores, among those who have every one. Too few such people give no tables."""
    features = features.dropna(axis=1, how="all")
    people = scored.scores.dropna().index.intersection(features.dropna().index)
    covariates, families = scored.given(people)
    if len(set(families)) < FEWEST_FOR_PLSC:
        return {}
    covariate_rank = basis(with_intercept(covariates)).shape[1]
    if len(people) - covariate_rank < FEWEST_FOR_PLSC:
        return {}

    brain = features.loc[people].to_numpy("f8")
    behavior = scored.scores.loc[people].to_numpy("f8")
    sites = scored.covariates.reindex(columns=["site"]).loc[people, "site"].to_numpy()
    components = plsc(brain, behavior, covariates, families, sites, seed, draws)

    weights = []
    for component in range(len(components.singular)):
        weights.append(_weight_table(components.x, "brain", features.columns, component))
        weights.append(_weight_table(components.y, "behavior", scored.scores.columns, component))
    first_scores = pd.DataFrame(
        {"participant_id": people, "brain": components.x.scores[:, 0], "behavior": components.y.scores[:, 0]}
    )
    return {"plsc": _component_table(components), "plscweights": pd.concat(weights), "plscscores": first_scores}
