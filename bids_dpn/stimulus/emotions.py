"""Zero-shot emotion and semantic clusters, from embeddings of frames."""

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from bids_dpn.types import Array

# The 28 GoEmotions labels (Demszky et al., 2020), and two scenes without a feeling.
POSITIVE = "admiration amusement approval caring desire excitement gratitude joy love optimism pride relief".split()
NEGATIVE = (
    "anger annoyance disappointment disapproval disgust embarrassment fear grief nervousness remorse sadness".split()
)
AMBIGUOUS = "confusion curiosity realization surprise".split()
PLAIN = {
    "neutral": "a scene showing no emotion",
    "scenery": "a view of a place or a landscape",
    "everyday": "an ordinary scene of everyday activity",
}
PROMPTS = {name: f"a scene showing {name}" for name in POSITIVE + NEGATIVE + AMBIGUOUS} | PLAIN
VALENCE = dict.fromkeys(PROMPTS, 0) | dict.fromkeys(POSITIVE, 1) | dict.fromkeys(NEGATIVE, -1)
MOST_CLUSTERS = 10
SAME_PICTURE = 0.1  # distance between unit embeddings


def emotions(frames: Array, prompts: Array, scale: float, scenes: Array) -> pd.DataFrame:
    """Return each scene's likeliest emotion, and its valence: the positive prompts' probability less the negative's.

    A frame's probabilities are softmax(scale x cosine similarity), and a scene's are the mean of its frames'.
    `frames` and `prompts` are unit embeddings, one a row, and `scenes` numbers each frame's scene.
    """
    by_frame = pd.DataFrame(softmax(scale * frames @ prompts.T, axis=1), columns=list(PROMPTS))
    by_scene = by_frame.groupby(scenes).mean()
    return pd.DataFrame({"emotion": by_scene.idxmax(axis=1), "valence": by_scene @ pd.Series(VALENCE)})


def _frame_clusters(frames: Array) -> Array:
    """Cluster the frames by k-means, with the k of the best silhouette. Frames that all look alike are one cluster."""
    all_alike = np.linalg.norm(frames - frames[0], axis=1).max() <= SAME_PICTURE
    most = min(MOST_CLUSTERS, len(np.unique(frames, axis=0)), len(frames) - 1)
    if all_alike or most < 2:
        return np.zeros(len(frames))
    candidates = [KMeans(k, n_init=3, random_state=0).fit_predict(frames) for k in range(2, most + 1)]
    return max(candidates, key=lambda labels: silhouette_score(frames, labels))


def clusters(frames: Array, scenes: Array) -> Array:
    """Return the commonest cluster of each scene's frames. Clusters are numbered from 1, in the order they appear."""
    by_scene = pd.Series(_frame_clusters(frames)).groupby(scenes)
    commonest = by_scene.agg(lambda labels: labels.mode().iloc[0])
    numbers, _ = pd.factorize(commonest)
    return numbers + 1
