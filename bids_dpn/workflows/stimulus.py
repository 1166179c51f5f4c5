"""The steps that say what was on screen. All that can go wrong with the film does so before any training."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.cohort.timing import overlapping
from bids_dpn.errors import DataError, UsageError, listing, require_extra
from bids_dpn.evaluation.metrics import holm
from bids_dpn.execution.executor import Executor
from bids_dpn.models.devices import resolve_device
from bids_dpn.options.config import Config
from bids_dpn.stimulus import alignment, hub
from bids_dpn.stimulus.tables import read_ratings, read_scenes
from bids_dpn.workflows.explanation import why_unlocked
from bids_dpn.workflows.sources import Source
from bids_dpn.workflows.study import Study

OUTLASTING_SHARE, OUTLASTING_SECONDS = 0.1, 10.0


@dataclass(frozen=True)
class Inputs:
    """The user's tables, the models' folders where they are needed, and how long each file says that the film is."""

    scenes: pd.DataFrame | None
    ratings: pd.DataFrame | None
    models: tuple[Path, Path | None] | None
    durations: dict[Path, float]


def _check_one_film(config: Config, sources: list[Source], roots: tuple[Path, ...]) -> None:
    if len(sources) > 1:
        raise UsageError("A film, its annotation and its ratings belong to one task. Choose it with --task-id.")
    if reason := why_unlocked(config, sources[0].names, roots):
        raise UsageError(f"A film needs time-locked runs, but {reason}. Check --task-id, or give --time-locked yes.")
    if len(labels := sorted({str(name["run"]) or "none" for name in sources[0].names})) > 1:
        raise UsageError(
            f"The task has the runs {listing(labels)}, which may show different films. "
            "Choose this film's with --run-id."
        )


def open_film(config: Config, sources: list[Source], roots: tuple[Path, ...]) -> Inputs | None:
    """Read the tables and the film's header, and find the models."""
    if not (config.stimulus or config.annotation_file or config.ratings_file):
        return None
    _check_one_film(config, sources, roots)
    scenes = ratings = models = None
    durations = {}
    if config.annotation_file:
        scenes = read_scenes(config.annotation_file)
        durations[config.annotation_file] = (scenes["onset"] + scenes["duration"]).max()
    if config.ratings_file:
        ratings = read_ratings(config.ratings_file)
        durations[config.ratings_file] = ratings.index.max()
    if config.stimulus:
        require_extra("--stimulus", "video", *hub.MODULES)
        from bids_dpn.stimulus.video import stated_duration

        durations[config.stimulus] = stated_duration(config.stimulus)
        if scenes is None and not config.dry_run:
            models = (
                hub.locate(config.embedding_model),
                None if config.caption_model == "none" else hub.locate(config.caption_model),
            )
    return Inputs(scenes, ratings, models, durations)


def _check_lengths(study: Study, durations: dict[Path, float]) -> None:
    scan, onset = study.sample.used_runs["duration"].median(), study.config.stimulus_onset
    for path, seconds in durations.items():
        if onset + seconds > scan * (1 + OUTLASTING_SHARE) + OUTLASTING_SECONDS or 0 < seconds <= -onset:
            raise DataError(
                f"{path} lasts {seconds:.0f} s from {onset:g} s into a scan of {scan:.0f} s, so it is probably not "
                "what was shown. Check the file, that its times are in seconds, and --stimulus-onset; "
                "or cut it to the part that was shown."
            )


def _scenes(study: Study, inputs: Inputs) -> pd.DataFrame | None:
    """Return the scenes, and put their keyframes with the results."""
    config, given = study.config, inputs.models or inputs.scenes
    if not config.stimulus or given is None:
        return inputs.scenes
    from bids_dpn.stimulus.annotate import annotate

    device = "cpu" if config.cluster else resolve_device(config.device)
    threads = Executor(None if config.cluster else config.nprocs).workers
    scenes, frames = annotate(config.stimulus, given, study.engine.work, device, threads, frames=not config.skip_frames)
    _check_lengths(
        study, {config.stimulus: (scenes["onset"] + scenes["duration"]).max()}
    )  # a header need not give the length
    for number, frame in enumerate(frames, 1):
        study.results.adopt(frame, f"frames/scene-{number}.jpg")
    return scenes


def describe_film(study: Study, inputs: Inputs) -> None:
    """Write the scene table, and what was on screen for each volume."""
    _check_lengths(study, inputs.durations)
    cohort = study.sample.cohort
    times = study.start + np.arange(int(np.median(cohort.lengths))) * cohort.tr
    seen = alignment.film_times(times, study.config.stimulus_onset)
    table = pd.DataFrame({"volume": np.round(times / cohort.tr).astype(int), "time": times, "film_time": seen})
    if (scenes := _scenes(study, inputs)) is not None:
        scenes = scenes.assign(scene=pd.array(range(1, len(scenes) + 1), "Int64"))[["scene", *scenes]]
        study.results.write("annotation", scenes)
        table = table.join(alignment.scenes_at(scenes, seen).drop(columns=["onset", "duration"]))
    if inputs.ratings is not None:
        table = table.join(alignment.ratings_at(inputs.ratings, seen, cohort.tr))
    study.results.write("screen", table)


def relate_to_film(study: Study) -> None:
    """Say what was on screen in each event, and test the ratings against the time course."""
    scenes, events, screen, course = map(study.results.read, ("annotation", "events", "screen", "timecourse"))
    if len(scenes) and len(events.columns):
        shown = scenes.assign(onset=scenes["onset"] + study.config.stimulus_onset)
        during = [overlapping(shown, event.onset, event.duration) for event in events.itertuples()]
        named = {
            f"{name}s": ["; ".join(rows[name].dropna().astype(str).unique()) or None for rows in during]
            for name in ("scene", "emotion", "caption")
        }
        study.results.write("events", events.assign(**named))
    if "rating" in screen and len(course):
        name, rating = (
            "attention" if "attention_positive" in course else "attribution",
            screen.set_index("volume")["rating"].reindex(course["volume"]),
        )
        traces = course.assign(
            **{f"{name}_difference": course[f"{name}_positive"] - course[f"{name}_negative"]}
        ).filter(like=f"{name}_")
        rows = [
            (trace, rating.count(), *alignment.association(values.to_numpy(), rating.to_numpy()))
            for trace, values in traces.items()
        ]
        table = pd.DataFrame(rows, columns=["trace", "n", "r", "p"])
        study.results.write("association", table.assign(p_corrected=holm(table["p"])))
