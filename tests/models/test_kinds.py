import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from bids_dpn import integrated_gradients
from bids_dpn.evaluation.engine import Engine, Fit
from bids_dpn.evaluation.search import tune
from bids_dpn.execution.executor import Executor, Workspace
from bids_dpn.models import fusion
from bids_dpn.models.kinds import KINDS, ModelKind, Range, classical, networks, references
from bids_dpn.models.network import Network
from bids_dpn.models.spec import Spec
from bids_dpn.stats.separation import auc
from tests.helpers import ROOT, make_cohort


class Power(Network):
    """The mean square of one mixture of the regions."""

    def __init__(self, spec, n_regions, n_covariates):
        super().__init__()
        self.mixture = nn.Linear(n_regions, 1)

    def path_logits(self, x, lengths, covariates):
        return torch.stack([run.square().mean(0) - 1 for run in self.mixture(x).split(list(lengths))])


POWER = ModelKind(
    role="network",
    builder=f"{__name__}:Power",
    recipe={"max_epochs": 20, "learning_rate": 0.05},
    search_space={"learning_rate": Range(0.06, 0.1)},
    methods="the power of one mixture",
)


def test_one_entry_adds_a_network_that_is_searched_fitted_stored_loaded_and_explained(monkeypatch, tmp_path):
    monkeypatch.setitem(KINDS, "power", POWER)
    assert networks()[-1] == "power"
    cohort = make_cohort(40, effect=4, regions=4)
    engine = Engine(cohort, "key", Workspace(Executor(1), tmp_path))
    outer = Fit(Spec.of("power"), np.arange(24), np.arange(24, 40), cohort.labels, 0, 1, "1", keep_model=True)

    (job,), trials = tune(engine, [outer], 2, [], prune=True)
    assert job.spec.learning_rate == trials.query("chosen")["learning_rate"].item() >= 0.06

    (predictions,) = engine.run([job], "")
    assert auc(predictions["label"].to_numpy(), predictions["fused"].to_numpy()) > 0.9

    model = engine.saved(job).load()
    assert model.trained.epochs == 20
    pd.testing.assert_series_equal(model.predict(cohort.subset(job.test))["fused"], predictions["fused"])

    series, covariates = torch.from_numpy(cohort.run(0)).T[None], torch.zeros(1, 0)
    change = model.network(series, covariates) - model.network(0 * series, covariates)
    attributions = integrated_gradients(model.network, series, covariates)["fused"]
    assert attributions.sum().item() == pytest.approx(change.item(), rel=1e-3)


def test_the_models_are_listed_by_role():
    assert networks() == ("dualpath-conn", "dualpath", "stdnn", "global", "attention", "lstm")
    assert classical() == ("knn", "tree", "svm", "logistic", "ridge", "lasso", "forest")
    assert references() == ("majority", "mean", "confounds", "tangent")


@pytest.mark.parametrize("name", networks())
def test_a_networks_methods_text_can_be_filled_in(name):
    kind = KINDS[name]
    values = {"width": 13, "wide": 26, "settings": "these settings", "epochs": "77 epochs", **kind.constants()}
    assert "26 channels" in kind.methods.format(**values)
    assert "(these settings) for 77 epochs" in kind.training_methods.format(**values)


def test_constants_are_read_from_the_code_that_runs(monkeypatch):
    monkeypatch.setattr(fusion, "MEMBERS", 3)
    assert KINDS["dualpath-conn"].constants() == {"members": 3, "fewest_member_steps": 10}
    assert KINDS["stdnn"].constants() == {"stopping_folds": 10}


def test_listing_the_models_imports_no_numerical_library():
    code = "import sys, bids_dpn.models.kinds; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "bids_dpn.models.kinds" in imported
    assert not {"torch", "numpy", "pandas", "sklearn", "optuna"} & set(imported)
