"""An analysis's summary.json, as typed sections."""

from dataclasses import dataclass
from typing import Any, Self

from bids_dpn.analyses import facts
from bids_dpn.analyses.findings.facts import FindingsFacts
from bids_dpn.cohort.target import Target

SHARED = "Shared"


@dataclass(frozen=True)
class Summary:
    """The facts that the report quotes. A section is None if its part of the analysis did not run."""

    study: facts.StudyFacts
    findings: FindingsFacts | None
    model: facts.ModelFacts | None
    training: facts.TrainingFacts | None
    verdict: facts.VerdictFacts | None
    transfer: facts.TransferFacts | None
    permutation: facts.PermutationFacts | None
    controls: facts.ControlFacts | None
    attribution: facts.AttributionFacts | None
    maps: facts.MapFacts | None
    contrast: facts.ContrastFacts | None
    no_events: facts.NoEventsFacts | None
    behavior: facts.BehaviorFacts | None
    film: facts.FilmFacts | None
    shared: bool  # whether this is the copy that names nobody

    @classmethod
    def of(cls, content: dict[str, Any]) -> Self:
        """Sort the content of summary.json into its sections."""
        return cls(
            study=facts.StudyFacts.model_validate(content),
            findings=FindingsFacts.within(content),
            model=facts.ModelFacts.within(content),
            training=facts.TrainingFacts.within(content),
            verdict=facts.VerdictFacts.within(content),
            transfer=facts.TransferFacts.within(content),
            permutation=facts.PermutationFacts.within(content),
            controls=facts.ControlFacts.within(content),
            attribution=facts.AttributionFacts.within(content),
            maps=facts.MapFacts.within(content),
            contrast=facts.ContrastFacts.within(content),
            no_events=facts.NoEventsFacts.within(content),
            behavior=facts.BehaviorFacts.within(content),
            film=facts.FilmFacts.within(content),
            shared=content.get(SHARED, False),
        )

    @property
    def target(self) -> Target:
        """What was predicted and tested."""
        return self.study.as_target()

    @property
    def unit(self) -> str:
        """What a model's scores, and so its attributions, are measured in."""
        return self.study.target[:20] if self.target.is_number else "logits"

    @property
    def options(self) -> dict[str, Any]:
        """The options that the analysis ran with. One that was not given, and has no default, is absent."""
        return self.study.options

    @property
    def tested_events(self) -> bool:
        """Whether attention was compared between the groups at each moment."""
        if self.attribution is None or self.attribution.not_time_locked:
            return False
        return self.no_events is None
