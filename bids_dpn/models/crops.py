"""Training a DualPathNet on blended crops, which gives a few hundred people the variety of many more.

A crop is a short stretch of a run. Each is blended with a crop from a second person of the same class, and loses some
of its regions. Where the classes respond differently to a moment of the film, some crops are aimed at that moment, and
the network's attention is guided to it. For a number, the classes are its upper and lower half.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bids_dpn.cohort.data import Cohort
from bids_dpn.models.devices import gather
from bids_dpn.models.dualpath import DualPathNet
from bids_dpn.models.spec import Spec
from bids_dpn.types import Array

CROP = 40  # volumes
LONG_CROP = 400  # volumes: attention must also learn what to pass over in a whole run
LONG_EVERY = 4  # one step in this many takes long crops
BLEND = 0.5  # the second person's largest share of the variance
REGION_DROPOUT = 0.2  # the share of a crop's regions that are zeroed
SMOOTHING = 0.1  # of the labels, which become 0.05 and 0.95
FEWEST_STEPS_AN_EPOCH = 12
NOTABLE_Z = 4.0  # a smaller difference between the classes is no evidence
AIMED_SHARE = 0.75  # of crops, at most
HALF_EVIDENCE = 300.0  # the total evidence that gives half that share; chance gives about 15 in 100,000 cells
GUIDANCE = 0.5  # the weight of the attention's loss, beside the classification's


def evidence(cohort: Cohort) -> tuple[Array, int]:
    """Return how far the classes' mean series differ beyond chance at each volume, and which class responds.

        evidence_t = sum over regions of max(0, z^2 - NOTABLE_Z^2)

    with z the two-sample statistic of a region at volume t. It is near zero unless the classes respond differently to
    something that everyone saw at that time. The responding class is the one whose mean is farther from zero there.
    """
    longest = cohort.lengths.max()
    totals = np.zeros((2, longest, cohort.n_regions), "f4")
    counts = np.zeros((2, longest, 1))
    run_labels = cohort.classes[cohort.owners]
    for run, label, weight in zip(cohort.runs(), run_labels, cohort.run_weights.tolist(), strict=True):
        totals[label, : len(run)] += weight * run
        counts[label, : len(run)] += weight
    counts = counts.clip(min=1)
    means = totals / counts
    z_squared = (means[0] - means[1]) ** 2 / (1 / counts).sum(axis=0)  # the series have unit variance
    excess = (z_squared - NOTABLE_Z**2).clip(min=0)
    response_by_class = (excess * means**2).sum(axis=(1, 2))
    return excess.sum(axis=1), int(response_by_class.argmax())


class _Batch(NamedTuple):
    """Crops packed in `series`, (volumes, regions), with their lengths and the labels to learn.

    `guide`, (crops, longest), is where each aimed crop's attention should lie. It is zero for the other crops.
    """

    series: Tensor
    lengths: tuple[int, ...]
    labels: Array
    guide: Array


class _Crops:
    """Draws batches of crops, whose classes alternate.

    A crop blends two people of one class at the same moment, which keeps both the class's covariance and its response
    to a film. A crop at a random place would mostly miss a brief event, so as the `evidence` for one grows, more are
    aimed at it.
    """

    def __init__(self, cohort: Cohort, seed: int) -> None:
        self.cohort = cohort
        self.rng = np.random.default_rng(seed)
        self.run_labels = cohort.labels[cohort.owners]
        run_classes, weights = cohort.classes[cohort.owners], cohort.run_weights
        self.class_runs = [np.flatnonzero(run_classes == label) for label in (0, 1)]
        self.class_probabilities = [weights[runs] / weights[runs].sum() for runs in self.class_runs]
        self.evidence, self.responding_class = evidence(cohort)
        self.cumulative_evidence = self.evidence.cumsum()
        self.aimed_share = AIMED_SHARE * self.evidence.sum() / (self.evidence.sum() + HALF_EVIDENCE)

    def _pairs(self, size: int) -> Array:
        """Draw (crops, 2): the two runs of each crop. Every person of a class is equally likely."""
        pairs = np.empty((size, 2), int)
        for label in (0, 1):
            pairs[label::2] = self.rng.choice(self.class_runs[label], (size // 2, 2), p=self.class_probabilities[label])
        return pairs

    def _offsets(self, pairs: Array, lengths: Array, aimed: Array) -> Array:
        """Draw (crops, 2): the volume at which each crop starts in its two runs.

        An aimed crop has a moment drawn from the evidence in its middle half. Only its first run is aimed, so that the
        second adds noise and nothing of the event.
        """
        size = len(pairs)
        latest = self.cohort.lengths[pairs] - lengths[:, None]
        offsets = (self.rng.random((size, 1)) * (latest + 1)).astype(int)
        moments = np.searchsorted(self.cumulative_evidence, self.rng.random(size) * self.cumulative_evidence[-1])
        aimed_offsets = (moments - self.rng.uniform(0.25, 0.75, size) * lengths).astype(int)
        offsets[aimed, 0] = aimed_offsets.clip(0, latest[:, 0])[aimed]
        return offsets

    def _shares(self, size: int) -> Array:
        """Draw (crops, 2): each run's share of the variance."""
        second_share = self.rng.uniform(0, BLEND, size)
        return np.column_stack([1 - second_share, second_share])

    def _labels(self, pairs: Array, shares: Array) -> Array:
        """Return the crops' smoothed classes or, for a number, the blend of both people's."""
        labels = self.run_labels[pairs]
        if self.cohort.target.is_number:
            return (shares * labels).sum(axis=1)
        return labels[:, 0] * (1 - SMOOTHING) + SMOOTHING / 2

    def _gains(self, shares: Array) -> Array:
        """Draw (crops, 2, regions): what each run is multiplied by. The blend's expected variance stays one."""
        region_mask = self.rng.random((len(shares), 1, self.cohort.n_regions)) > REGION_DROPOUT
        return (np.sqrt(shares / (1 - REGION_DROPOUT))[..., None] * region_mask).astype("f4")

    def _blend(self, starts: Array, lengths: Array, gains: Array, like: Tensor) -> Tensor:
        """Return the crops packed, (volumes, regions). `starts`, (crops, 2), are rows of the cohort's series."""
        first, second = (gather(self.cohort.series, of_run, lengths, like) for of_run in starts.T)
        sizes = lengths.tolist()
        for crop, other, gain in zip(first.split(sizes), second.split(sizes), like.new_tensor(gains), strict=True):
            crop.mul_(gain[0]).addcmul_(other, gain[1])
        return first

    def _guide(self, offsets: Array, lengths: Array, classes: Array, aimed: Array) -> Array:
        """Return the attention wanted, (crops, longest): at the evidence in the responding class, flat in the other.

        If both classes were guided to it, attention would peak at the event in everyone and show no group difference.
        """
        volumes = np.arange(lengths.max())
        peaks = np.sqrt(self.evidence.take(offsets[:, None] + volumes, mode="clip"))
        guide = np.where(classes[:, None] == self.responding_class, peaks, 1.0)
        guide[volumes >= lengths[:, None]] = 0
        guide[~aimed] = 0
        return guide / guide.sum(axis=1, keepdims=True).clip(min=1e-9)

    def draw(self, size: int, length: int, like: Tensor) -> _Batch:
        """Return `size` crops, an even number, of up to `length` volumes, with the device and type of `like`."""
        pairs = self._pairs(size)
        classes = np.arange(size) % 2
        lengths = np.minimum(self.cohort.lengths[pairs].min(axis=1), length)
        aimed = self.rng.random(size) < self.aimed_share
        offsets = self._offsets(pairs, lengths, aimed)
        shares = self._shares(size)
        series = self._blend(self.cohort.starts[pairs] + offsets, lengths, self._gains(shares), like)
        guide = self._guide(offsets[:, 0], lengths, classes, aimed)
        return _Batch(series, tuple(lengths.tolist()), self._labels(pairs, shares), guide)


def train_on_crops(network: DualPathNet, cohort: Cohort, spec: Spec, seed: int) -> None:
    """Train in place, by AdamW over one cycle. An epoch reads about as many volumes as the cohort has.

    Each path has its own classification loss. A second loss, the cross-entropy of the attention with each aimed crop's
    guide, draws attention to the event. Without it the classifier alone would fit the event, and attention stay flat.
    """
    crops = _Crops(cohort, seed)
    batch_size = 2 * math.ceil(spec.batch_size / 2)  # even, so that the classes have equal halves
    long_batch_size = 2 * math.ceil(batch_size / 8)  # a quarter as many, and even
    in_a_long_step = long_batch_size * int(cohort.lengths.clip(max=LONG_CROP).mean())
    in_a_round = in_a_long_step + (LONG_EVERY - 1) * batch_size * CROP
    volumes_a_step = 2 * in_a_round // LONG_EVERY  # each crop reads two runs
    steps_an_epoch = max(FEWEST_STEPS_AN_EPOCH, int(cohort.lengths.sum()) // volumes_a_step)
    steps = spec.max_epochs * steps_an_epoch
    optimizer = torch.optim.AdamW(network.parameters(), spec.learning_rate, weight_decay=spec.weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, spec.learning_rate, total_steps=steps)
    like = next(network.parameters())

    network.train()
    for step in range(steps):
        if step % LONG_EVERY == 0:
            batch = crops.draw(long_batch_size, LONG_CROP, like)
        else:
            batch = crops.draw(batch_size, CROP, like)
        pooled, log_attention = network.pooled(batch.series, batch.lengths)
        logits = pooled + network.classifier.bias
        classification_loss = cohort.target.loss(logits, like.new_tensor(batch.labels)[:, None].expand_as(logits))
        log_attention = log_attention.clamp(min=-100)  # it is -inf past a crop's end
        attention_loss = -(like.new_tensor(batch.guide) * log_attention).sum(1).mean()
        optimizer.zero_grad()
        (classification_loss + GUIDANCE * attention_loss).backward()
        optimizer.step()
        schedule.step()
    network.eval()
