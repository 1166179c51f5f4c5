"""DualPathNet as it is usually written in PyTorch: the peer in benchmarks and the reference in tests."""

import torch
from torch import Tensor, nn

from bids_dpn import DualPathNet


class PlainDualPathNet(nn.Module):
    """The same function and weights as `model`, from stock layers."""

    def __init__(self, model: DualPathNet) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for convolution, norm in zip(model.encoder.convolutions, model.encoder.norms, strict=True):
            outputs, inputs, taps = convolution.weight.shape
            plain_convolution = nn.Conv1d(inputs, outputs, taps, padding=taps // 2, bias=False)
            plain_convolution.load_state_dict(convolution.state_dict())
            plain_norm = nn.BatchNorm1d(outputs)
            plain_norm.load_state_dict(norm.state_dict())
            layers += [plain_convolution, plain_norm, nn.ReLU()]
        self.encoder = nn.Sequential(*layers, nn.Dropout(1 - model.encoder.kept_levels / 256))
        self.score = nn.Linear(model.score.in_features, 1, bias=False)
        self.classifier = nn.Linear(model.classifier.in_features, 1)
        self.score.load_state_dict(model.score.state_dict())
        self.classifier.load_state_dict(model.classifier.state_dict())
        self.alpha_logit = nn.Parameter(model.alpha_logit.detach().clone())

    def forward(self, series: Tensor, covariates: Tensor, path: str = "fused") -> Tensor:
        """Return one path's logits."""
        features = self.encoder(series).mT
        if path == "global":
            pooled = features.mean(1)
        else:
            attention = self.score(features).softmax(1)
            pooled = (attention * features).sum(1)
        if path == "fused":
            alpha = self.alpha_logit.sigmoid()
            pooled = alpha * features.mean(1) + (1 - alpha) * pooled
        return self.classifier(torch.cat([pooled, covariates], 1))[:, 0]
