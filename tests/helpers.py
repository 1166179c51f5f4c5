"""Small made-up datasets, and where the real ones lie."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from bids_dpn.analyses.attention import attention_events
from bids_dpn.analyses.explanation import explain
from bids_dpn.analyses.film import describe_screen
from bids_dpn.analyses.performance import cross_validate
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.data import Cohort
from bids_dpn.evaluation.scheme import Scheme
from bids_dpn.execution.executor import Executor, Workspace
from bids_dpn.io.dataset import open_dataset
from bids_dpn.io.results import Results
from bids_dpn.options import groups
from bids_dpn.options.config import Config
from bids_dpn.series.confounds import FD, MOTION, TISSUE
from bids_dpn.series.loading import Loaded
from bids_dpn.stats.linear import zscore
from bids_dpn.workflows.group import scheme_of
from bids_dpn.workflows.planning import Plan, plan_analyses
from bids_dpn.workflows.sampling import sample_of, screen_plan

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("BIDS_DPN_SHARED", ROOT.parent / "shared"))
INPUTS = SHARED / "inputs"
needs_shared = pytest.mark.skipif(not INPUTS.is_dir(), reason="the real atlases and input files are not in ../shared")

SPACE = "MNI152NLin6Asym"
AFFINE = nib.affines.from_matvec(4 * np.eye(3), [-22, -18, -14])
LABELS = np.zeros((12, 10, 8), "i2")
LABELS[1:6, 1:5, 1:7], LABELS[6:11, 1:5, 1:7], LABELS[1:6, 5:9, 1:7], LABELS[6:11, 5:9, 1:7] = 1, 2, 3, 7
NAMES = ["BackLeft", "BackRight", "FrontLeft", "FrontRight"]
QUICK = "--model dualpath --width 4 --max-epochs 1 --folds 2 --ig-steps 4"
QUICK_OPTIONS = {"model": "dualpath", "width": 4, "max_epochs": 1, "folds": 2, "ig_steps": 4}
VIDEO = "the video extra is not installed"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(sep="\t", index=False, na_rep="n/a")
    path.write_text(json.dumps(content) if isinstance(content, dict) else content, encoding="utf-8")
    return path


def tsv(path):
    return pd.read_csv(path, sep="\t")


def save(path, data, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image(data, affine).to_filename(path)
    return path


def make_atlas(folder, name=f"tpl-{SPACE}_atlas-Toy_dseg", labels=LABELS):
    table = pd.DataFrame({"index": [1, 2, 3, 7], "name": NAMES, "network": list("aabb"), "system": "all"})
    write(folder / f"{name}.tsv", table)
    return save(folder / f"{name}.nii.gz", labels)


def make_confounds(volumes, rng):
    table = pd.DataFrame(rng.normal(size=(volumes, 9)) * 1e-3, columns=[*MOTION, *TISSUE, "global_signal"])
    return table.assign(**{FD: np.r_[np.nan, rng.uniform(0.05, 0.2, volumes - 1)]})


def make_run(root, source="sub-01_task-film", grid=f"space-{SPACE}", volumes=80, seed=0, fd=None):
    """Write one fMRIPrep run on the toy grid, and return its image, mask and confounds."""
    rng = np.random.default_rng(seed)
    func = root.joinpath(*(part for part in source.split("_") if part.startswith(("sub-", "ses-"))), "func")
    data = (1000 + 10 * rng.normal(size=(8, volumes))[LABELS] + rng.normal(size=(*LABELS.shape, volumes))).astype("f4")
    confounds = make_confounds(volumes, rng)
    write(func / f"{source}_{grid}_desc-preproc_bold.json", {"RepetitionTime": 2.0})
    return (
        save(func / f"{source}_{grid}_desc-preproc_bold.nii.gz", data),
        save(func / f"{source}_{grid}_desc-brain_mask.nii.gz", (LABELS > 0).astype("u1")),
        write(
            func / f"{source}_desc-confounds_timeseries.tsv", confounds if fd is None else confounds.assign(**{FD: fd})
        ),
    )


def make_people(count, first=1, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "participant_id": [f"sub-{n:02d}" for n in range(first, first + count)],
            "group": np.resize(["patient", "control"], count),
            "age": rng.uniform(8, 18, count).round(1),
            "sex": np.resize(list("FFMM"), count),
            "site": np.resize(list("AAAABBBB"), count),
        }
    )


def make_study(root, count=8):
    """Write a small fMRIPrep derivative, and return its atlas."""
    people = make_people(count)
    write(root / "participants.tsv", people)
    for seed, name in enumerate(people["participant_id"]):
        make_run(root, f"{name}_task-film", seed=seed)
    return make_atlas(root.parent / "atlas")


def signal(rng, positive, volumes=40, regions=6, effect=2.0):
    """Return noise in which a positive person's first two regions move together."""
    values = rng.normal(size=(volumes, regions))
    values[:, :2] += positive * effect * rng.normal(size=(volumes, 1))
    return values


def write_series(root, source, values, tr=2.0, atlas="Toy", columns=None):
    func = root.joinpath(*(part for part in source.split("_") if part.startswith(("sub-", "ses-"))), "func")
    path = func / f"{source}_space-{SPACE}_atlas-{atlas}_stat-mean_timeseries.tsv"
    write(path.with_suffix(".json"), {"RepetitionTime": tr})
    return write(path, pd.DataFrame(values, columns=columns or [f"R{i + 1}" for i in range(values.shape[1])]).round(4))


def make_series(root, people=24, task="film", seed=0, tr=2.0, **shape):
    """Write a derivative of ready-made series, and return its table."""
    people = make_people(people) if isinstance(people, int) else people
    rng = np.random.default_rng(seed)
    write(root / "participants.tsv", people)
    for row in people.itertuples():
        write_series(root, f"{row.participant_id}_task-{task}", signal(rng, row.group == "patient", **shape), tr)
    return people


def real_series(cohort, count):
    """Return the first (volumes, regions) series of a real cohort, which stores differences of hundredths."""
    with np.load(SHARED / "cohorts" / cohort / "series.npz") as packed:
        return [packed[name].cumsum(axis=0) / 100 for name in packed.files[:count]]


def make_cohort(count=24, seed=0, labels=None, runs=None, target=None, **shape):
    rng, table = np.random.default_rng(seed), make_people(count, seed=seed).set_index("participant_id")
    labels = (table["group"] == "patient").to_numpy() * 1 if labels is None else labels
    runs = runs or [signal(rng, label, **shape) for label in labels]
    people = table[["site"]].assign(
        label=labels, family=table.index, mean_fd=rng.uniform(0.05, 0.3, count), duration=80.0
    )
    return Cohort.of(
        [zscore(run) for run in runs], np.arange(count), people, table[["age", "sex", "site"]], 2.0, target=target
    )


@dataclass
class Prepared:
    """All that an analysis takes. The steps that other analyses build on run when they are first asked for."""

    config: Config
    plan: Plan
    sample: Sample
    loaded: Loaded
    scheme: Scheme
    workspace: Workspace

    @cached_property
    def performance(self):
        return cross_validate(self.sample, self.scheme)

    @cached_property
    def explanation(self):
        return self.explained_by(self.performance.explainers)

    @cached_property
    def screen(self):
        return describe_screen(self.sample, self.plan.film, self.config.only(groups.Film), self.workspace)

    @cached_property
    def timeline(self):
        correction, seed = self.config.event_correction, self.config.random_seed
        return attention_events(self.sample, self.explanation.attributions, self.screen, correction, seed)

    def explained_by(self, explainers):
        atlas_name = self.plan.source.atlas_name
        return explain(self.sample, explainers, self.config.ig_steps, self.workspace, atlas_name, self.loaded.atlas)


def prepare(data, **options):
    """Read a dataset as the group level does, for a tiny model unless `options` say otherwise. Nothing is trained.

    Calls on one dataset share the output folder `out` beside it, and so their finished fits.
    """
    config = Config(**QUICK_OPTIONS | options)
    dataset = open_dataset(data, data.parent / "out", None)
    workspace = Workspace(Executor(1), dataset.work)
    (plan,) = plan_analyses(dataset, config)
    screened = screen_plan(plan, config, workspace.executor)
    sample = sample_of(plan, screened, dataset)
    return Prepared(config, plan, sample, screened.loaded, scheme_of(sample, config, workspace), workspace)


def results_in(output, name="*"):
    (folder,) = (path for path in (output / "group").glob(name) if not path.name.startswith("."))
    return Results.open(folder)


def score(results, model, metric="auc"):
    """Return one metric from a folder of results, or from an analysis's Result."""
    metrics = results.read("metrics") if isinstance(results, Results) else results.tables["metrics"]
    return metrics.set_index(["model", "metric"]).loc[(model, metric), "value"]


def page_in(output):
    """Return the text of the one group report in an output folder."""
    (page,) = output.glob("group_*.html")
    return page.read_text()


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
