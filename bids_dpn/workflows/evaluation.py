"""The steps that train and judge models: cross-validation, search, permutations and controls."""

import re
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from bids_dpn.attribution import checks
from bids_dpn.attribution.held_out import ahead
from bids_dpn.attribution.regions import TOP_REGIONS, Collected
from bids_dpn.cohort.splits import Splits, by_column, seed_for, stratified
from bids_dpn.evaluation import controls, metrics
from bids_dpn.evaluation.engine import Fit, folds
from bids_dpn.io.files import to_json, write_files
from bids_dpn.models.saved import SavedModel
from bids_dpn.models.spec import Spec
from bids_dpn.models.training import stopping_split
from bids_dpn.options.config import Config
from bids_dpn.options.groups import CLASSICAL, NETWORKS, REFERENCES, Training
from bids_dpn.stats.permutation import p_value, permutations
from bids_dpn.workflows.study import Study
from bids_dpn.workflows.trained import provenance

EXPLAINED_REPEATS = 3  # attribution costs about as much as training, and stability needs no more


def baselines(config: Config) -> list[str]:
    """List the models that the main one is compared with."""
    named = [*NETWORKS, *CLASSICAL] if "all" in config.baselines else config.baselines
    return [
        name
        for name in dict.fromkeys([*(() if "none" in named else REFERENCES), *named])
        if name not in (config.model, "none")
    ]


def spec_of(model: str, config: Config) -> Spec:
    """Return a model's recipe.

    The options that set its size reach every network; the others reach only the main model.
    """
    names = Training.model_fields if model == config.model else ("max_epochs", "width") if model in NETWORKS else ()
    return Spec.of(model, {name: getattr(config, name) for name in names} | {"screen": not config.covariates})


def _splits(study: Study, repeat: int, *, use_column: bool = True) -> Splits:
    cohort, config = study.sample.cohort, study.config
    if config.fold_column and use_column:
        return by_column(study.people["fold"], cohort.families)
    splits = stratified(
        cohort.labels,
        cohort.families,
        min(config.folds, np.bincount(cohort.labels).max()),
        seed_for(config.random_seed, repeat),
    )
    return {name: split for name, split in splits.items() if len(split[1])}


def _tuned(study: Study, jobs: list[Fit]) -> tuple[list[Fit], pd.DataFrame]:
    config = study.config
    if not config.search_trials:
        return jobs, pd.DataFrame()
    from bids_dpn.evaluation.search import tune

    fixed = [name for name in Training.model_fields if getattr(config, name) is not None]
    return tune(study.engine, jobs, config.search_trials, fixed, prune=config.search_pruning == "yes")


def cross_validate(study: Study) -> tuple[list[Fit], pd.DataFrame]:
    """Fit every model on the same folds.

    Return the main model's fits that are kept, and the first repeat's predictions.
    """
    config, results, labels = study.config, study.results, study.sample.cohort.labels
    splits = {repeat: _splits(study, repeat) for repeat in range(1, config.repeats + 1)}

    def jobs_of(model: str) -> list[Fit]:
        return [
            job
            for repeat in splits
            for job in folds(spec_of(model, config), splits[repeat], labels, config.random_seed, repeat)
        ]

    main, trials = _tuned(
        study, [replace(job, keep_model=job.repeat <= EXPLAINED_REPEATS) for job in jobs_of(config.model)]
    )
    kept = [job for job in main if job.keep_model]
    spare = () if config.skip_attribution else ahead(study.engine, held_out_by(study, kept)[0], config.ig_steps)
    others = [job for model in baselines(config) for job in jobs_of(model)]
    predictions = study.engine.table(main + others, "Cross-validating", spare)
    own = predictions[predictions["model"] == config.model]
    by_fold = metrics.scores_by(predictions, ["model", *metrics.FOLD])
    study.write_predictions(predictions)
    results.write("metrics", metrics.summarise(predictions, config.random_seed))
    results.write("folds", by_fold)
    results.write("comparisons", metrics.compare(by_fold, config.model))
    results.write("paths", metrics.path_scores(own, config.random_seed))
    results.write("subgroups", metrics.subgroups(own, study.people))
    if len(trials):
        results.write("search", trials)
    study.summary.update(Model=config.model, Spec=asdict(spec_of(config.model, config)), Folds=len(splits[1]))
    return kept, own[own["repeat"] == 1]


def held_out_by(study: Study, kept: list[Fit]) -> list[list[tuple[SavedModel, ...]]]:
    """Return, by repeat, the model that held each person out."""
    saved = {job: (study.engine.saved(job),) for job in kept}
    models = {(job.repeat, person): saved[job] for job in kept for person in job.test}
    return [
        [models[repeat, person] for person in range(len(study.sample.cohort))]
        for repeat in sorted({job.repeat for job in kept})
    ]


def save_models(study: Study, main: list[Fit]) -> None:
    """Save each fold's model."""
    fitted = []
    for number, job in enumerate(main, 1):
        kept = study.engine.saved(job)
        name = job.fold if all(re.fullmatch("[a-zA-Z0-9_]+", other.fold) for other in main) else number
        path = study.results.folder / "models" / f"fold-{name}.json"
        fitted.append(kept.description())
        write_files(
            {path: to_json(provenance(study, job) | fitted[-1]), SavedModel(path).weights: kept.weights.read_bytes()}
        )
    stoppable = [job for job in main if job.spec.model != "dualpath-conn"]
    study.summary.update(
        Epochs=[model["Epochs"] for model in fitted],
        EarlyStopping=[bool(stopping_split(study.sample.cohort.subset(job.train), job.seed)) for job in stoppable],
        Thresholds=[model["Threshold"] for model in fitted],
        CovariatesUsed=[
            name for name in study.question.covariates if any(name in model["Covariates"] for model in fitted)
        ],
    )


def permutation_test(study: Study, observed: pd.DataFrame) -> None:
    """Repeat the first cross-validation, with any search, on labels permuted within site."""
    config, cohort, splits = study.config, study.sample.cohort, _splits(study, 1)
    jobs = []
    for number in range(1, config.permutations + 1):  # a seed each, so that asking for more reuses the earlier ones
        (order,) = permutations(
            cohort.people["site"].to_numpy(), cohort.families, 1, np.random.default_rng([config.random_seed, number])
        )
        jobs += [
            replace(job, repeat=number)
            for job in folds(spec_of(config.model, config), splits, cohort.labels[order], config.random_seed)
        ]
    table = study.engine.table(_tuned(study, jobs)[0], "Permuting labels")
    scores = [
        metrics.mean_auc(fold for _, fold in part.groupby("fold"))
        for part in [observed, *(part for _, part in table.groupby("repeat"))]
    ]
    study.results.write("permutations", pd.DataFrame({"permutation": range(len(scores)), "auc": scores}))
    study.summary["PermutationP"] = float(p_value(scores[0], np.nan_to_num(scores[1:], nan=1)))


def run_controls(study: Study, main: list[Fit], predictions: pd.DataFrame, found: Collected | None) -> None:
    """Run the controls asked for. `found` is the attribution, if there is any."""
    config, cohort, seed = study.config, study.sample.cohort, study.config.random_seed
    asked, skipped = controls.applicable(config, study.people, cohort.covariates)
    study.summary.update(Controls=asked, SkippedControls=skipped)

    def jobs_of(model: str, splits: Splits) -> list[Fit]:
        return folds(spec_of(model, config), splits, cohort.labels, seed)

    tables = []
    if controls.adjustments(asked)[1:]:
        tables.append(controls.refitted(study.engine, main, jobs_of("tangent", _splits(study, 1)), asked, seed))
    if set(asked) - {"motion", "maps"} and cohort.people["site"].nunique() > 1:
        tables.append(
            controls.site_decoding(study.engine, jobs_of("site-decoder", _splits(study, 1, use_column=False)), asked)
        )
    if "site" in asked:
        sites = by_column(cohort.people["site"], cohort.families)
        left_out = study.engine.table(
            _tuned(study, jobs_of(config.model, sites))[0] + jobs_of("tangent", sites), "Leaving each site out"
        )
        tables.append(controls.scored(left_out.assign(control="leave-one-site-out"), seed))
    if "motion" in asked:
        top = None
        if found:
            order = np.argsort(-cohort.per_person(found.size["fused"]).mean(0))
            top = cohort.per_person(found.median["fused"][:, order[:TOP_REGIONS]])
        tables.append(controls.motion(study.people, predictions, top, seed))
    if "maps" in asked and found:
        removed = checks.removal(study.engine, main, cohort.per_person(found.size["fused"]))
        shuffled = checks.shuffled_labels(study.engine, main[0], config.ig_steps)
        tables.append(pd.concat([removed, shuffled]).assign(control="maps", model=config.model))
    if tables:
        study.results.write("controls", pd.concat(tables).reindex(columns=controls.COLUMNS))
