"""What was on screen: the task's events, the film's scenes and its ratings, lined up with the scan."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from bids_dpn.analyses.facts import FilmFacts
from bids_dpn.analyses.result import Result
from bids_dpn.cohort.assembly import Sample
from bids_dpn.cohort.timing import overlapping
from bids_dpn.errors import DataError
from bids_dpn.evaluation.metrics import holm
from bids_dpn.execution.executor import Workspace
from bids_dpn.options import groups
from bids_dpn.stimulus import alignment
from bids_dpn.stimulus.emotions import PROMPTS
from bids_dpn.stimulus.inputs import FilmInputs

OUTLASTING_SHARE = 0.1
OUTLASTING_SECONDS = 10.0


def joined(values: pd.Series) -> str | None:
    """Return the distinct values as the text of one cell."""
    return "; ".join(values.dropna().astype(str).unique()) or None


@dataclass(frozen=True, kw_only=True)
class Screen(Result):
    """`stimuli` are the task's events, with their `run` label. `scenes` are the film's. Both are in scan time."""

    stimuli: pd.DataFrame
    scenes: pd.DataFrame = field(default_factory=pd.DataFrame)

    def during(self, stretches: pd.DataFrame) -> pd.DataFrame:
        """Say what each stretch of the scan (run, onset, duration) responds to: its stimulus, and any scenes."""
        columns = ["stimulus", "scenes", "emotions", "captions"] if len(self.scenes) else ["stimulus"]
        rows = []
        for stretch in stretches.itertuples():
            stimuli = self.stimuli[self.stimuli["run"] == stretch.run]
            row = [joined(overlapping(stimuli, stretch.onset, stretch.duration)["trial_type"])]
            if len(self.scenes):
                scenes = overlapping(self.scenes, stretch.onset, stretch.duration)
                row += [joined(scenes[name]) for name in ("scene", "emotion", "caption")]
            rows.append(row)
        return pd.DataFrame(rows, stretches.index, columns)


def _check_length(path: Path, seconds: float, onset: float, sample: Sample) -> None:
    scan = sample.used_runs["duration"].median()
    outlasts_the_scan = onset + seconds > scan * (1 + OUTLASTING_SHARE) + OUTLASTING_SECONDS
    ends_before_it = 0 < seconds <= -onset
    if outlasts_the_scan or ends_before_it:
        raise DataError(
            f"{path} lasts {seconds:.0f} s from {onset:g} s into a scan of {scan:.0f} s, so it is probably not "
            "what was shown. Check the file, that its times are in seconds, and --stimulus-onset; "
            "or cut it to the part that was shown."
        )


def _scenes(
    sample: Sample, inputs: FilmInputs, options: groups.Film, workspace: Workspace
) -> tuple[pd.DataFrame | None, Sequence[Path | bytes]]:
    """Return the scenes, from the user's table or from the models, and their keyframes."""
    source = inputs.models or inputs.scenes
    if not options.stimulus or source is None:
        return inputs.scenes, inputs.stills
    from bids_dpn.stimulus.annotate import annotate

    here = workspace.on_this_machine()
    threads, wanted = here.executor.workers, not options.skip_frames
    scenes, frames = annotate(options.stimulus, source, here.folder, here.device, threads, frames=wanted)
    end = (scenes["onset"] + scenes["duration"]).max()
    _check_length(options.stimulus, end, options.stimulus_onset, sample)  # a header need not give the length
    return scenes, frames


def describe_screen(sample: Sample, inputs: FilmInputs | None, options: groups.Film, workspace: Workspace) -> Screen:
    """Return the task's events and, given a film or its tables, the scenes and what each volume responds to."""
    films, onset = sample.cohort.films(), options.stimulus_onset
    tables = {"stimuli": sample.stimuli.replace({"run": {"": None}})} if len(sample.stimuli) else {}
    if not inputs or not films:
        return Screen(tables=tables, stimuli=sample.stimuli)
    for path, seconds in inputs.durations.items():
        _check_length(path, seconds, onset, sample)
    film_times = alignment.film_times(films[0].times, onset)
    by_volume = pd.DataFrame({"volume": films[0].volumes, "time": films[0].times, "film_time": film_times})
    scenes, frames = _scenes(sample, inputs, options, workspace)
    in_scan_time = pd.DataFrame()
    if scenes is not None:
        scenes = scenes.assign(scene=pd.array(range(1, len(scenes) + 1), "Int64"))[["scene", *scenes]]
        tables["annotation"] = scenes
        in_scan_time = scenes.assign(onset=scenes["onset"] + onset)
        by_volume = by_volume.join(alignment.scenes_at(scenes, film_times).drop(columns=["onset", "duration"]))
    if inputs.ratings is not None:
        by_volume = by_volume.join(alignment.ratings_at(inputs.ratings, film_times, sample.cohort.tr))
    return Screen(
        tables=tables | {"screen": by_volume},
        files={f"frames/scene-{number}.jpg": frame for number, frame in enumerate(frames, 1)},
        facts=(FilmFacts(emotion_prompts=len(PROMPTS)),),
        stimuli=sample.stimuli,
        scenes=in_scan_time,
    )


def associate_ratings(screen: Result, timeline: Result) -> Result:
    """Test the mean rating against each group's attention, and their difference; without attention, attribution."""
    by_volume, course = screen.tables.get("screen", pd.DataFrame()), timeline.tables.get("timecourse")
    if "rating" not in by_volume or course is None:
        return Result()
    rating = by_volume.set_index("volume")["rating"].reindex(course["volume"])
    kind = "attention" if "attention_positive" in course else "attribution"
    traces = course.filter(like=f"{kind}_").copy()
    traces[f"{kind}_difference"] = course[f"{kind}_positive"] - course[f"{kind}_negative"]
    rows = []
    for name, trace in traces.items():
        r, p = alignment.association(trace.to_numpy(), rating.to_numpy())
        rows.append({"trace": name, "n": rating.count(), "r": r, "p": p})
    table = pd.DataFrame(rows)
    return Result(tables={"association": table.assign(p_corrected=holm(table["p"]))})
