import numpy as np
import pytest
import torch
from nilearn.connectome import ConnectivityMeasure
from scipy.linalg import fractional_matrix_power, logm
from torch.nn import functional

from benchmarks.plain import PlainDualPathNet
from bids_dpn import DualPathNet
from bids_dpn.models import tangent
from bids_dpn.models.kinds import networks
from bids_dpn.models.layers import Encoder
from bids_dpn.models.neural import build
from bids_dpn.models.spec import Spec
from bids_dpn.models.stdnn import StDNN, effective_weights, ldam_margins


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("training", [True, False])
def test_dualpath_equals_stock_layers(training):
    model = DualPathNet(31, 3, width=36, dropout=0)
    plain = PlainDualPathNet(model).double().train(training)
    series, covariates = torch.randn(4, 31, 37).double(), torch.randn(4, 3).double()
    ours, theirs = model.double().train(training)(series, covariates), plain(series, covariates)
    torch.testing.assert_close(ours, theirs)
    (ours.square().sum() + theirs.square().sum()).backward()
    torch.testing.assert_close(model.encoder.convolutions[0].weight.grad, plain.encoder[0].weight.grad)
    torch.testing.assert_close(model.score.weight.grad, plain.score.weight.grad)
    torch.testing.assert_close(model.alpha_logit.grad, plain.alpha_logit.grad)


def test_dropout_keeps_its_share_and_masks_the_gradient():
    encoder, x = Encoder(4, 16, 0.3).double(), torch.randn(600, 4).double()
    dropped = encoder(x, (600,))
    encoder.kept_levels, kept = 256, encoder.kept_levels
    assert (dropped > 0).sum() / (encoder(x, (600,)) > 0).sum() == pytest.approx(0.7, abs=0.02)
    encoder.kept_levels = kept

    def seeded(x):
        torch.manual_seed(1)
        return encoder(x, (len(x),)).sum(1)

    assert torch.autograd.gradcheck(seeded, x[:9].clone().requires_grad_())


@pytest.mark.parametrize("name", networks())
def test_padding_changes_no_prediction(name):
    model = build(Spec(name, width=4), 5, 2).eval()
    series, covariates, lengths = torch.randn(3, 5, 60), torch.randn(3, 2), [60, 31, 17]
    alone = torch.cat([model(series[i : i + 1, :, :n], covariates[i : i + 1]) for i, n in enumerate(lengths)])
    torch.testing.assert_close(model(series, covariates, lengths), alone, atol=1e-4, rtol=1e-4)


def test_stdnn_equals_stock_layers():
    model, series, site = StDNN(5, 2, width=4).double().eval(), torch.randn(3, 5, 41).double(), torch.eye(3, 2).double()
    hidden = series
    for layer in (model.first, model.second):
        hidden = functional.max_pool1d(layer(hidden).relu(), 4, 2)
    logits = 30 * functional.cosine_similarity(
        torch.cat([hidden.mean(2), site], 1)[:, None], model.classifier.weight, dim=2
    )
    torch.testing.assert_close(model(series, site), logits[:, 1] - logits[:, 0])


def test_ldam_gives_the_rare_class_the_larger_margin_and_weight():
    counts = torch.tensor([160.0, 10.0]).double()
    assert ldam_margins(counts).tolist() == pytest.approx([7.5, 15])
    assert effective_weights(counts)[1] / effective_weights(counts)[0] == pytest.approx(
        (1 - 0.9999**160) / (1 - 0.9999**10)
    )


def test_tangent_equals_scipy_and_is_close_to_nilearn():
    rng = np.random.default_rng(0)
    runs = [run / run.std(0) for run in rng.normal(size=(12, 50, 6)) @ rng.normal(size=(6, 6))]
    shrunk = [(np.eye(6) + run.T @ run / 50) / 2 for run in runs]
    root = fractional_matrix_power(np.mean(shrunk, 0), -0.5)
    whitening = tangent.whitener(map(torch.from_numpy, runs), [1] * 12).double()
    ours = np.array([tangent.tangent(torch.from_numpy(run), whitening).numpy() for run in runs])
    np.testing.assert_allclose(ours, [logm(root @ matrix @ root) for matrix in shrunk], atol=1e-6)

    from sklearn.covariance import ShrunkCovariance

    theirs = ConnectivityMeasure(
        ShrunkCovariance(shrinkage=0.5, assume_centered=True), kind="tangent", standardize=False
    ).fit_transform(runs)
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.99  # nilearn's reference is the geometric mean


def test_tangent_has_a_gradient_at_repeated_eigenvalues():
    x = torch.randn(3, 6).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda x: tangent.tangent(x, torch.eye(6).double()), x)
