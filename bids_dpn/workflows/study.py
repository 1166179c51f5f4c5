"""What the steps of one analysis share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.question import Question
from bids_dpn.cohort.segments import Segment
from bids_dpn.evaluation.engine import Engine
from bids_dpn.io.results import Results
from bids_dpn.options.config import Config
from bids_dpn.stats.groups import Design
from bids_dpn.workflows.loading import Loaded
from bids_dpn.workflows.sources import Source


@dataclass(frozen=True)
class Study:
    """One analysis in progress. Steps write tables to `results`, and facts for the report to `summary`."""

    config: Config
    source: Source
    question: Question
    loaded: Loaded
    sample: Sample
    engine: Engine
    results: Results
    roots: tuple[Path, ...]
    segment: Segment | None
    summary: dict[str, Any] = field(default_factory=dict)

    @property
    def people(self) -> pd.DataFrame:
        """The rows of the cohort's people, in its order."""
        return self.sample.people.loc[self.sample.cohort.people.index]

    @property
    def start(self) -> float:
        """The scan time of the first volume analysed, in seconds."""
        return self.segment.start * self.sample.cohort.tr if self.segment else 0.0

    @property
    def nuisance(self) -> pd.DataFrame:
        """What tests adjust for: age, sex, site, motion, run duration and the covariates that were named."""
        usual = self.people[["age", "sex", "site", "mean_fd", "duration"]].round({"duration": 3})
        return usual.assign(**self.sample.cohort.covariates).dropna(axis=1, how="all")

    def design(self, runs: pd.DataFrame) -> Design | None:
        """Return the design that compares the labelled owners of some runs, if they can be compared."""
        people = self.people.join(runs.groupby("participant_id")["fold"].first().rename("model")).dropna(
            subset=["label", "model"]
        )
        if min((people["label"] == label).sum() for label in (0, 1)) < 2:
            return None
        design = Design.of(
            people.assign(fold=people["model"]), self.nuisance.loc[people.index], self.config.random_seed
        )
        return design if design.testable else None

    def write_predictions(self, predictions: pd.DataFrame) -> None:
        """Write the predictions table."""
        columns = ["participant_id", "model", "repeat", "fold", "label", "probability", "threshold", "predicted"]
        self.results.write("predictions", predictions[columns].astype({"label": "Int64"}))
