"""The group level: for each task, settle the question, build the cohort, judge the models, explain them and report."""

import logging
from pathlib import Path

import tomli_w

from bids_dpn import __version__
from bids_dpn.cohort.assembly import assemble
from bids_dpn.cohort.demographics import demographics
from bids_dpn.cohort.question import is_target
from bids_dpn.errors import require_extra
from bids_dpn.evaluation.engine import Engine
from bids_dpn.execution.executor import Executor, executor_for
from bids_dpn.formats import FORMAT_VERSION
from bids_dpn.io.dataset import Dataset
from bids_dpn.io.derivatives import describe_dataset
from bids_dpn.io.files import to_json, write_files
from bids_dpn.io.results import SUMMARY, Results, locked, replacing
from bids_dpn.models.devices import fits_in_flight, resolve_device
from bids_dpn.options.config import NO_EFFECT, Config
from bids_dpn.options.groups import Cleaning
from bids_dpn.report.group import write_comparison, write_report
from bids_dpn.workflows import evaluation, stimulus, transfer
from bids_dpn.workflows.explanation import explain
from bids_dpn.workflows.forecast import forecast
from bids_dpn.workflows.planning import Plan, default_name, plan_analyses, screened
from bids_dpn.workflows.study import Study
from bids_dpn.workflows.tracking import track

log = logging.getLogger(__name__)

PEOPLE = "included reason group label age sex site family runs mean_fd repaired duration".split()
RUNS = """participant_id source included reason space repetition_time volumes mean_fd mean_rmsd mean_dvars repaired
degrees_of_freedom missing_regions""".split()
NOT_SAVED = NO_EFFECT | {"config_file", "reports_only", "dry_run", "wandb_project"}


def _describe(study: Study, name: str) -> None:
    """Write who was analysed, and the options that repeat the analysis."""
    config, question, sample, results = study.config, study.question, study.sample, study.results
    results.write(
        "cohort", sample.people[PEOPLE].astype({"label": "Int64"}).replace({"reason": {"": None}}).reset_index()
    )
    results.write("runs", sample.runs[RUNS].replace({"reason": {"": None}, "space": {"": None}}))
    itself = {name: None for name in ("age", "sex", "site") if is_target(name, question.target, config)}
    results.write("demographics", demographics(study.people.assign(**itself), question.covariates))
    options = config.model_dump(exclude_none=True, exclude=NOT_SAVED | set(Cleaning.model_fields)) | (
        study.loaded.cleaning or {}
    )
    options |= {"task_id": [study.source.task]} | (
        {}
        if config.trained_model
        else {"target": question.target, "positive": question.positive, "negative": question.negative}
    )
    options["segments"] = [str(study.segment)] if study.segment else []
    options["analysis_name"] = config.analysis_name and name
    options["phenotype_file"] = [str(path.resolve()) for path in config.phenotype_file]
    options = {
        name: str(value.resolve()) if isinstance(value, Path) else value
        for name, value in options.items()
        if value is not None
    }
    write_files({results.folder / "config.toml": tomli_w.dumps({"format_version": FORMAT_VERSION} | options)})
    study.summary.update(
        FormatVersion=FORMAT_VERSION,
        SoftwareVersion=__version__,
        Prefix=results.prefix,
        Options=options,
        Task=study.source.task,
        Atlas=study.source.atlas_name,
        Regions=len(study.loaded.regions),
        Cleaning=study.loaded.cleaning,
        Target=question.target,
        Positive=question.positive,
        Negative=question.negative,
        Covariates=list(question.covariates),
        RepetitionTime=sample.cohort.tr,
        Device=study.engine.device,
    )


def _steps(study: Study, plan: Plan) -> None:
    config = study.config
    _describe(study, plan.folder.name)
    if plan.film:
        stimulus.describe_film(study, plan.film)
    if plan.trained:
        explainers = transfer.score(study, plan.trained)
        if not config.skip_attribution:
            explain(study, [explainers])
        return
    kept, predictions = evaluation.cross_validate(study)
    main = [job for job in kept if job.repeat == 1]
    evaluation.save_models(study, main)
    found = None if config.skip_attribution else explain(study, evaluation.held_out_by(study, kept))
    if config.permutations:
        evaluation.permutation_test(study, predictions)
    evaluation.run_controls(study, main, predictions, found)


def _analyse(plan: Plan, dataset: Dataset, config: Config, executor: Executor, device: str) -> tuple[int, Path]:
    """Run one analysis into a new folder, and swap it in. Return the exit code and the report."""
    describe_dataset(dataset.output, dataset.root)
    with locked(plan.folder):
        loaded, people, runs, tr = screened(plan, config, executor)
        sample = assemble(plan.question, people, runs, loaded.series, dataset.work, tr, plan.segment)
        engine = Engine(sample.cohort, sample.key, dataset.work, executor, device)
        with replacing(plan.folder, f"task-{plan.source.task}_atlas-{plan.source.atlas_name}") as results:
            study = Study(
                config, plan.source, plan.question, loaded, sample, engine, results, dataset.roots, plan.segment
            )
            _steps(study, plan)
            stimulus.relate_to_film(study)
            write_files({results.folder / SUMMARY: to_json(study.summary)})
        log.info("Writing the report.")
        page = write_report(plan.folder)
    if config.wandb_project:
        track(config.wandb_project, plan.folder.name, Results.open(plan.folder), dataset.work)
    return loaded.exit_code, page


def _compare(plans: list[Plan], config: Config) -> Path:
    first, tasks = plans[0], "+".join(dict.fromkeys(plan.source.task for plan in plans))
    atlas = first.source.atlas_name
    name = default_name(tasks, atlas, first.question, config, first.trained) + "_segments" * bool(config.segments)
    folder = first.folder.with_name(f"{config.analysis_name}_comparison" if config.analysis_name else name)
    return write_comparison(folder, f"task-{tasks}_atlas-{atlas}", [plan.folder for plan in plans])


def run_group(dataset: Dataset, config: Config) -> tuple[int, list[Path]]:
    """Run the group level. Return the exit code and the reports."""
    if config.reports_only and config.analysis_name and max(len(config.task_id), len(config.segments)) < 2:
        return 0, [write_report(dataset.output / "group" / config.analysis_name)]
    if config.wandb_project:
        require_extra("--wandb-project", "tracking", "wandb")
    plans = plan_analyses(dataset, config)
    if config.reports_only:
        outcomes = [(0, write_report(plan.folder)) for plan in plans]
    elif config.dry_run:
        for plan in plans:
            loaded, people, runs, _ = screened(plan, config, executor := Executor(config.nprocs))
            print(forecast(people, runs, plan.question.covariates, len(loaded.regions), config, executor.workers))
        return 0, []
    else:
        device = config.device if config.cluster and config.device != "auto" else resolve_device(config.device)
        with executor_for(config, dataset.work, fits_in_flight(device)) as executor:
            outcomes = [_analyse(plan, dataset, config, executor, device) for plan in plans]
    codes, pages = zip(*outcomes, strict=True)
    return max(codes), [*pages, _compare(plans, config)] if len(plans) > 1 else list(pages)
