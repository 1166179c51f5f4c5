"""Time the participant level against nilearn on four 2 mm runs of 250 volumes, as whole commands on one core.

python -m benchmarks.extraction MASK CONFOUNDS SCRATCH_DIR

MASK is a 2 mm brain mask in MNI152NLin2009cAsym, and CONFOUNDS an fMRIPrep table of 250 rows or more.
"""

import os
import shutil
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.commands import APP, timed
from benchmarks.painted import paint, with_nilearn

SPACE, RUNS, VOLUMES, TR = "MNI152NLin2009cAsym", 4, 250, 0.8
ENDINGS = (
    f"space-{SPACE}_desc-preproc_bold.nii.gz",
    f"space-{SPACE}_desc-brain_mask.nii.gz",
    "desc-confounds_timeseries.tsv",
)


def files(root: Path, number: int) -> list[Path]:
    """Return a run's image, mask and confounds."""
    return [root / f"sub-{number}/func/sub-{number}_task-film_{ending}" for ending in ENDINGS]


def share_first_run(root: Path, people: int) -> None:
    """Give participant 0's files to the others, as hard links."""
    for number in range(1, people):
        for source, copy in zip(files(root, 0), files(root, number), strict=True):
            copy.parent.mkdir(parents=True, exist_ok=True)
            os.link(source, copy)


def write_runs(root: Path, atlas: Path, mask: Path, confounds: Path) -> None:
    """Write one float32 run, and give it to every participant."""
    from isal import igzip

    bold, own_mask, own_confounds = files(root, 0)
    bold.parent.mkdir(parents=True)
    table = pd.read_csv(confounds, sep="\t")[:VOLUMES]
    table.to_csv(own_confounds, sep="\t", index=False, na_rep="n/a")
    shutil.copyfile(mask, own_mask)
    image = paint(np.random.default_rng(0).normal(size=(VOLUMES, 246)), table, atlas, mask)
    bold.write_bytes(igzip.compress(image.to_bytes(), 1))
    (root / "task-film_bold.json").write_text(f'{{"RepetitionTime": {TR}}}')
    share_first_run(root, RUNS)


def streaming(root: Path) -> str:
    """Compare the loop over one run's volumes, and its region means with their set-up, with only inflating its file."""
    from benchmarks.network import race
    from bids_dpn.atlas import means
    from bids_dpn.atlas.regions import load_atlas
    from bids_dpn.io.images import open_image, read_volume, stream

    bold, mask, _ = files(root, 0)
    image, inside = open_image(bold), read_volume(mask).data > 0
    labels = load_atlas(None, SPACE).labels.resampled(image.shape[:3], image.affine)
    whole = partial(means.region_means, bold, image, labels, inside, 246, 6.0)
    with mock.patch.object(means, "_pass", wraps=means._pass) as watched:
        whole()

    def inflate() -> int:
        return sum(1 for _ in stream(bold, image))

    loop = partial(means._pass, *watched.call_args.args)
    return f"the loop: {race(inflate, loop, 3, 1)}\ninflating, and the loop with set-up: {race(inflate, whole, 3, 1)}"


def main(mask: Path, confounds: Path, scratch: Path) -> None:
    """Write the runs if need be, and time both."""
    from bids_dpn.atlas.data import brainnetome_image

    root, output, atlas = scratch / "fmriprep", scratch / "out", brainnetome_image(SPACE)
    if not root.exists():
        write_runs(root, atlas, mask, confounds)
    shutil.rmtree(output, ignore_errors=True)
    ours = timed(APP, root, output, "participant --nprocs 1 --fd-thresh 0 --dummy-scans 0")
    print(f"bids_dpn: {ours}\ninflating, and {streaming(root)}", flush=True)
    peer = timed("-m benchmarks.extraction nilearn", root, atlas)
    series = pd.read_csv(next(output.glob("sub-0/func/*timeseries.tsv")), sep="\t").set_axis(range(246), axis=1)
    agreement = series.corrwith(pd.DataFrame(np.load(scratch / "nilearn0.npy"))).min()
    print(f"nilearn: {peer}\n{peer.seconds / ours.seconds:.2f}x; the lowest correlation of a region is {agreement:.6f}")


if __name__ == "__main__":
    if sys.argv[1] == "nilearn":
        folder, labels = map(Path, sys.argv[2:])
        for run in range(RUNS):
            np.save(folder.parent / f"nilearn{run}.npy", with_nilearn(*files(folder, run), labels, TR))
    else:
        main(*map(Path, sys.argv[1:]))
