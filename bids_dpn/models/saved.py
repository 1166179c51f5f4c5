"""Saved models: safetensors plus JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bids_dpn.errors import MissingInputError, UsageError, listing
from bids_dpn.formats import MODEL
from bids_dpn.io.files import digest, read_stored, reading
from bids_dpn.models.neural import NeuralModel


@dataclass(frozen=True)
class SavedModel:
    """`path` is the description; the weights lie beside it."""

    path: Path

    @property
    def weights(self) -> Path:
        """The safetensors file."""
        return self.path.with_suffix(".safetensors")

    def description(self) -> dict[str, Any]:
        """Read the JSON."""
        return read_stored(self.path, MODEL)

    def key(self) -> str:
        """Identify the content."""
        return digest(np.fromfile(self.weights, "u1"), self.description())

    def load(self, device: str = "cpu") -> NeuralModel:
        """Rebuild the model."""
        description = self.description()
        with reading(self.weights, f"the model that {self.path.name} describes"):
            return NeuralModel.load(description, self.weights.read_bytes(), device)


def find_models(path: Path) -> list[SavedModel]:
    """Return the model named, or those in an analysis folder, its models folder or an output folder that has one."""
    if path.is_file():
        return [SavedModel(path.with_suffix(".json"))]
    files = [
        file
        for pattern in ("", "models/", "group/[!.]*/models/")
        for file in sorted(path.glob(f"{pattern}fold-*.json"))
    ]
    if not files:
        raise MissingInputError(
            f"{path} holds no saved models. Give --trained-model an analysis folder, OUTPUT_DIR/group/<analysis>."
        )
    if len(analyses := sorted({file.parent.parent for file in files})) > 1:
        raise UsageError(f"{path} holds several analyses: {listing(analyses)}. Give --trained-model one of them.")
    return [SavedModel(file) for file in files]
