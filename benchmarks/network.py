"""Time a training step against plain PyTorch, and attribution against Captum, on one core.

python -m benchmarks.network
"""

import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from captum.attr import IntegratedGradients
from torch import Tensor, nn

from benchmarks.plain import PlainDualPathNet
from bids_dpn import DualPathNet, integrated_gradients

REGIONS, COVARIATES = 246, 6


def race(ours: Callable[[], object], peer: Callable[[], object], rounds: int, calls: int) -> str:
    """Alternate the two, so that both meet the same load, and compare their median times."""
    times: tuple[list[float], list[float]] = ([], [])
    for _ in range(rounds):
        for function, record in zip((ours, peer), times, strict=True):
            function()
            for _ in range(calls):
                start = time.perf_counter()
                function()
                record.append(time.perf_counter() - start)
    fast, slow = map(statistics.median, times)
    return f"{fast * 1e3:6.0f} ms against {slow * 1e3:6.0f} ms  {slow / fast:.2f}x"


def step(model: nn.Module, optimizer: torch.optim.Optimizer, series: Tensor, covariates: Tensor, **more: list) -> None:
    """Take one training step."""
    optimizer.zero_grad()
    logits = model(series, covariates, **more)
    nn.functional.binary_cross_entropy_with_logits(logits, (covariates[:, 0] > 0).float()).backward()
    optimizer.step()


def training(batch: int, volumes: int, regions: int = REGIONS, shortest: int | None = None) -> str:
    """Compare one step of Adam. With `shortest`, lengths vary, and the peer pads them as is usual."""
    data = torch.randn(batch, regions, volumes), torch.randn(batch, COVARIATES)
    model = DualPathNet(regions, COVARIATES)
    plain = PlainDualPathNet(model)
    our_optimizer = torch.optim.Adam(model.parameters(), fused=True)
    plain_optimizer = torch.optim.Adam(plain.parameters())

    def ours() -> None:
        lengths = None
        if shortest:
            lengths = torch.randint(shortest, volumes + 1, (batch,)).tolist()
        step(model, our_optimizer, *data, lengths=lengths)

    return race(ours, partial(step, plain, plain_optimizer, *data), rounds=4, calls=3)


def attribution(volumes: int, regions: int = REGIONS) -> str:
    """Compare both paths' attribution of one run, with Captum at its best internal batch size."""
    series, covariates = torch.randn(1, regions, volumes), torch.randn(1, COVARIATES)
    model = DualPathNet(regions, COVARIATES)
    model(torch.randn(8, regions, volumes), torch.randn(8, COVARIATES))  # gives BatchNorm running statistics
    method = IntegratedGradients(PlainDualPathNet(model).eval())

    def captum() -> dict[str, Tensor]:
        attribute = partial(method.attribute, series, internal_batch_size=2500 // volumes)
        return {path: attribute(additional_forward_args=(covariates, path)) for path in model.paths}

    ours = partial(integrated_gradients, model, series, covariates)
    our_maps = ours()
    errors = [(our_maps[path] - expected).norm() / expected.norm() for path, expected in captum().items()]
    error = float(max(errors))
    return f"{race(ours, captum, rounds=2, calls=2)}  relative error {error:.0e}"


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    for size, length in [(16, 250), (32, 250), (16, 750), (32, 750)]:
        print(f"training step, batch {size}, {length} volumes:", training(size, length), flush=True)
    for length in (250, 750):
        print(f"attribution, 50 steps, {length} volumes:", attribution(length), flush=True)
