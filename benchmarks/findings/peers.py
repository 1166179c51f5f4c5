"""The standard tests: MNE's cluster test, BrainIAK's two-group ISC test, and nilearn's max-t test of edges."""

import numpy as np
import pandas as pd
from brainiak.isc import isc, permutation_isc
from mne.stats import permutation_cluster_test, ttest_ind_no_p
from nilearn.mass_univariate import permuted_ols
from scipy import stats

from benchmarks.findings.datasets import TR, Dataset
from bids_dpn.stats.permutation import p_value

ALPHA = 0.05


def cluster_test(data: Dataset, seed: int, draws: int) -> pd.DataFrame:
    """Return the significant runs of p < 0.05 in time, by their mass, corrected over regions: index, onset, duration.

    The regions lie end to end with a volume between them in which nothing can differ, which is MNE's fastest layout.
    """
    people, volumes, _ = data.series.shape
    values = np.pad(data.series.swapaxes(1, 2), [(0, 0), (0, 0), (0, 1)]).reshape(people, -1)

    def t(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(ttest_ind_no_p(first, second))

    _, clusters, p, _ = permutation_cluster_test(
        [values[data.positive], values[~data.positive]],
        threshold=stats.t.isf(ALPHA / 2, people - 2),
        n_permutations=draws + 1,
        stat_fun=t,
        out_type="indices",
        rng=seed,
        buffer_size=None,
        verbose="error",
    )
    cells = [cluster[0] for cluster, value in zip(clusters, p, strict=True) if value <= ALPHA]
    rows = [(run[0] // (volumes + 1), run[0] % (volumes + 1) * TR, len(run) * TR) for run in cells]
    return pd.DataFrame(rows, columns=["index", "onset", "duration"])


def isc_test(data: Dataset, seed: int, draws: int) -> np.ndarray:
    """Return the regions whose leave-one-out ISC within each group differs, corrected by each draw's largest."""
    groups = [data.series[members].transpose(1, 2, 0) for members in (data.positive, ~data.positive)]
    correlations = np.vstack([isc(group, tolerate_nans=False) for group in groups])
    assignment = [0] * groups[0].shape[2] + [1] * groups[1].shape[2]
    observed, _, null = permutation_isc(
        correlations, assignment, summary_statistic="mean", n_permutations=draws, random_state=seed
    )
    return np.flatnonzero(p_value(np.abs(observed).ravel(), np.abs(null).reshape(draws, -1).max(axis=1)) <= ALPHA)


def edge_test(data: Dataset, seed: int, draws: int) -> np.ndarray:
    """Return the pairs of regions, (pairs, 2), whose Fisher's z differs by a max-t permutation test."""
    pairs = np.triu_indices(data.series.shape[2], 1)
    edges = np.arctanh([np.corrcoef(run, rowvar=False)[pairs] for run in data.series])
    found = permuted_ols(data.positive[:, None].astype(float), edges, n_perm=draws, random_state=seed)
    return np.column_stack(pairs)[10 ** -found["logp_max_t"][0] <= ALPHA + 1e-9]
