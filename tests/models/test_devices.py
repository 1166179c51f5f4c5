"""Choosing among GPUs that are only described, so that these tests run without one."""

import pytest
import torch

from bids_dpn.errors import UsageError
from bids_dpn.models import devices

BUILT = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "compute_120"]


@pytest.fixture
def cards(monkeypatch):
    """Return the list of compute capabilities that PyTorch reports."""
    capabilities = []
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(capabilities))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
    monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla V100")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: BUILT)
    return capabilities


def test_a_card_needs_its_own_machine_code_or_earlier_ptx(cards):
    cards += [(6, 1), (7, 0), (7, 5), (8, 9), (9, 0), (9, 1), (10, 3), (11, 0), (13, 0)]
    assert [cards[gpu] for gpu in devices.usable_gpus()] == [(7, 5), (8, 9), (9, 0), (10, 3), (13, 0)]


def test_a_card_without_kernels_is_passed_over_or_refused(cards, caplog):
    cards.append((7, 0))
    assert devices.resolve_device("auto") == "cpu" and "no kernels for the Tesla V100 (sm_70)" in caplog.text
    with pytest.raises(UsageError, match=r"no kernels.*--device cpu"):
        devices.resolve_device("cuda")


def test_workers_take_the_usable_cards_in_turn(cards, monkeypatch):
    cards += [(7, 0), (8, 0), (8, 0)]
    monkeypatch.setattr(devices, "worker_number", iter(range(3)).__next__)
    assert [devices.own_device("cuda") for _ in range(3)] == ["cuda:1", "cuda:2", "cuda:1"]
    assert devices.fits_in_flight("cuda") == 2 * devices.FITS_PER_GPU
    with pytest.raises(UsageError, match="no kernels"):
        devices.resolve_device("cuda:0")
