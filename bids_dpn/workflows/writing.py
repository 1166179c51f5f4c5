"""Writing an analysis's results, with the options that repeat it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tomli_w

from bids_dpn.analyses.facts import Facts, StudyFacts, flattened
from bids_dpn.analyses.findings.run import Findings
from bids_dpn.analyses.result import Result
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.target import Target
from bids_dpn.cohort.timing import LAG
from bids_dpn.formats import CONFIGURATION, RESULTS
from bids_dpn.io.files import to_json, write_files
from bids_dpn.io.replacing import replacing
from bids_dpn.io.results import SUMMARY, Results
from bids_dpn.options.config import NO_EFFECT, Config
from bids_dpn.options.groups import Cleaning
from bids_dpn.report.group import page_of
from bids_dpn.series.loading import Loaded
from bids_dpn.version import __version__
from bids_dpn.workflows.earlier import keep_earlier_results
from bids_dpn.workflows.planning import Plan

NOT_SAVED = NO_EFFECT | {"config_file", "reports_only", "dry_run", "wandb_project", "share_dir"}


def prefix_of(task: str, atlas: str) -> str:
    """Return how the names of an analysis's files begin."""
    return f"task-{task}_atlas-{atlas}"


def _for_toml(value: Any) -> Any:
    if isinstance(value, list):
        return [_for_toml(item) for item in value]
    return str(value.absolute()) if isinstance(value, Path) else value  # not resolved: sidecars lie beside a link


def _target_options(target: Target) -> dict[str, Any]:
    if target.is_number or target.is_several:
        return {"target": target.name, "target_type": "continuous" if target.is_number else "groups"}
    positive, negative = (list(target.pooled[level]) if level in target.pooled else level for level in target.levels)
    return {"target": target.name, "positive": positive, "negative": negative}


def _repeating_options(plan: Plan, loaded: Loaded, config: Config) -> dict[str, Any]:
    """Return the options of this one analysis, with what was left to defaults or to existing series spelled out."""
    options = config.model_dump(exclude_none=True, exclude=NOT_SAVED | set(Cleaning.model_fields))
    options |= plan.source.inherited | (loaded.cleaning or {})
    for name in ("atlas", "embedding_model", "caption_model"):  # each is a name, or else a path
        if name in options and not options[name].isalnum() and Path(options[name]).exists():
            options[name] = Path(options[name])
    options["task_id"] = [plan.source.task]
    if not plan.trained:
        options |= _target_options(plan.question.target)
    options["segments"] = [str(plan.segment)] if plan.segment else []
    if config.analysis_name:
        options["analysis_name"] = plan.folder.name
    return {name: _for_toml(value) for name, value in options.items() if value is not None}


def describe_study(plan: Plan, sample: Sample, loaded: Loaded, config: Config, device: str) -> Result:
    """Record what was asked, of which data."""
    source, target = plan.source, plan.question.target
    options = _repeating_options(plan, loaded, config)
    facts = StudyFacts(
        software_version=__version__,
        options=options,
        task=source.task,
        atlas=source.atlas_name,
        regions=len(sample.regions),
        cleaning=loaded.cleaning,
        repair=loaded.repair,
        on_surface=loaded.on_surface,
        copies=sample.copies,
        **StudyFacts.fields_of(target),
        covariates=list(sample.cohort.covariates),
        repetition_time=sample.cohort.tr,
        device=device,
        lag=LAG,
        prefix=prefix_of(source.task, source.atlas_name),
    )
    return Result(files={"config.toml": tomli_w.dumps(CONFIGURATION.stamped(options)).encode()}, facts=(facts,))


def _write(result: Result, results: Results) -> None:
    for suffix, table in result.tables.items():
        results.write(suffix, table)
    for ending, (paint, sidecar) in result.maps.items():
        image = paint()
        write_files({results.path(ending + image.extension, "maps"): image.to_bytes()})
        write_files({results.path(f"{ending}.json", "maps"): to_json(sidecar)})
    for name, content in result.files.items():
        if isinstance(content, Path):
            results.adopt(content, name)
        else:
            write_files({results.folder / name: content})


def write_results(
    folder: Path, prefix: str, steps: Iterable[Result], after_findings: Callable[[Results], None] | None = None
) -> None:
    """Write each result as it comes, into a new folder that replaces the locked `folder` once all are there.

    `after_findings` is given the new folder as soon as it holds the findings.
    """
    facts: list[Facts] = []

    def write_summary(results: Results) -> dict[str, Any]:
        summary = RESULTS.stamped({"Prefix": prefix} | flattened(facts))
        write_files({results.folder / SUMMARY: to_json(summary)})
        return summary

    with replacing(folder, prefix, page_of(folder)) as results:
        for result in steps:
            _write(result, results)
            facts += result.facts
            if after_findings and isinstance(result, Findings):
                write_summary(results)
                after_findings(results)
        keep_earlier_results(folder, write_summary(results))
