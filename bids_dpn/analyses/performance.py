"""How well each model predicts held-out people, and whether that beats permuted labels."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from bids_dpn.analyses.facts import ModelFacts, PermutationFacts, TrainingFacts
from bids_dpn.analyses.outputs import by_group
from bids_dpn.analyses.result import Result
from bids_dpn.analyses.verdict import judge
from bids_dpn.attribution.held_out import Explainers, early_attribution
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.propensity import alike_in_confounds
from bids_dpn.cohort.target import Target
from bids_dpn.evaluation import metrics
from bids_dpn.evaluation.engine import Engine, Fit
from bids_dpn.evaluation.scheme import Scheme, baselines
from bids_dpn.execution.executor import IdleWork
from bids_dpn.models.kinds import KINDS
from bids_dpn.stats.permutation import p_value, permutations

EXPLAINED_REPEATS = 3  # attribution costs about as much as training, and stability needs no more
PREDICTION_KEYS = ["participant_id", "model", "repeat", "fold"]


@dataclass(frozen=True, kw_only=True)
class Performance(Result):
    """The main model's `fits` and `predictions` in the first repeat, and its `explainers` in the first few."""

    fits: list[Fit]
    predictions: pd.DataFrame
    explainers: list[Explainers]


def _path_scores(predictions: pd.DataFrame, target: Target, seed: int) -> pd.DataFrame:
    """Score the paths of each of a model's outputs."""
    parts = zip(target.outputs(np.empty(0)), target.by_output(predictions), strict=True)
    tables = {part.target.positive: metrics.path_scores(of_output, part.target, seed) for part, of_output in parts}
    return by_group(tables) if target.is_several else tables[target.positive]


def score_tables(
    predictions: pd.DataFrame, model: str, people: pd.DataFrame, target: Target, seed: int
) -> dict[str, pd.DataFrame]:
    """Return the predictions and, if any has a label, their scores. Only `model` is scored by path and by subgroup."""
    tables = {"predictions": predictions[PREDICTION_KEYS].join(target.written(predictions))}
    labelled = predictions.dropna(subset="label")
    if labelled.empty:
        return tables
    of_model = labelled[labelled["model"] == model]
    if people["site"].nunique() > 1:
        labelled = labelled.join(people["site"], on="participant_id")
    if target.is_several:
        tables["confusion"] = metrics.confusion(of_model, target)
    return tables | {
        "metrics": metrics.summarise(labelled, target, seed),
        "folds": metrics.scores_by(labelled, target, ["model", *metrics.FOLD]),
        "paths": _path_scores(of_model, target, seed),
        "subgroups": metrics.subgroups(of_model, target, people),
    }


def _explainers(engine: Engine, fits: list[Fit]) -> list[Explainers]:
    """Return, by repeat, the model that held each person out."""
    by_repeat: dict[int, list] = {}
    for fit in fits:
        models = by_repeat.setdefault(fit.repeat, [()] * len(engine.cohort))
        saved = (engine.saved(fit),)
        for person in fit.test:
            models[person] = saved
    return list(by_repeat.values())


def _facts(scheme: Scheme, fits: list[Fit]) -> tuple[ModelFacts, TrainingFacts]:
    name = scheme.options.model
    models = [output for fit in fits for output in scheme.engine.saved(fit).outputs()]
    given = {covariate for model in models for covariate in model["Covariates"]}
    model_facts = ModelFacts(
        model=name,
        spec=asdict(scheme.spec(name)),
        folds=len(fits),
        covariates_used=[covariate for covariate in scheme.engine.cohort.covariates if covariate in given],
        bootstraps=metrics.BOOTSTRAPS,
        model_constants=KINDS[name].constants(),
    )
    training_facts = TrainingFacts(
        epochs=[model["Epochs"] for model in models],
        early_stopping=[model["EarlyStopping"] for model in models],
        thresholds=[model["Threshold"] for model in models if model["Threshold"] is not None],
    )
    return model_facts, training_facts


def cross_validate(sample: Sample, scheme: Scheme, ig_steps: int | None = None) -> Performance:
    """Fit the main model and every baseline on the same folds.

    With `ig_steps`, a core that would wait for the last fits starts to explain the folds that are done.
    """
    options, engine, target = scheme.options, scheme.engine, sample.cohort.target
    splits = {repeat: scheme.splits(repeat) for repeat in range(1, options.repeats + 1)}

    def fits_of(model: str) -> list[Fit]:
        return [fit for repeat in splits for fit in scheme.fits(model, splits[repeat], repeat)]

    main = [replace(fit, keep_model=fit.repeat <= EXPLAINED_REPEATS) for fit in fits_of(options.model)]
    main, trials = scheme.tuned(main)
    others = [fit for model in baselines(options, target) for fit in fits_of(model)]
    explainers = _explainers(engine, [fit for fit in main if fit.keep_model])
    idle_work: IdleWork = ()
    if ig_steps:
        idle_work = early_attribution(sample, explainers[0], ig_steps, engine.workspace)
    predictions = engine.table(main + others, "Cross-validating", idle_work)

    tables = score_tables(predictions, options.model, sample.members, target, scheme.seed)
    tables["comparisons"] = metrics.compare(tables["folds"], options.model, target)
    if len(trials):
        tables["search"] = trials
    first_fits = [fit for fit in main if fit.repeat == 1]
    first_predictions = predictions[(predictions["model"] == options.model) & (predictions["repeat"] == 1)]
    return Performance(
        tables=tables,
        facts=(*_facts(scheme, first_fits), *judge(sample, predictions, options.model, tables["metrics"], scheme.seed)),
        fits=first_fits,
        predictions=first_predictions,
        explainers=explainers,
    )


def permutation_test(scheme: Scheme, observed: pd.DataFrame) -> Result:
    """Repeat the first cross-validation, with any search, on labels permuted among people with alike confounds."""
    cohort, splits = scheme.engine.cohort, scheme.splits()
    blocks = alike_in_confounds(cohort)
    fits = []
    for number in range(1, scheme.options.permutations + 1):
        rng = np.random.default_rng([scheme.seed, number])  # a seed each, so that asking for more reuses these
        (order,) = permutations(blocks, cohort.families, 1, rng)
        permuted = scheme.fits(scheme.options.model, splits, labels=cohort.labels[order])
        fits += [replace(fit, repeat=number) for fit in permuted]
    fits, _ = scheme.tuned(fits)
    predictions = scheme.engine.table(fits, "Permuting labels")

    def score(repeat: pd.DataFrame) -> float:
        return metrics.mean_score((fold for _, fold in repeat.groupby("fold")), cohort.target)

    true_score = score(observed)
    null = [score(repeat) for _, repeat in predictions.groupby("repeat")]
    table = pd.DataFrame({"permutation": range(len(null) + 1), cohort.target.scoring.lead: [true_score, *null]})
    p = float(p_value(true_score, np.nan_to_num(null, nan=1)))
    return Result(tables={"permutations": table}, facts=(PermutationFacts(permutation_p=p),))
