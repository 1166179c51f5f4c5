"""Reading all of a task's series, with their columns matched to the atlas."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_dpn.atlas import templateflow
from bids_dpn.atlas.networks import with_networks
from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.atlas.regions import BRAINNETOME, BRAINNETOME_SPACES, brainnetome_regions, is_file, load_atlas
from bids_dpn.errors import AppError, DataError, listing
from bids_dpn.execution.executor import Executor
from bids_dpn.io.cifti import is_cifti
from bids_dpn.io.names import MNI_SPACES, SURFACE_SPACE, Name
from bids_dpn.series.cleaning import REPAIR
from bids_dpn.series.columns import column_matcher, regions_of
from bids_dpn.series.finding import atlas_images, atlas_of
from bids_dpn.series.outcome import Failed, Recipe, RunOutcome, Series, Signal
from bids_dpn.series.readers import abide, ptseries
from bids_dpn.series.reading import read_series
from bids_dpn.series.sources import Source, check_alike
from bids_dpn.series.stored import RunFiles, outcome_of
from bids_dpn.types import Array

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    """A task's runs. `outcomes` are by source, for the people who qualify. Signals have a column for each region.

    `atlas` is None where no label image was found, or none is needed.
    """

    source: Source
    outcomes: dict[str, RunOutcome]
    regions: pd.DataFrame
    atlas: Parcellation | None

    @property
    def signals(self) -> dict[str, Signal]:
        """The series that were read, by source."""
        return _signals(self.outcomes)

    @property
    def recipes(self) -> dict[str, Recipe | None]:
        """How each series that was read was made; None if by another app."""
        return {key: run.recipe for key, run in self.outcomes.items() if isinstance(run, Series) and run.signal}

    @property
    def cleaning(self) -> dict[str, Any] | None:
        """The cleaning options that all the series share, if they are ours."""
        recipe = next(iter(self.recipes.values()), None)
        return recipe.settings if recipe else None

    @property
    def repair(self) -> str | None:
        """How flagged volumes were filled, if the series are ours. Series that had none to fill do not count."""
        signals = self.signals
        ours = {key: recipe for key, recipe in self.recipes.items() if recipe}
        filled = (recipe.repair for key, recipe in ours.items() if signals[key].repaired.any())
        return next(filled, REPAIR) if ours else None

    @property
    def atlas_keys(self) -> dict[str, str]:
        """The key of the atlas that we extracted with, in each space."""
        spaces = self.source.spaces
        return {spaces[key]: recipe.atlas_key for key, recipe in self.recipes.items() if recipe}

    @property
    def on_surface(self) -> bool:
        """Whether the series were made from greyordinates."""
        signals = self.signals
        return any(name.on_surface for name in self.source.names if name.source in signals)

    def reordered(self, names: list[str]) -> Loaded:
        """Return the same series with their regions in the order of `names`."""
        if names == self.regions["name"].tolist():
            return self
        order = pd.Index(self.regions["name"]).get_indexer(names)
        outcomes = self._with_values(lambda values: values[:, order])
        return Loaded(self.source, outcomes, self.regions.iloc[order].reset_index(drop=True), None)

    def cut_to(self, volumes: int) -> Loaded:
        """Return the same runs with only the first volumes of their `values`, so that the rest can be freed."""
        return replace(self, outcomes=self._with_values(lambda values: values[:volumes].copy()))

    def _with_values(self, change: Callable[[Array], Array]) -> dict[str, RunOutcome]:
        outcomes = dict(self.outcomes)
        for key, run in self.outcomes.items():
            if isinstance(run, Series) and run.signal:
                outcomes[key] = replace(run, signal=replace(run.signal, values=change(run.signal.values)))
        return outcomes


def _signals(outcomes: Mapping[str, RunOutcome]) -> dict[str, Signal]:
    return {key: run.signal for key, run in outcomes.items() if isinstance(run, Series) and run.signal}


def _read(task: tuple[Name, Path]) -> RunOutcome:
    """Read a series, unless a later attempt at its run left a record of why it has none."""
    name, root = task
    files = RunFiles(root, name, atlas_of(name))
    try:
        if files.failure.exists():
            return outcome_of(files.record(), name.path)
        return read_series(name, root)
    except AppError as error:
        return Failed.of(error)


def _label_image(source: Source, space: str, signals: Mapping[str, Signal]) -> str | Path | None:
    """Find the atlas's image. Of participants' own copies, prefer the one that has lost the fewest regions.

    A ptseries file is its own.
    """
    if source.atlas:
        return source.atlas
    widest = max(signals, key=lambda key: len(signals[key].columns), default="")
    owner = widest.partition("_")[0]
    if parcellated := [name.path for name in source.names if name.source == widest and is_cifti(name.path)]:
        return parcellated[0]
    images = atlas_images(source.root, source.atlas_name, surface=space == SURFACE_SPACE)
    images = images or atlas_images(source.root, source.atlas_name)
    return min(images, key=lambda path: (f"-{space}_" not in path.name, f"{owner}_" not in path.name), default=None)


def _is_default_atlas(source: Source, space: str, signals: Mapping[str, Signal]) -> bool:
    """Tell whether the series are of our Brainnetome, and not of another atlas with that name."""
    if source.atlas_name != BRAINNETOME or is_file(source.atlas):
        return False
    if source.jobs or not signals:
        return True
    if atlas_images(source.root, BRAINNETOME, surface=space == SURFACE_SPACE):
        return False
    regions = brainnetome_regions()
    known = {*regions["name"], *regions["index"].astype(str), *regions.get("label", [])}
    columns = max((signal.columns for signal in signals.values()), key=len)
    return columns[0].startswith("@") or known.issuperset(columns)


def _atlas(source: Source, signals: Mapping[str, Signal], *, anatomy: bool) -> tuple[Parcellation | None, pd.DataFrame]:
    """Return the atlas, where it can be had, and the regions. Only `anatomy` needs networks, or Brainnetome's image."""
    space = Counter(source.spaces.values()).most_common(1)[0][0]
    if _is_default_atlas(source, space, signals):
        if not anatomy:
            return None, brainnetome_regions()
        return load_atlas(None, space if space in BRAINNETOME_SPACES else MNI_SPACES[0]), brainnetome_regions()
    image = _label_image(source, space, signals)
    if not image:
        log.warning(
            "No label image of atlas %s was found, so there will be no brain maps or networks. Give one with --atlas.",
            source.atlas_name,
        )
        return None, regions_of([signal.columns for signal in signals.values()], source.atlas_name)
    atlas = load_atlas(image, space if is_file(str(image)) else templateflow.nearest_space(str(image), space))
    if not atlas.space and source.jobs:
        atlas = replace(atlas, space=space)
    return atlas, with_networks(atlas) if anatomy else atlas.regions


def _with_repetition_time(series: Series, name: Name, fallback: float | None) -> Series:
    """Fill in a repetition time that the run's own files do not give."""
    if series.measures.repetition_time > 0:
        return series
    tr = fallback or abide.published_repetition_time(name) or ptseries.stated_repetition_time(name)
    if not tr:
        raise DataError(
            f"{name.path} has no JSON that gives its RepetitionTime. "
            "Add one, or a repetition_time column to the table, or give --repetition-time."
        )
    return replace(series, measures=replace(series.measures, repetition_time=float(tr)))


def _check_recipes(loaded: Loaded) -> None:
    """Stop unless all series were made alike."""
    recipes, spaces = loaded.recipes, loaded.source.spaces
    check_alike((key, recipe.settings if recipe else {}) for key, recipe in recipes.items())
    for space in set(spaces.values()):
        in_space = {key: recipe for key, recipe in recipes.items() if recipe and spaces[key] == space}
        check_alike((key, {"the atlas": recipe.atlas_key}) for key, recipe in in_space.items())


def _check_repair(loaded: Loaded) -> None:
    """Stop if series that an earlier release filled by splines would be mixed with ours, and say if any are used."""
    ours = {key: recipe for key, recipe in loaded.recipes.items() if recipe}
    old = [key for key, recipe in ours.items() if recipe.repair != REPAIR]
    if not old:
        return
    signals = loaded.signals
    affected = [key for key in old if signals[key].repaired.any()]
    if affected and len(old) < len(ours):
        raise DataError(
            f"{loaded.source.root}: the flagged volumes of {listing(affected, 5)} were filled by cubic splines in "
            "bids_dpn 0.1.0, which distorts them, and those of other runs were not. Restore those runs' images, so "
            "that they are extracted again, or leave them out with --participant-label."
        )
    log.warning(
        "%d series are from bids_dpn 0.1.0, which filled flagged volumes by cubic splines; %d of them have such "
        "volumes. They are used as they are, and will be extracted again if their images are restored.",
        len(old),
        len(affected),
    )


def _files_to_read(source: Source, people: Collection[str], extracted: Mapping[str, RunOutcome]) -> dict[str, Name]:
    names = {name.source: name for name in source.names if name.participant in people}
    if not source.jobs:
        return names
    runs = {key: extracted.get(key) for key in names}
    return {key: Name.of(run.path) for key, run in runs.items() if isinstance(run, Series) and run.path}


def load(
    source: Source,
    extracted: Mapping[str, RunOutcome],
    fallback_trs: Mapping[str, float | None],
    executor: Executor,
    *,
    anatomy: bool,
) -> Loaded:
    """Read the series of the people in `fallback_trs`, which has the repetition time to use where no file gives one.

    `extracted` has the outcomes of the source's jobs. A run that cannot be read fails alone.
    """
    names = _files_to_read(source, fallback_trs.keys(), extracted)
    tasks = [(name, source.root) for name in names.values()]
    outcomes = dict(extracted) | dict(zip(names, executor.map(_read, tasks, "Reading series"), strict=True))
    failures = [run for run in outcomes.values() if isinstance(run, Failed)]
    if not source.jobs and len(failures) == len(names) > 0:
        raise DataError(f"None of the {len(failures)} series can be read. {failures[0].message}")
    atlas, regions = _atlas(source, _signals(outcomes), anatomy=anatomy)
    positions_of = column_matcher(regions)
    for key, name in names.items():
        run = outcomes[key]
        if not isinstance(run, Series) or not run.signal:
            continue
        try:
            values = np.full((len(run.signal.values), len(regions)), np.nan, "f4")
            values[:, positions_of(run.signal.columns, name.path)] = run.signal.values
            run = replace(run, signal=replace(run.signal, values=values))
            if isinstance(by_its_job := extracted.get(key), Series):  # a job sees the image's sidecars too
                run = replace(run, measures=replace(run.measures, start_time=by_its_job.measures.start_time))
            outcomes[key] = _with_repetition_time(run, name, fallback_trs[name.participant])
        except DataError as error:
            outcomes[key] = Failed.of(error)
    if any(map(abide.published_repetition_time, names.values())):
        log.info("Repetition times that no option or column gives are those published for each ABIDE I site.")
    loaded = Loaded(source, outcomes, regions, atlas)
    _check_recipes(loaded)
    _check_repair(loaded)
    return loaded
