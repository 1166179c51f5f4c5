"""Applying saved fold models to another cohort."""

import logging

import numpy as np
import pandas as pd
from scipy.special import logit

from bids_dpn.cohort.data import Cohort
from bids_dpn.evaluation import metrics
from bids_dpn.evaluation.engine import decided
from bids_dpn.models.fit import reproducible
from bids_dpn.models.saved import SavedModel
from bids_dpn.workflows.study import Study
from bids_dpn.workflows.trained import Trained

log = logging.getLogger(__name__)

ENSEMBLE = "ensemble"


def _predict(task: tuple[SavedModel, Cohort, str]) -> pd.DataFrame:
    model, cohort, device = task
    with reproducible():
        return model.load(device).predict(cohort)


def score(study: Study, trained: Trained) -> list[tuple[SavedModel, ...]]:
    """Score each person with every model that never saw them, and with those models' mean logit.

    Return the models of each person.
    """
    people, seed, name = study.people, study.config.random_seed, trained["Spec"]["model"]
    allowed = trained.allowed(people, study.loaded).to_numpy()
    used = np.flatnonzero(allowed.any(0))
    hidden, device = study.sample.cohort.relabelled(np.nan), study.engine.device
    tasks = [(trained.models[i], hidden.subset(np.flatnonzero(allowed[:, i])), device) for i in used]
    scored = study.engine.executor.map(_predict, tasks, "Scoring with the saved models")
    parts = [
        part.assign(
            participant_id=people.index[allowed[:, i]],
            fold=trained.descriptions[i]["Fold"],
            prevalence=trained.descriptions[i]["Prevalence"],
        )
        for i, part in zip(used, scored, strict=True)
    ]
    each = pd.concat(parts, ignore_index=True).assign(model=name)
    together = each.groupby("participant_id", as_index=False).mean(numeric_only=True).assign(model=ENSEMBLE, fold="all")
    majority = together[["participant_id", "fold"]].assign(
        model="majority", fused=logit(each["prevalence"].mean()), threshold=0.5
    )
    predictions = (
        decided(pd.concat([together, each, majority], ignore_index=True))
        .assign(repeat=1)
        .join(people[["label", "family"]], "participant_id")
    )
    study.write_predictions(predictions)
    if len(labelled := predictions.dropna(subset="label")):
        study.results.write("metrics", metrics.summarise(labelled, seed))
        study.results.write("folds", metrics.scores_by(labelled, ["model", *metrics.FOLD]))
        study.results.write("paths", metrics.path_scores(labelled[labelled["model"] == ENSEMBLE], seed))
        study.results.write("subgroups", metrics.subgroups(labelled[labelled["model"] == ENSEMBLE], people))
    notes = trained.differences(study)
    if overlap := int((~allowed.all(1)).sum()):
        notes.append(
            f"{overlap} participants share an id, a family or a series with the training cohort, and are scored only "
            "by models that did not train on them."
        )
    for note in notes:
        log.warning(note)
    study.summary.update(
        Model=ENSEMBLE,
        Spec=trained["Spec"],
        Folds=len(used),
        Transfer=notes,
        CovariatesUsed=list(trained["Covariates"]),
    )
    return [tuple(model for model, ok in zip(trained.models, row, strict=True) if ok) for row in allowed]
