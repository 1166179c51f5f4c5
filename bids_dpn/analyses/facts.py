"""What analyses record beside their tables. In summary.json, all these fields lie side by side, in PascalCase.

Constants are recorded too, so that a report that is rebuilt by a later version still quotes the numbers that ran.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_pascal

from bids_dpn.cohort.target import Target
from bids_dpn.cohort.target_groups import groups_target
from bids_dpn.cohort.target_number import Number

Verdict = Literal["brain", "confounded", "none"]


class Facts(BaseModel):
    """The facts of one analysis."""

    model_config = ConfigDict(alias_generator=to_pascal, populate_by_name=True, frozen=True, protected_namespaces=())

    @classmethod
    def within(cls, summary: dict[str, Any]) -> Self | None:
        """Return these facts from the content of summary.json, or None if their analysis did not run."""
        first = next(iter(cls.model_fields.values()))
        return cls.model_validate(summary) if first.serialization_alias in summary else None


class TargetFacts(Facts):
    """The target, as results and saved models store it. Several groups have no `positive` and no `negative`."""

    target: str
    target_type: Literal["groups", "continuous"]
    levels: list[str]
    positive: str | None
    negative: str | None
    pooled: dict[str, list[str]]
    cut_from: list[str]

    @staticmethod
    def fields_of(target: Target) -> dict[str, Any]:
        """Return the fields that describe a target."""
        return {
            "target": target.name,
            "target_type": "continuous" if target.is_number else "groups",
            "levels": target.levels,
            "positive": None if target.is_several else target.positive,
            "negative": None if target.is_several else target.negative,
            "pooled": target.pooled,
            "cut_from": target.cut_from,
        }

    def as_target(self) -> Target:
        """Rebuild the target."""
        if self.target_type == "continuous":
            return Number.named(self.target)
        pooled = {name: tuple(levels) for name, levels in self.pooled.items()}
        return replace(groups_target(self.target, tuple(self.levels)), pooled=pooled, cut_from=tuple(self.cut_from))


class StudyFacts(TargetFacts):
    """What was asked, of which data. `options` is the content of config.toml, and `lag` the haemodynamic lag.

    `cleaning` and `repair` say how our own series were made. Each of `copies` lists runs that are one scan.
    """

    software_version: str
    prefix: str
    options: dict[str, Any]
    task: str
    atlas: str
    regions: int
    cleaning: dict[str, Any] | None
    repair: str | None
    copies: list[list[str]]
    covariates: list[str]
    repetition_time: float
    device: str
    lag: float
    on_surface: bool = False


class ModelFacts(Facts):
    """The model whose predictions lead the report, by its name in the tables, and its recipe."""

    model: str
    spec: dict[str, Any]
    folds: int
    covariates_used: list[str]
    bootstraps: int
    model_constants: dict[str, Any]


class TrainingFacts(Facts):
    """How each network was trained: one for each fold and output."""

    epochs: list[int]
    early_stopping: list[bool]
    thresholds: list[float]


class VerdictFacts(Facts):
    """Whether the model predicts beyond the confounds (brain), predicts but not clearly so (confounded), or does not.

    `brain_score` is the AUC, or the r, of the series alone, and `beyond_confounds_p` their one-sided p given the
    confounds. It is None where they leave nothing to compare.
    """

    verdict: Verdict
    brain_score: float
    brain_score_interval: tuple[float, float]
    beyond_confounds_p: float | None


class TransferFacts(Facts):
    """Saved models scored this cohort. `notes` say how it differs from the one that they were trained on."""

    notes: list[str] = Field(validation_alias="Transfer", serialization_alias="Transfer")


class PermutationFacts(Facts):
    """The p-value of the held-out score against permuted labels."""

    permutation_p: float


class ControlFacts(Facts):
    """The controls that ran, and why others could not."""

    controls: list[str]
    skipped_controls: dict[str, str]


class AttributionFacts(Facts):
    """`not_time_locked` is why nothing was analysed over time, or ''. Otherwise, only `short_runs` were left out."""

    not_time_locked: str
    short_runs: list[str]
    dev_atlas: bool
    top_regions: int
    top_cells: float


class MapFacts(Facts):
    """The space of the maps, and whether MNI152's surfaces line up with it."""

    space: str
    in_mni152: bool = Field(validation_alias="InMNI152", serialization_alias="InMNI152")


class ContrastFacts(Facts):
    """How attribution was compared between the groups."""

    adjusted_for: list[str]
    contrast_permutations: int
    widening: float


class NoEventsFacts(Facts):
    """Why attention events were not tested, although the runs are time-locked."""

    reason: str = Field(validation_alias="NoEvents", serialization_alias="NoEvents")


class BehaviorFacts(Facts):
    """What PLSC related the scores to: events, networks or top regions."""

    latent_features: str
    plsc_draws: int = Field(validation_alias="PLSCDraws", serialization_alias="PLSCDraws")


class FilmFacts(Facts):
    """A film, its scenes or its ratings were given."""

    emotion_prompts: int


def flattened(facts: Iterable[Facts]) -> dict[str, Any]:
    """Return the content of summary.json."""
    content: dict[str, Any] = {}
    for part in facts:
        content |= part.model_dump(by_alias=True)
    return content
