"""Small summaries and tables to call the report's functions with."""

import pandas as pd

from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import SUFFIXES

OPTIONS = {
    "segments": [],
    "skip_qc": False,
    "max_mean_fd": 0.5,
    "max_repaired": 0.1,
    "max_missing_regions": 0.1,
    "search_trials": 0,
    "search_pruning": "yes",
    "repeats": 1,
    "permutations": 0,
    "ig_steps": 4,
    "event_correction": "cluster",
    "behavior": [],
    "behavior_groups": "each",
    "stimulus_onset": 2.0,
    "embedding_model": "maker/embedder",
    "caption_model": "maker/captioner",
}
SPEC = {
    "model": "dualpath",
    "width": 4,
    "max_epochs": 9,
    "learning_rate": 0.001,
    "batch_size": 16,
    "dropout": 0.5,
    "weight_decay": 0.01,
}
SUMMARY = {
    "SoftwareVersion": "0.1.0",
    "Prefix": "task-film_atlas-Toy",
    "Task": "film",
    "Atlas": "Toy",
    "Regions": 6,
    "Repair": None,
    "Copies": [],
    "Cleaning": None,
    "Target": "group",
    "TargetType": "groups",
    "Levels": ["patient", "control"],
    "Pooled": {},
    "CutFrom": [],
    "Positive": "patient",
    "Negative": "control",
    "Covariates": ["age", "sex", "site"],
    "RepetitionTime": 2.0,
    "Device": "cpu",
    "Lag": 4.0,
    "Model": "dualpath",
    "Spec": SPEC,
    "Folds": 2,
    "CovariatesUsed": ["sex", "site"],
    "Bootstraps": 1000,
    "ModelConstants": {"stopping_folds": 10},
}
TRAINING = {"Epochs": [3, 5], "EarlyStopping": [True, False], "Thresholds": [0.5, 0.5]}
ATTRIBUTION = {"NotTimeLocked": "", "ShortRuns": [], "DevAtlas": False, "TopRegions": 12, "TopCells": 0.05}


def summary(options=None, **facts):
    return Summary.of(SUMMARY | {"Options": OPTIONS | (options or {})} | facts)


def cohort(lost_patients=0, lost_controls=0, mean_fd=0.1, size=20):
    """Return `size` patients and as many controls, of whom some were left out."""
    included = [number >= lost for lost in (lost_patients, lost_controls) for number in range(size)]
    people = pd.DataFrame({"group": ["patient"] * size + ["control"] * size, "included": included, "mean_fd": mean_fd})
    people["label"] = (people["group"] == "patient").astype(int)
    people["reason"] = people["included"].map({True: None, False: "motion: too much"})
    return people


def demographics(confounded=(), motion_p=0.5, age_p=0.5):
    table = pd.DataFrame({"variable": ["age", "sex", "mean_fd"], "p": [age_p, 0.5, motion_p]})
    return table.assign(confounded=table["variable"].isin(confounded))


def metrics(**aucs):
    """Return scores, given each model's AUC and the low end of its interval. The accuracy is there to be ignored."""
    rows = []
    for model, (auc, ci_low) in aucs.items():
        rows += [(model, "accuracy", 0.99, 0.98), (model, "auc", auc, ci_low)]
    return pd.DataFrame(rows, columns=["model", "metric", "value", "ci_low"])


def runs(repetition_times=(2.0, 2.0), mean_fd=0.1):
    table = pd.DataFrame({"repetition_time": repetition_times, "included": True, "mean_fd": mean_fd})
    return table.assign(participant_id=table.index, repaired=0.0, missing_regions=0.0)


def tables(**changed):
    """Return the tables of an analysis with nothing to warn of."""
    usual = {
        "cohort": cohort(),
        "runs": runs(),
        "demographics": demographics(),
        "metrics": metrics(dualpath=(0.8, 0.7), confounds=(0.6, 0.5)),
        "predictions": pd.DataFrame({"model": ["dualpath", "confounds"]}),
        "timecourse": pd.DataFrame({"fd_positive": [0.1]}),
    }
    return dict.fromkeys(SUFFIXES, pd.DataFrame()) | usual | changed
