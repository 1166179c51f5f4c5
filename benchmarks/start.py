"""Time --help, and a dry run and one participant of a tree of 1,000.

python -m benchmarks.start CONFOUNDS SCRATCH_DIR

CONFOUNDS is a real fMRIPrep table. The images are tiny, so this is the cost of starting.
"""

import shutil
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from benchmarks.commands import APP, timed
from benchmarks.extraction import files, share_first_run

PEOPLE = 1000


def write_tree(root: Path, confounds: Path) -> None:
    """Write one run, and give it to every participant."""
    bold, mask, own = files(root, 0)
    bold.parent.mkdir(parents=True)
    shutil.copyfile(confounds, own)
    shape, volumes = (16, 18, 16), len(pd.read_csv(own, sep="\t"))
    affine = nib.affines.from_matvec(12 * np.eye(3), [-90, -120, -80])
    noise = np.random.default_rng(0).normal(100, 1, (*shape, volumes))
    nib.Nifti1Image(noise.astype("f4"), affine).to_filename(bold)
    nib.Nifti1Image(np.ones(shape, "u1"), affine).to_filename(mask)
    (root / "task-film_bold.json").write_text('{"RepetitionTime": 2}')
    people = pd.DataFrame({"participant_id": [f"sub-{n}" for n in range(PEOPLE)]})
    people["group"] = np.resize(["patient", "control"], PEOPLE)
    people.to_csv(root / "participants.tsv", sep="\t", index=False)
    share_first_run(root, PEOPLE)


if __name__ == "__main__":
    tree, output = Path(sys.argv[2]) / "tree", Path(sys.argv[2]) / "started"
    if not tree.exists():
        write_tree(tree, Path(sys.argv[1]))
    shutil.rmtree(output, ignore_errors=True)
    for flags in (
        "--help",
        "participant --dry-run",
        "group --dry-run --skip-qc",
        "participant --participant-label 500",
    ):
        print(f"{flags}: {timed(APP, tree, output, flags)}", flush=True)
