"""A model of several groups: a network for each, which tells it from all others."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from bids_dpn.cohort.data import Cohort
from bids_dpn.models.neural import NeuralModel
from bids_dpn.types import Array


def side_by_side(tables: Iterable[pd.DataFrame], suffixes: tuple[str, ...]) -> pd.DataFrame:
    """Join the predictions of a target's outputs into one table."""
    return pd.concat([table.add_suffix(suffix) for table, suffix in zip(tables, suffixes, strict=True)], axis=1)


@dataclass(frozen=True)
class OneAgainstOthers:
    """`outputs` has a model for each of the target's levels, in order."""

    outputs: tuple[NeuralModel, ...]

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return every group's predictions."""
        return side_by_side((model.predict(cohort) for model in self.outputs), cohort.target.suffixes)

    def dump(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the description, ready for JSON, and the weights by name."""
        descriptions = []
        arrays: dict[str, Array] = {}
        for position, model in enumerate(self.outputs):
            description, weights = model.dump()
            descriptions.append(description)
            arrays |= {f"{position}/{name}": values for name, values in weights.items()}
        shared = {name: descriptions[0][name] for name in ("Spec", "Covariates", "NumberOfRegions")}
        return shared | {"Outputs": descriptions}, arrays

    @classmethod
    def load(cls, description: dict[str, Any], arrays: dict[str, Array], device: str) -> Self:
        """Rebuild what `dump` returned."""
        models = []
        for position, of_output in enumerate(description["Outputs"]):
            weights = {name.removeprefix(f"{position}/"): values for name, values in arrays.items()}
            models.append(NeuralModel.load(of_output, weights, device))
        return cls(tuple(models))
