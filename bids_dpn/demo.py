"""A small simulated fMRIPrep study with a planted effect. It needs no download."""

import logging
import sys
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.cluster.vq import kmeans2, vq

from bids_dpn.errors import UsageError, listing
from bids_dpn.io.files import read_json, to_json, to_tsv, write_files
from bids_dpn.io.images import Volume
from bids_dpn.report.brain import template
from bids_dpn.series.confounds import FD, MOTION, TISSUE
from bids_dpn.stats.linear import zscore
from bids_dpn.types import Array

log = logging.getLogger(__name__)

NAME = "bids_dpn demo: a simulated study"
SPACE = "MNI152NLin2009cAsym"
PAIRS, PLANTED_PAIRS = 24, 3  # of regions, left and right
VOLUMES, TR = 120, 2.0
EVENT = slice(50, 60)


@dataclass(frozen=True)
class Simulated:
    """Where the study lies, and the regions that hold its effect."""

    root: Path
    atlas: Path
    planted: list[str]


def _grid(size: int) -> tuple[tuple[int, ...], Array]:
    return (160 // size, 192 // size, 160 // size), nib.affines.from_matvec(
        size * np.eye(3), np.array([-80, -112, -72]) + size / 2
    )


def _parcellation() -> tuple[Volume, pd.DataFrame]:
    """Cut the brain into mirrored regions by k-means on position, and call front-to-back thirds its systems."""
    shape, affine = _grid(2)
    inside = ndimage.binary_dilation(template().resampled(shape, affine) > 0, iterations=2)
    points = nib.affines.apply_affine(affine, np.argwhere(inside))
    mirrored = np.column_stack([np.abs(points[:, 0]), points[:, 1:]])
    centres = kmeans2(mirrored[::37], PAIRS, minit="++", rng=0)[0]
    centres = centres[np.argsort(-centres[:, 1])]
    labels = np.zeros(shape, "i2")
    labels[inside] = 2 * vq(mirrored, centres)[0] + 1 + (points[:, 0] > 0)
    pair = np.arange(2 * PAIRS) // 2
    system = np.array(["Front", "Middle", "Back"])[pair * 3 // PAIRS]
    names = [f"Demo_{side}_{number + 1:02d}" for number in range(PAIRS) for side in "LR"]
    networks = [
        f"{name}_{'upper' if high else 'lower'}" for name, high in zip(system, centres[pair, 2] > 12, strict=True)
    ]
    return Volume(labels, affine), pd.DataFrame(
        {"index": np.arange(1, 2 * PAIRS + 1), "name": names, "network": networks, "system": system}
    )


def _slow(rng: np.random.Generator, columns: int) -> Array:
    return zscore(ndimage.gaussian_filter1d(rng.normal(size=(VOLUMES, columns)), 1.0, axis=0))


def _confounds(rng: np.random.Generator, *, restless: bool) -> pd.DataFrame:
    steps = rng.normal(size=(VOLUMES, 6)) * rng.uniform(0.01, 0.04) * (8 if restless else 1)
    steps[rng.integers(1, VOLUMES, 2), 0] += 0.7
    table = pd.DataFrame(steps.cumsum(0) / [1, 1, 1, 50, 50, 50], columns=MOTION)
    table[[*TISSUE, "global_signal"]] = 1000 + 5 * _slow(rng, 3)
    return table.assign(**{FD: np.r_[np.nan, np.abs(steps[1:]).sum(1)]})


def simulate_study(root: Path, participants: int = 48, seed: int = 0) -> Simulated:
    """Write the study.

    In patients, six regions fluctuate together and respond to one scene. One participant moves too much.
    """
    description = root / "dataset_description.json"
    if (
        root.exists()
        and any(root.iterdir())
        and not (description.exists() and read_json(description).get("Name") == NAME)
    ):
        raise UsageError(f"{root} exists and is not an earlier demo, so it is left alone. Choose an empty folder.")
    log.info("Simulating %d participants in %s.", participants, root)
    rng, (atlas, regions) = np.random.default_rng(seed), _parcellation()
    planted = (2 * np.linspace(3, PAIRS - 6, PLANTED_PAIRS, dtype=int)[:, None] + [0, 1]).ravel()
    people = pd.DataFrame(
        {
            "participant_id": [f"sub-{n + 1:02d}" for n in range(participants)],
            "group": np.resize(["patient", "control"], participants),
        }
    )
    people = people.assign(
        age=rng.uniform(8, 16, participants).round(1),
        sex=np.resize(list("FFFFMMMM"), participants),
        site=np.resize(["A", "A", "B", "B"], participants),
        srs_total=rng.spawn(1)[0].integers(20, 70, participants) + 40 * (people["group"] == "patient"),
    )
    stem = root / "atlases" / f"tpl-{SPACE}_atlas-Demo_dseg"
    write_files(
        {
            description: to_json(
                {
                    "Name": NAME,
                    "BIDSVersion": "1.11.0",
                    "DatasetType": "derivative",
                    "GeneratedBy": [{"Name": "simulation"}],
                }
            ),
            root / "participants.tsv": to_tsv(people),
            root / "task-film_events.tsv": to_tsv(
                pd.DataFrame(
                    {
                        "onset": [EVENT.start * TR - 4],
                        "duration": (EVENT.stop - EVENT.start) * TR,
                        "trial_type": "planted",
                    }
                )
            ),
            stem.with_suffix(".tsv"): to_tsv(regions),
            stem.with_suffix(".nii.gz"): atlas.to_bytes(),
        }
    )
    shape, affine = _grid(8)
    labels, film = atlas.resampled(shape, affine), _slow(rng, len(regions))
    for person in people.itertuples():
        confounds = _confounds(rng, restless=person.Index == participants - 1)
        signal = (
            _slow(rng, len(regions))
            + 0.4 * film
            + 0.3 * _slow(rng, 1)
            + zscore(confounds[TISSUE + MOTION].to_numpy()) @ rng.normal(0, 0.3, (8, len(regions)))
        )
        if person.group == "patient":
            signal[:, planted] += 0.7 * _slow(rng, 1)
            signal[EVENT, planted] += 5
        bold = np.zeros((*shape, VOLUMES), "i2")
        bold[labels > 0] = (
            1000 + 10 * signal.T[labels[labels > 0] - 1] + rng.integers(-8, 9, ((labels > 0).sum(), VOLUMES))
        )
        run = f"{root}/{person.participant_id}/func/{person.participant_id}_task-film"
        files: dict[str, str | bytes] = {
            f"{run}_desc-confounds_timeseries.tsv": to_tsv(confounds),
            f"{run}_space-{SPACE}_desc-preproc_bold.json": to_json({"RepetitionTime": TR}),
            f"{run}_space-{SPACE}_desc-preproc_bold.nii.gz": Volume(bold, affine).to_bytes(),
            f"{run}_space-{SPACE}_desc-brain_mask.nii.gz": Volume((labels > 0).astype("u1"), affine).to_bytes(),
        }
        write_files({Path(name): content for name, content in files.items()})
    names = regions["name"][planted].tolist()
    write_files({root / "README": f"Simulated data. The patients' effect is planted in: {listing(names)}.\n"})
    log.info("The effect is planted in %s.", listing(names))
    return Simulated(root, stem.with_suffix(".nii.gz"), names)


if __name__ == "__main__":  # python -m bids_dpn.demo FOLDER [PARTICIPANTS] only writes the study
    simulate_study(Path(sys.argv[1]), *map(int, sys.argv[2:]))
