"""A small simulated study, which needs no download."""

from bids_dpn.demo.study import simulate_study

__all__ = ["simulate_study"]
