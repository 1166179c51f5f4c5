"""Saved models: safetensors plus JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from bids_dpn.errors import MissingInputError, UsageError, listing
from bids_dpn.formats import MODEL
from bids_dpn.io.files import digest, read_json, read_stored, reading
from bids_dpn.models.neural import NeuralModel
from bids_dpn.models.several import OneAgainstOthers


@dataclass(frozen=True)
class SavedModel:
    """A model on disk. `path` is its description, and the weights lie beside it.

    `output` is the one of its outputs that is to be explained.
    """

    path: Path
    output: int = 0

    @property
    def weights(self) -> Path:
        """The safetensors file."""
        return self.path.with_suffix(".safetensors")

    def description(self) -> dict[str, Any]:
        """Read the JSON."""
        return read_stored(self.path, MODEL)

    def outputs(self) -> list[dict[str, Any]]:
        """Read the description of each output's network."""
        description = self.description()
        return description.get("Outputs", [description])

    def key(self) -> str:
        """Identify the content."""
        return digest(np.fromfile(self.weights, "u1"), read_json(self.path))

    def load(self, device: str = "cpu") -> NeuralModel | OneAgainstOthers:
        """Rebuild the model."""
        description = self.description()
        with reading(self.weights, f"the model that {self.path.name} describes"):
            kind = OneAgainstOthers if "Outputs" in description else NeuralModel
            return kind.load(description, safetensors.load(self.weights.read_bytes()), device)


def find_models(path: Path) -> list[SavedModel]:
    """Return the models at `path`: one's file, a models folder, an analysis, or an output folder of one analysis."""
    if path.is_file():
        return [SavedModel(path.with_suffix(".json"))]
    files = []
    for folder in ("", "models/", "group/[!.]*/models/"):
        files += sorted(path.glob(f"{folder}fold-*.json"))
    if not files:
        raise MissingInputError(
            f"{path} holds no saved models. Give --trained-model an analysis folder, OUTPUT_DIR/group/<analysis>."
        )
    analyses = sorted({file.parent.parent for file in files})
    if len(analyses) > 1:
        raise UsageError(f"{path} holds several analyses: {listing(analyses)}. Give --trained-model one of them.")
    return [SavedModel(file) for file in files]
