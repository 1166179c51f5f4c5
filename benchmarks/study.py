"""Time a whole dualpath study against a plain PyTorch and Captum script on the same cores, and at larger sizes.

python -m benchmarks.study SCRATCH_DIR [ours] [peer] [scale]
"""

import math
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import APP, timed, write_series

PEOPLE, VOLUMES, EPOCHS = 555, 250, 10
CORES = len(os.sched_getaffinity(0))
FLAGS = f"group --model dualpath --max-epochs {EPOCHS} --patience {EPOCHS} --fold-column fold --baselines none"


def simulate(root: Path, count: int) -> Path:
    """Write a cohort of noise in Brainnetome's regions, unless it is there."""
    from bids_dpn.atlas.regions import brainnetome_regions

    if not root.exists():
        rng, number = np.random.default_rng(0), np.arange(count)
        columns = {
            "group": np.resize(["autism", "control"], count),
            "age": rng.uniform(6, 20, count),
            "site": rng.choice(list("ABC"), count),
            "fold": number % 5,
        }
        people = pd.DataFrame(columns, [f"sub-{n:04d}" for n in number])
        runs = (rng.standard_normal((VOLUMES, 246)) for _ in number)
        write_series(root, people, runs, brainnetome_regions()["name"].tolist())
    return root


def plain(root: Path) -> None:
    """Do the study's training, stopping set and attribution as usually written, and no statistics or report."""
    import torch
    from captum.attr import IntegratedGradients

    from benchmarks.plain import PlainDualPathNet
    from bids_dpn import DualPathNet

    people = pd.read_csv(root / "participants.tsv", sep="\t")
    paths = [next(root.glob(f"{name}/func/*.tsv")) for name in people["participant_id"]]
    runs = [pd.read_csv(path, sep="\t").to_numpy("f4").T for path in paths]
    x = torch.from_numpy(np.array(runs))
    y = torch.tensor(people["group"] == "autism").float()
    covariates = torch.tensor(pd.get_dummies(people[["age", "site"]]).to_numpy("f4"))
    for fold in range(5):
        others, test = np.flatnonzero(people["fold"] != fold), np.flatnonzero(people["fold"] == fold)
        stopping, train = np.split(others, [len(others) // 10])
        model = PlainDualPathNet(DualPathNet(246, covariates.shape[1]))
        optimizer = torch.optim.Adam(model.parameters(), 5e-4)
        for _ in range(EPOCHS):
            for batch in np.array_split(np.random.permutation(train), math.ceil(len(train) / 32)):
                optimizer.zero_grad()
                logits = model.train()(x[batch], covariates[batch])
                loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, y[batch])
                loss.backward()
                optimizer.step()
            with torch.no_grad():
                model.eval()(x[stopping], covariates[stopping])
        method = IntegratedGradients(model)
        for person in test:
            maps = []
            for path in ("global", "attention"):
                arguments = covariates[[person]], path
                maps.append(method.attribute(x[[person]], additional_forward_args=arguments, internal_batch_size=10))
            np.save(root.parent / "plain.npy", torch.cat(maps).detach().numpy())


def ours(scratch: Path) -> float:
    """Time the study, then again without its results but with its fits, then with nothing to do. Return the first."""
    root, output = simulate(scratch / "study", PEOPLE), scratch / "out"
    shutil.rmtree(output, ignore_errors=True)
    whole = timed(APP, root, output, FLAGS)
    shutil.rmtree(output / "group")
    rest = timed(APP, root, output, FLAGS)
    print(f"whole study on {CORES} cores: {whole}")
    print(f"all but training and attribution: {rest}, {rest.seconds / whole.seconds:.0%}")
    print(f"rerun: {timed(APP, root, output, FLAGS)}")
    print(f"reports only: {timed(APP, root, output, FLAGS, '--reports-only')}", flush=True)
    return whole.seconds


def scale(scratch: Path) -> None:
    """Time the default model, narrowed so that all else weighs more, as the cohort grows."""
    for count in (1250, 5000):
        output = scratch / f"out{count}"
        shutil.rmtree(output, ignore_errors=True)
        flags = "group --folds 2 --width 4 --max-epochs 1 --ig-steps 2"
        cost = timed(APP, simulate(scratch / f"scale{count}", count), output, flags)
        print(f"{count} participants: {cost}", flush=True)


if __name__ == "__main__":
    folder, parts = Path(sys.argv[1]), sys.argv[2:] or ["ours", "peer", "scale"]
    if "plain" in parts:
        plain(folder / "study")
    seconds = ours(folder) if "ours" in parts else np.nan
    if "peer" in parts:
        simulate(folder / "study", PEOPLE)
        peer = timed("-m benchmarks.study", folder, "plain", threads=CORES)
        print(f"plain PyTorch and Captum: {peer}, {peer.seconds / seconds:.2f}x", flush=True)
    if "scale" in parts:
        scale(folder)
