"""A small simulated fMRIPrep study with a planted effect."""

import logging
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.cluster.vq import kmeans2, vq

from bids_dpn.atlas.views import template
from bids_dpn.cohort.timing import LAG
from bids_dpn.demo.film import write_film
from bids_dpn.errors import UsageError, listing
from bids_dpn.io.files import read_json, to_json, to_tsv, write_files
from bids_dpn.io.images import Volume
from bids_dpn.series.confounds import FD, MOTION, TISSUE
from bids_dpn.stats.linear import zscore
from bids_dpn.types import Array

log = logging.getLogger(__name__)

NAME = "bids_dpn demo: a simulated study"
SPACE = "MNI152NLin2009cAsym"
PAIRS, PLANTED_PAIRS = 24, 3  # of regions, left and right
VOLUMES, TR = 120, 2.0
EVENT = slice(50, 60)  # the volumes in which patients respond
SCENE = {"onset": EVENT.start * TR - LAG, "duration": (EVENT.stop - EVENT.start) * TR}  # that they respond to
ATLAS_MM, BOLD_MM = 2, 8  # voxel sizes
HEAD_RADIUS = 50  # mm, to turn a movement into a rotation


@dataclass(frozen=True)
class Simulated:
    """Where the study, its atlas and its film's table of scenes lie, and the regions that hold its effect."""

    root: Path
    atlas: Path
    scenes: Path
    planted: list[str]


def _grid(voxel_size: int) -> tuple[tuple[int, ...], Array]:
    """Return the shape and the affine of a grid that holds the MNI152 brain."""
    shape = (160 // voxel_size, 192 // voxel_size, 160 // voxel_size)
    first_voxel = np.array([-80, -112, -72]) + voxel_size / 2
    return shape, nib.affines.from_matvec(voxel_size * np.eye(3), first_voxel)


def _region_table(centres: Array) -> pd.DataFrame:
    """Name the regions, given each pair's centre. Systems are front-to-back thirds, and networks their halves."""
    rows: list[dict[str, object]] = []
    for pair, (_, _, height) in enumerate(centres):
        system = ("Front", "Middle", "Back")[pair * 3 // PAIRS]
        half = "upper" if height > 12 else "lower"
        for side in "LR":
            name = f"Demo_{side}_{pair + 1:02d}"
            rows.append({"index": len(rows) + 1, "name": name, "network": f"{system}_{half}", "system": system})
    return pd.DataFrame(rows)


def _parcellation() -> tuple[Volume, pd.DataFrame]:
    """Cut the brain into mirrored regions by k-means on position. Odd labels are on the left, from front to back."""
    shape, affine = _grid(ATLAS_MM)
    in_brain = ndimage.binary_dilation(template().resampled(shape, affine) > 0, iterations=2)
    points = nib.affines.apply_affine(affine, np.argwhere(in_brain))
    mirrored = np.column_stack([np.abs(points[:, 0]), points[:, 1:]])
    centres, _ = kmeans2(mirrored[::37], PAIRS, minit="++", rng=0)  # a sample of the voxels is enough
    centres = centres[np.argsort(-centres[:, 1])]
    pairs, _ = vq(mirrored, centres)
    on_right = points[:, 0] > 0
    labels = np.zeros(shape, "i2")
    labels[in_brain] = 2 * pairs + np.where(on_right, 2, 1)
    return Volume(labels, affine), _region_table(centres)


def _planted_regions() -> Array:
    """Return the positions, from 0, of the regions that hold the effect: both sides of a few pairs."""
    pairs = np.linspace(3, PAIRS - 6, PLANTED_PAIRS, dtype=int)
    return np.column_stack([2 * pairs, 2 * pairs + 1]).ravel()


def _people(rng: np.random.Generator, count: int) -> pd.DataFrame:
    """Return participants.tsv. The groups are balanced in sex and site, and patients score higher."""
    groups = np.resize(["patient", "control"], count)
    ages = rng.uniform(8, 16, count).round(1)
    (score_rng,) = rng.spawn(1)
    scores = score_rng.integers(20, 70, count)
    scores[groups == "patient"] += 40
    return pd.DataFrame(
        {
            "participant_id": [f"sub-{number:02d}" for number in range(1, count + 1)],
            "group": groups,
            "age": ages,
            "sex": np.resize(list("FFFFMMMM"), count),
            "site": np.resize(list("AABB"), count),
            "srs_total": scores,
            "subtype": np.where(groups == "control", "control", np.where(scores >= 85, "severe", "mild")),
        }
    )


def _smooth_noise(rng: np.random.Generator, columns: int) -> Array:
    """Return (volumes, columns) of z-scored noise that is smooth in time."""
    return zscore(ndimage.gaussian_filter1d(rng.normal(size=(VOLUMES, columns)), 1.0, axis=0))


def _confounds(rng: np.random.Generator, *, restless: bool) -> pd.DataFrame:
    """Return fMRIPrep's confounds for a head that drifts, and jerks twice."""
    steps = rng.normal(size=(VOLUMES, len(MOTION))) * rng.uniform(0.01, 0.04)  # mm
    if restless:
        steps *= 8
    jerks = rng.integers(1, VOLUMES, 2)
    steps[jerks, 0] += 0.7
    position = steps.cumsum(axis=0)
    position[:, 3:] /= HEAD_RADIUS
    table = pd.DataFrame(position, columns=MOTION)
    table[[*TISSUE, "global_signal"]] = 1000 + 5 * _smooth_noise(rng, 3)
    table[FD] = np.r_[np.nan, np.abs(steps[1:]).sum(axis=1)]
    return table


def _signal(rng: np.random.Generator, film_response: Array, confounds: pd.DataFrame, *, patient: bool) -> Array:
    """Return one participant's (volumes, regions) signal."""
    n_regions = film_response.shape[1]
    spontaneous = _smooth_noise(rng, n_regions)
    global_signal = _smooth_noise(rng, 1)
    nuisance = zscore(confounds[TISSUE + MOTION].to_numpy())
    artefacts = nuisance @ rng.normal(0, 0.3, (nuisance.shape[1], n_regions))
    signal = spontaneous + 0.4 * film_response + 0.3 * global_signal + artefacts
    if patient:
        planted = _planted_regions()
        signal[:, planted] += 0.7 * _smooth_noise(rng, 1)
        signal[EVENT, planted] += 5
    return signal


def _bold(rng: np.random.Generator, signal: Array, labels: Volume) -> Volume:
    """Return a 4D image in which each voxel has its region's signal, and noise of its own."""
    in_brain = labels.data > 0
    voxel_signal = signal.T[labels.data[in_brain] - 1]
    bold = np.zeros((*in_brain.shape, VOLUMES), "i2")
    bold[in_brain] = 1000 + 10 * voxel_signal + rng.integers(-8, 9, voxel_signal.shape)
    return Volume(bold, labels.affine)


def _write_run(root: Path, participant: str, bold: Volume, mask: Volume, confounds: pd.DataFrame) -> None:
    func = root / participant / "func"
    run = f"{participant}_task-film"
    write_files(
        {
            func / f"{run}_desc-confounds_timeseries.tsv": to_tsv(confounds),
            func / f"{run}_space-{SPACE}_desc-preproc_bold.json": to_json({"RepetitionTime": TR}),
            func / f"{run}_space-{SPACE}_desc-preproc_bold.nii.gz": bold.to_bytes(),
            func / f"{run}_space-{SPACE}_desc-brain_mask.nii.gz": mask.to_bytes(),
        }
    )


def _describe_study(root: Path, people: pd.DataFrame, planted: list[str]) -> None:
    description = {
        "Name": NAME,
        "BIDSVersion": "1.11.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "simulation"}],
    }
    write_files(
        {
            root / "dataset_description.json": to_json(description),
            root / "participants.tsv": to_tsv(people),
            root / "task-film_events.tsv": to_tsv(pd.DataFrame([SCENE]).assign(trial_type="planted")),
            root / "README": f"Simulated data. The patients' effect is planted in: {listing(planted)}.\n",
        }
    )


def _may_overwrite(root: Path) -> bool:
    """Tell whether a folder is absent, empty or an earlier demo."""
    if not root.exists() or not any(root.iterdir()):
        return True
    description = root / "dataset_description.json"
    return description.exists() and read_json(description).get("Name") == NAME


def simulate_study(root: Path, participants: int = 48, seed: int = 0) -> Simulated:
    """Write the study.

    In patients, six regions fluctuate together and respond to one scene. The last participant moves too much.
    """
    if not _may_overwrite(root):
        raise UsageError(f"{root} exists and is not an earlier demo, so it is left alone. Choose an empty folder.")
    log.info("Simulating %d participants in %s.", participants, root)
    rng = np.random.default_rng(seed)
    atlas, regions = _parcellation()
    planted = regions["name"][_planted_regions()].tolist()
    people = _people(rng, participants)
    _describe_study(root, people, planted)
    stem = root / "atlases" / f"tpl-{SPACE}_atlas-Demo_dseg"
    write_files({stem.with_suffix(".tsv"): to_tsv(regions), stem.with_suffix(".nii.gz"): atlas.to_bytes()})

    shape, affine = _grid(BOLD_MM)
    labels = Volume(atlas.resampled(shape, affine), affine)
    mask = Volume((labels.data > 0).astype("u1"), affine)
    film_response = _smooth_noise(rng, len(regions))  # the same in everyone
    for number, person in enumerate(people.itertuples(), 1):
        confounds = _confounds(rng, restless=number == participants)
        signal = _signal(rng, film_response, confounds, patient=person.group == "patient")
        _write_run(root, person.participant_id, _bold(rng, signal, labels), mask, confounds)
    log.info("The effect is planted in %s.", listing(planted))
    scenes = write_film(root / "stimuli", SCENE["onset"], SCENE["duration"])
    return Simulated(root, stem.with_suffix(".nii.gz"), scenes, planted)
