"""Distance correlation."""

import numpy as np

from bids_dpn.stats.permutation import p_value
from bids_dpn.types import Array

COMPONENTS = 64


def _centred_distances(values: Array) -> Array:
    """Return the distances between rows, (people, people), with the mean of every row and column removed."""
    from sklearn.metrics import euclidean_distances

    rows = values.reshape(len(values), -1).astype("f8")
    distances = euclidean_distances(rows - rows[0])  # by one matrix product, which needs values near zero
    distances -= distances.mean(axis=0)
    distances -= distances.mean(axis=1, keepdims=True)
    return distances


def _factors(centred: Array) -> Array:
    """Return F, (people, components), with F F' near minus the centred distances. For few people it is exact."""
    from sklearn.utils.extmath import randomized_svd

    axes, sizes, _ = randomized_svd(centred.astype("f4"), min(COMPONENTS, len(centred)), n_iter=3, random_state=0)
    return axes * np.sqrt(sizes)


def distance_correlation_squared(x: Array, y: Array, orders: Array) -> tuple[float, float]:
    """Return the squared distance correlation of x and y, which have a row for each person, and its p-value.

        dcor^2 = <A, B> / (|A| |B|)

    with A and B their double-centred distances. The null permutes y by each row of `orders`, (permutations, people).
    It and the statistic that it judges use the largest components of A and B, so that a draw's cost is linear.
    """
    a, b = _centred_distances(x), _centred_distances(y)
    scale = np.linalg.norm(a) * np.linalg.norm(b)
    if scale == 0:
        return 0.0, 1.0
    observed = float(np.vdot(a, b) / scale)
    of_x, of_y = _factors(a), _factors(b)
    unpermuted, *null = (np.square(of_x.T @ of_y[order]).sum() for order in [np.arange(len(x)), *orders])
    return observed, float(p_value(unpermuted, np.array(null)))
