from contextlib import nullcontext

import numpy as np
import pytest
import torch

from bids_dpn.attribution.held_out import explain_run
from bids_dpn.models.fit import fit, reproducible
from bids_dpn.models.kinds import networks
from bids_dpn.models.neural import NeuralModel
from bids_dpn.models.spec import Spec
from tests.helpers import make_cohort
from tests.models.mock_device import mock_device

NO_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def cuda():
    return nullcontext("cuda")


@pytest.mark.parametrize("accelerator", [mock_device, pytest.param(cuda, marks=NO_CUDA)])
@pytest.mark.parametrize("name", networks())
def test_a_model_of_an_accelerator_predicts_and_explains_the_same_on_the_cpu(name, accelerator):
    cohort = make_cohort()
    with reproducible(), accelerator() as device:
        stored = fit(Spec.of(name, {"width": 8, "max_epochs": 2}), cohort, 0, device).dump()
        model = NeuralModel.load(*stored, device)
        assert not next(model.network.parameters()).is_cpu
        predictions, explanation = model.predict(cohort), explain_run(model, cohort, 0, 8)

    on_cpu = NeuralModel.load(*stored, "cpu")
    np.testing.assert_allclose(predictions, on_cpu.predict(cohort), atol=1e-3)
    for part, expected in explain_run(on_cpu, cohort, 0, 8).items():
        assert np.linalg.norm(explanation[part] - expected) <= 1e-3 * np.linalg.norm(expected)


def test_the_mock_refuses_what_a_gpu_would():
    with mock_device() as device:
        tensor = torch.ones(3).to(device)
        assert (2 * tensor).cpu().tolist() == [2, 2, 2]
        with pytest.raises(RuntimeError, match="two devices"):
            tensor + torch.ones(3)
        with pytest.raises((TypeError, RuntimeError), match="numpy"):
            tensor.numpy()
