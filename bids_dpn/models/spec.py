"""What to fit: a model's name, its recipe and any control."""

from dataclasses import dataclass
from typing import Any, Self

from bids_dpn.models.kinds import KINDS, ModelKind


@dataclass(frozen=True)
class Spec:
    """A model, by its name in `KINDS`, and its settings. The defaults are DualPathNet's published recipe.

    `screen` drops covariates that nearly give the class away; it is on where they were chosen automatically.
    `control` is what is removed from the inputs first: '' (nothing), 'projection', 'combat' or 'combat-nosite'.
    """

    model: str
    max_epochs: int = 50
    learning_rate: float = 5e-4
    batch_size: int = 32
    dropout: float = 0.5
    weight_decay: float = 0.0
    patience: int = 5
    alpha: float | None = None
    width: int = 256
    screen: bool = True
    control: str = ""

    @classmethod
    def of(cls, model: str, overrides: dict[str, Any] | None = None) -> Self:
        """Return a model's own recipe, with the overrides that are not None."""
        given = {name: value for name, value in (overrides or {}).items() if value is not None}
        return cls(model, **{**KINDS[model].recipe, **given})

    @property
    def kind(self) -> ModelKind:
        """The model's entry in `KINDS`."""
        return KINDS[self.model]
