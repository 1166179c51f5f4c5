import pytest
import torch
from captum.attr import IntegratedGradients

from benchmarks.plain import PlainDualPathNet
from bids_dpn import DualPathNet, integrated_gradients
from bids_dpn.models.fit import fit
from bids_dpn.models.kinds import networks
from bids_dpn.models.spec import Spec
from tests.helpers import make_cohort


def test_dualpath_equals_captum_on_stock_layers():
    torch.manual_seed(0)
    model, series, covariates = DualPathNet(20, 2, width=36), torch.randn(3, 20, 70), torch.randn(3, 2)
    model(series + 1, covariates)  # moves BatchNorm's running statistics
    ours = integrated_gradients(model, series, covariates)
    assert model.training and list(ours) == ["global", "attention", "fused"]
    for path, values in ours.items():
        expected = IntegratedGradients(PlainDualPathNet(model).eval()).attribute(
            series, additional_forward_args=(covariates, path)
        )
        assert (values - expected).norm() / expected.norm() < 1e-3


@pytest.mark.parametrize("name", networks())
def test_every_path_sums_to_its_logits_change(name):
    model = fit(Spec.of(name, {"width": 8, "max_epochs": 2}), cohort := make_cohort(), 0)
    network = model.network
    x, lengths, covariates = model.data(cohort).batch([0], torch.zeros(1))
    maps = integrated_gradients(network, x.T[None], covariates, steps=300)
    change = (network.path_logits(x, lengths, covariates) - network.path_logits(0 * x, lengths, covariates))[0]
    for path, expected in [*zip(network.paths, change, strict=True), ("fused", change @ network.path_weights())]:
        assert abs(maps[path].sum() - expected) < 2e-3 * maps[path].abs().sum()


def test_the_connectivity_path_equals_captum_and_its_connections_sum_alike():
    cohort = make_cohort(regions=30, volumes=25)
    path = fit(Spec.of("dualpath-conn", {"width": 2, "max_epochs": 1}), cohort, 0).network.connectivity.double()
    x = torch.from_numpy(cohort.run(0)).double()
    maps, connections = path.explain(x)
    expected = IntegratedGradients(lambda batch: torch.stack([path(run) for run in batch])).attribute(
        x[None], n_steps=100
    )[0]
    assert (maps - expected).norm() / expected.norm() < 1e-4
    assert float(connections.sum()) == pytest.approx(float(path(x) - path(0 * x)), rel=1e-4)


def test_padding_gets_no_attribution():
    model, series = DualPathNet(4, 0, width=4), torch.randn(2, 4, 30)
    maps = integrated_gradients(model, series, torch.zeros(2, 0), lengths=[30, 20])["fused"]
    assert not maps[1, :, 20:].any()
    torch.testing.assert_close(
        maps[1:, :, :20], integrated_gradients(model, series[1:, :, :20], torch.zeros(1, 0))["fused"]
    )
