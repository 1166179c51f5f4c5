"""Skipping the group level, before anything heavy is imported, when nothing has changed since it last ran."""

import logging
from pathlib import Path

from bids_dpn.execution.interpreter import exempt_imports_from_collection
from bids_dpn.execution.stamp import Stamp
from bids_dpn.io.dataset import Dataset
from bids_dpn.options.config import NO_EFFECT, Config

log = logging.getLogger(__name__)


def _stamp(dataset: Dataset, config: Config) -> Stamp:
    options = config.model_dump(exclude=NO_EFFECT)
    named = [*config.phenotype_file, *(value for value in options.values() if isinstance(value, Path))]
    for name in (config.atlas, config.embedding_model, config.caption_model):
        if name and Path(name).exists():
            named.append(Path(name))
    given = sorted(config.model_fields_set - NO_EFFECT)  # an option that is not given may be taken from the series
    return Stamp(dataset, options | {"given": given}, named)


def run_group_unless_done(dataset: Dataset, config: Config) -> tuple[int, list[Path]]:
    """Return the group level's exit code and reports."""
    stamp = None
    if not (config.dry_run or config.reports_only or config.wandb_project or config.share_dir):
        stamp = _stamp(dataset, config)
        if pages := stamp.finished():
            log.info("Nothing has changed since this command last ran.")
            return 0, pages
    from bids_dpn.workflows.group import run_group

    exempt_imports_from_collection()
    code, pages = run_group(dataset, config)
    if stamp and code == 0:
        stamp.save(pages)
    return code, pages
