"""The group level: for each task, settle the question, build the cohort, run the analyses and report."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bids_dpn.analyses.attention import attention_events
from bids_dpn.analyses.behavior import relate_to_behavior
from bids_dpn.analyses.comparison import compare_analyses
from bids_dpn.analyses.contrast import contrast_attribution
from bids_dpn.analyses.controls.run import applicable, run_controls
from bids_dpn.analyses.description import describe_atlas, describe_sample
from bids_dpn.analyses.explanation import Explanation, explain
from bids_dpn.analyses.film import Screen, associate_ratings, describe_screen
from bids_dpn.analyses.forecast import exclusions, forecast
from bids_dpn.analyses.maps import located
from bids_dpn.analyses.outputs import explainers_of, joined
from bids_dpn.analyses.performance import cross_validate, permutation_test
from bids_dpn.analyses.provenance import FINGERPRINT_VOLUMES, model_files
from bids_dpn.analyses.result import Result
from bids_dpn.analyses.severity import relate_severity, scored_groups, warn_of_few_scores
from bids_dpn.analyses.signal import find_signal_differences
from bids_dpn.analyses.transfer import transfer
from bids_dpn.atlas.anatomy import anatomy_of
from bids_dpn.cohort.assembly import Sample
from bids_dpn.errors import require_extra
from bids_dpn.evaluation.engine import Engine
from bids_dpn.evaluation.scheme import Scheme
from bids_dpn.execution.executor import Executor, Workspace, executor_for
from bids_dpn.execution.memory import return_freed_memory
from bids_dpn.io.dataset import Dataset
from bids_dpn.io.derivatives import describe_dataset
from bids_dpn.io.replacing import locked
from bids_dpn.io.results import Results
from bids_dpn.models.devices import fits_in_flight, resolve_device
from bids_dpn.options import groups
from bids_dpn.options.config import Config
from bids_dpn.report.group import write_comparison, write_report
from bids_dpn.report.sharing import check_sharing, share_analysis, share_comparison
from bids_dpn.series.loading import Loaded
from bids_dpn.workflows.planning import Plan, default_name, plan_analyses
from bids_dpn.workflows.preview import Preview
from bids_dpn.workflows.sampling import sample_of, screen_plan
from bids_dpn.workflows.tracking import track
from bids_dpn.workflows.writing import describe_study, prefix_of, write_results

log = logging.getLogger(__name__)


def steps(plan: Plan, sample: Sample, loaded: Loaded, config: Config, workspace: Workspace) -> Iterator[Result]:
    """Run one analysis, and yield each step's result."""
    seed, ig_steps = config.random_seed, config.explained_steps
    scheme = scheme_of(sample, config, workspace)

    if config.behavior:
        folds = len(scheme.splits()) if config.trains else 1
        warn_of_few_scores(sample, plan.question.scores, config.behavior_groups, folds)

    yield describe_study(plan, sample, loaded, config, workspace.device)
    yield describe_sample(sample, config.site_column)
    places = anatomy_of(sample.regions, loaded.atlas)
    yield describe_atlas(loaded.atlas, places)
    screen = describe_screen(sample, plan.film, config.only(groups.Film), workspace)
    yield screen

    # When, where and in which direction does the signal differ?
    findings = find_signal_differences(sample, screen, seed)
    yield located(findings, places, loaded.atlas, sample.cohort.target)

    # Can the brain predict the target?
    performance, predictions, explainers = None, None, []
    if plan.trained:
        scored = transfer(sample, loaded, plan.trained, scheme)
        yield scored
        predictions, explainers = scored.predictions, scored.explainers
    elif config.trains:
        performance = cross_validate(sample, scheme, ig_steps)
        yield performance
        yield model_files(sample, loaded, scheme.engine, performance.fits, config.only(groups.Cohort))
        predictions, explainers = performance.predictions, performance.explainers
    if config.behavior:
        yield relate_severity(sample, findings.expression, predictions, plan.question.scores, config.behavior_groups)

    # What does the model use?
    attributions = []
    if ig_steps:
        by_output = []
        for output, part in enumerate(sample.by_output()):
            of_output = explainers_of(output, explainers)
            explanation = explain(part, of_output, ig_steps, workspace, plan.source.atlas_name, loaded.atlas)
            attributions.append(explanation.attributions)
            scored_in = scored_groups(sample, config.behavior_groups)
            results = [explanation, *_test_explanation(plan, part, explanation, screen, scored_in, config)]
            by_output.append([located(result, places, loaded.atlas, part.cohort.target) for result in results])
        yield from joined(by_output, sample.cohort.target)

    # Does the prediction hold up?
    if performance and config.permutations:
        yield permutation_test(scheme, performance.predictions)
    if performance:
        yield run_controls(sample, scheme, performance, attributions, config.ig_steps)


def _test_explanation(
    plan: Plan, sample: Sample, explanation: Explanation, screen: Screen, scored_in: dict[str, pd.Index], config: Config
) -> Iterator[Result]:
    """Test one output's attribution and attention against the target, the film's ratings and behaviour."""
    seed = config.random_seed
    yield contrast_attribution(sample, explanation.attributions, seed)
    timeline = attention_events(sample, explanation.attributions, screen, config.event_correction, seed)
    yield timeline
    yield associate_ratings(screen, timeline)
    if config.behavior:
        yield relate_to_behavior(sample, explanation, timeline.in_events, plan.question.scores, scored_in, seed)


def scheme_of(sample: Sample, config: Config, workspace: Workspace) -> Scheme:
    """Return the cross-validation that the options ask for."""
    return Scheme(
        engine=Engine(sample.cohort, sample.key, workspace),
        options=config.only(groups.Model),
        training=config.only(groups.Training),
        seed=config.random_seed,
        given_folds=sample.members.get("fold"),
        screen_covariates=not config.covariates,
        matched_sets=sample.members.get("matched_set"),
    )


def _analyse(plan: Plan, dataset: Dataset, config: Config, workspace: Workspace) -> tuple[int, Path]:
    """Run one analysis into its folder. Return the exit code and the report."""
    describe_dataset(dataset.output, dataset.root)
    with locked(plan.folder):
        screened = screen_plan(plan, config, workspace.executor)
        sample = sample_of(plan, screened, dataset)
        # The sample has the series now. Saved models need only enough of each run to recognise it.
        screened = replace(screened, loaded=screened.loaded.cut_to(FINGERPRINT_VOLUMES))
        return_freed_memory()
        prefix = prefix_of(plan.source.task, plan.source.atlas_name)
        preview = Preview.of(plan.folder, dataset.work)
        results = steps(plan, sample, screened.loaded, config, workspace)
        write_results(plan.folder, prefix, results, preview.write if config.trains else None)
        log.info("Writing the report.")
        page = write_report(plan.folder, signal_is_drawn=config.trains)
        preview.remove()
        share_analysis(plan.folder, config.only(groups.Running))
    if config.wandb_project:
        track(config.wandb_project, plan.folder.name, Results.open(plan.folder), dataset.work)
    return screened.exit_code, page


def _dry_run(plan: Plan, config: Config) -> None:
    executor = Executor(config.nprocs)
    screened = screen_plan(plan, config, executor)
    people = screened.people[screened.people["included"]]
    volumes = screened.runs["volumes"][screened.runs["included"]].sum()
    ig_steps = config.explained_steps
    controls = applicable(list(config.controls), people, plan.question.covariates, explained=bool(ig_steps)).controls
    regions = len(screened.loaded.regions)
    for line in exclusions(screened.people, screened.runs):
        print(line)
    options, target = config.only(groups.Model), plan.question.target
    print(forecast(people, volumes, regions, options, target, controls, ig_steps, executor.workers))


def _compare(plans: list[Plan], config: Config) -> Path:
    """Set the analyses of several tasks or segments side by side, and return the page."""
    first, tasks = plans[0], "+".join(dict.fromkeys(plan.source.task for plan in plans))
    if config.analysis_name:
        name = f"{config.analysis_name}_comparison"
    else:
        name = default_name(tasks, first.source.atlas_name, first.question, config, first.trained)
        if config.segments:
            name += "_segments"
    folder = first.folder.with_name(name)
    analyses = {f"{plan.source.task} {plan.segment or ''}".strip(): plan.folder for plan in plans}
    comparison = compare_analyses({name: Results.open(path) for name, path in analyses.items()})
    with locked(folder):
        write_results(folder, prefix_of(tasks, first.source.atlas_name), [comparison])
        page = write_comparison(folder, analyses)
        share_comparison(folder, analyses, config.only(groups.Running))
    return page


def _rebuild(folder: Path, config: Config) -> Path:
    page = write_report(folder)
    share_analysis(folder, config.only(groups.Running))
    return page


def _analyse_all(plans: list[Plan], dataset: Dataset, config: Config) -> list[tuple[int, Path]]:
    # A cluster's workers may have devices that this machine lacks.
    device = config.device if config.cluster and config.device != "auto" else resolve_device(config.device)
    with executor_for(config.only(groups.Running), dataset.work, fits_in_flight(device)) as executor:
        workspace = Workspace(executor, dataset.work, device)
        return [_analyse(plan, dataset, config, workspace) for plan in plans]


def run_group(dataset: Dataset, config: Config) -> tuple[int, list[Path]]:
    """Run the group level. Return the exit code and the reports."""
    check_sharing(dataset, config.share_dir, config.only(groups.Cohort))
    if config.reports_only and config.analysis_name and max(len(config.task_id), len(config.segments)) < 2:
        return 0, [_rebuild(dataset.output / "group" / config.analysis_name, config)]
    if config.wandb_project:
        require_extra("--wandb-project", "tracking", "wandb")
    plans = plan_analyses(dataset, config)
    if config.reports_only:
        outcomes = [(0, _rebuild(plan.folder, config)) for plan in plans]
    elif config.dry_run:
        for plan in plans:
            _dry_run(plan, config)
        return 0, []
    else:
        outcomes = _analyse_all(plans, dataset, config)
    pages = [page for _, page in outcomes]
    if len(plans) > 1:
        pages.append(_compare(plans, config))
    return max(code for code, _ in outcomes), pages
