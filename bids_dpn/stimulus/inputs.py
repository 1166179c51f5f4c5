"""Opening a film and its tables, so that all that can go wrong with them does so before any training."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bids_dpn.errors import require_extra
from bids_dpn.options import groups
from bids_dpn.stimulus import hub
from bids_dpn.stimulus.stills import read_thumbnail
from bids_dpn.stimulus.tables import read_ratings, read_scenes, read_stills


@dataclass(frozen=True)
class FilmInputs:
    """The user's tables, the models' folders where they are needed, and how long each file says that the film is.

    `stills` are the pictures that the scene table names, if it does.
    """

    scenes: pd.DataFrame | None
    ratings: pd.DataFrame | None
    models: tuple[Path, Path | None] | None
    durations: dict[Path, float]
    stills: list[bytes]


def open_film(options: groups.Film, *, find_models: bool = True) -> FilmInputs:
    """Read the tables and the film's header. Unless a table gives the scenes, find the models that will label them."""
    scenes = ratings = models = None
    durations, stills = {}, []
    if options.annotation_file:
        scenes = read_scenes(options.annotation_file)
        durations[options.annotation_file] = (scenes["onset"] + scenes["duration"]).max()
        if not (options.stimulus or options.skip_frames):
            stills = [read_thumbnail(path) for path in read_stills(options.annotation_file)]
    if options.ratings_file:
        ratings = read_ratings(options.ratings_file)
        durations[options.ratings_file] = ratings.index.max()
    if options.stimulus:
        require_extra("--stimulus", "video", *hub.MODULES)
        from bids_dpn.stimulus.video import stated_duration

        durations[options.stimulus] = stated_duration(options.stimulus)
        if scenes is None and find_models:
            embedder = hub.locate(options.embedding_model)
            captioner = None if options.caption_model == "none" else hub.locate(options.caption_model)
            models = embedder, captioner
    return FilmInputs(scenes, ratings, models, durations, stills)
