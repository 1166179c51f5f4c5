"""Predict a group or a number from fMRI, and say where in the brain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bids_dpn.version import __version__

if TYPE_CHECKING:
    from bids_dpn.api.estimator import DualPathClassifier, DualPathRegressor
    from bids_dpn.api.extraction import extract_run
    from bids_dpn.api.findings import find_differences
    from bids_dpn.api.results import load_results
    from bids_dpn.attribution.gradients import integrated_gradients
    from bids_dpn.models.dualpath import DualPathNet

__all__ = [
    "DualPathClassifier",
    "DualPathNet",
    "DualPathRegressor",
    "__version__",
    "extract_run",
    "find_differences",
    "integrated_gradients",
    "load_results",
]

_HOMES = {
    "DualPathClassifier": "api.estimator",
    "DualPathRegressor": "api.estimator",
    "DualPathNet": "models.dualpath",
    "extract_run": "api.extraction",
    "find_differences": "api.findings",
    "integrated_gradients": "attribution.gradients",
    "load_results": "api.results",
}


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the command starts without torch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'bids_dpn' has no attribute {name!r}")
    return getattr(import_module(f"bids_dpn.{_HOMES[name]}"), name)
