"""All options together, from flags, a configuration file and a preset."""

import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from bids_dpn.errors import MissingInputError, UsageError, suggestion
from bids_dpn.formats import CONFIGURATION
from bids_dpn.options.groups import (
    NO_MODEL,
    Cohort,
    Explanation,
    Extraction,
    Film,
    Model,
    Running,
    Selection,
    Training,
    validated,
)

PRESETS: dict[str, dict[str, Any]] = {
    "dualpathnet": {
        "model": "dualpath",
        "smoothing": 6,
        "high_pass": 0.008,
        "low_pass": 0.09,
        "denoise": ["paper"],
        "embedding_model": "openai/clip-vit-base-patch32",
        "caption_model": "Salesforce/blip2-flan-t5-xl",
    },
    "stdnn": {
        "model": "stdnn",
        "smoothing": 6,
        "high_pass": 0.01,
        "low_pass": 0.1,
        "denoise": ["paper"],
        "behavior_groups": "each",
    },
}


NO_EFFECT = {"verbose", "nprocs", "work_dir", "cluster", "cluster_options"}  # on the results


class Config(Running, Film, Explanation, Training, Model, Cohort, Extraction, Selection):
    """All options."""

    @model_validator(mode="after")
    def _check_no_model(self) -> Self:
        if self.model == NO_MODEL and (self.asks_for_fits() or self.trained_model):
            raise ValueError(
                "--model none only tests the signal, so leave out --search-trials, --repeats, --permutations, "
                "--controls, --baselines and --trained-model"
            )
        return self

    @property
    def trains(self) -> bool:
        """Whether models are cross-validated."""
        return self.model != NO_MODEL and not self.trained_model

    @property
    def explained_steps(self) -> int | None:
        """The steps of Integrated Gradients, or None if no model is explained."""
        return None if self.skip_attribution or self.model == NO_MODEL else self.ig_steps


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        found = {key.replace("-", "_"): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()}
    except OSError as error:
        raise MissingInputError(f"{path} cannot be read ({error.strerror}). Check --config-file.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML ({error}). Write one option a line, such as folds = 5.") from None
    found = CONFIGURATION.upgraded(found, path)
    del found[CONFIGURATION.key]
    for key in found.keys() - Config.model_fields.keys():
        raise UsageError(
            f"{path} sets {key}, which is not an option.{suggestion(key, Config.model_fields)} See bids_dpn --help."
        )
    return found


def resolve(flags: dict[str, Any]) -> Config:
    """Combine flags, the configuration file and the preset, in that order of precedence."""
    values = flags
    if "config_file" in flags:
        values = _read_toml(Path(flags["config_file"])) | flags
    preset = PRESETS.get(str(values.get("preset")), {})
    return validated(Config, preset | values)
