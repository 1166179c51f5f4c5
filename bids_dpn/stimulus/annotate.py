"""A film's scene table and keyframes, cached by the film's content and the models."""

import hashlib
import logging
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.execution.cache import code_key, is_intact, seal
from bids_dpn.io.files import digest, read_json, to_json, write_files
from bids_dpn.models.devices import torch_threads
from bids_dpn.stimulus import emotions, hub, video
from bids_dpn.stimulus.stills import thumbnail
from bids_dpn.types import Array

log = logging.getLogger(__name__)

TABLE = "scenes.json"

type ModelsOrScenes = tuple[Path, Path | None] | pd.DataFrame


def _frame_each_second(footage: video.Footage) -> tuple[list[bytes], Array]:
    """Return a frame from about every second of each scene, and the scene that each frame is from."""
    frames, scenes = [], []
    for scene, (start, stop) in enumerate(pairwise(footage.boundaries)):
        n_seconds = max(1, round(stop - start))
        for second in pairwise(np.linspace(start, stop, n_seconds + 1)):
            frames.append(footage.frames[footage.nearest(*second)])
            scenes.append(scene)
    return frames, np.array(scenes)


def _labelled(footage: video.Footage, embedder: Path, captioner: Path | None, device: str) -> pd.DataFrame:
    """Return the scenes, with a cluster and an emotion from a frame in each second, and a caption of the keyframe."""
    from bids_dpn.stimulus import models

    frames, scenes = _frame_each_second(footage)
    frame_embeddings, prompt_embeddings, scale = models.embed(embedder, frames, list(emotions.PROMPTS.values()), device)
    table = pd.DataFrame({"onset": footage.boundaries[:-1], "duration": np.diff(footage.boundaries)})
    table["cluster"] = emotions.clusters(frame_embeddings, scenes)
    table = table.join(emotions.emotions(frame_embeddings, prompt_embeddings, scale, scenes))
    captions = None
    if captioner:
        keyframes = [footage.frames[footage.nearest(start, stop)] for start, stop in pairwise(footage.boundaries)]
        captions = models.caption(captioner, keyframes, device)
    return table.assign(caption=captions, labels="model-labelled")


def _scenes(footage: video.Footage, models: ModelsOrScenes, device: str, threads: int) -> pd.DataFrame:
    if isinstance(models, pd.DataFrame):
        return models
    embedder, captioner = models
    with torch_threads(threads):
        return _labelled(footage, embedder, captioner, device)


def _cache_key(film: Path, models: ModelsOrScenes) -> str:
    with film.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    if isinstance(models, pd.DataFrame):
        return digest(content, models.to_csv(), code_key())
    identities = [hub.identity(folder) if folder else None for folder in models]
    return digest(content, identities, code_key())


def _keyframe_path(folder: Path, scene: int) -> Path:
    return folder / f"{scene + 1}.jpg"


def _store(folder: Path, table: pd.DataFrame, footage: video.Footage, *, frames: bool) -> None:
    """Write the table and, if wanted, the keyframes."""
    files: dict[Path, str | bytes] = {}
    if frames:
        for index, scene in enumerate(table.itertuples()):
            keyframe = footage.frames[footage.nearest(scene.onset, scene.onset + scene.duration)]
            files[_keyframe_path(folder, index)] = thumbnail(video.picture(keyframe))
    write_files(files | {folder / TABLE: to_json(table.astype(object).to_dict("list"))})
    seal(folder / TABLE)
    if files:
        seal(*files)


def annotate(
    film: Path, models: ModelsOrScenes, work: Path, device: str, threads: int, *, frames: bool
) -> tuple[pd.DataFrame, list[Path]]:
    """Return the table of scenes and, with `frames`, the file of each one's keyframe.

    `models` are the folders of an embedding model and of a caption model, or else a table of scenes to use as it is.
    """
    folder = work / "stimulus" / _cache_key(film, models)
    table = pd.DataFrame(read_json(folder / TABLE)) if is_intact(folder / TABLE) else None
    lacks_keyframes = frames and not is_intact(_keyframe_path(folder, 0))
    if table is None or lacks_keyframes:
        log.info("Finding the scenes of %s.", film.name)
        footage = video.decode(film)
        if table is None:
            table = _scenes(footage, models, device, threads)
        _store(folder, table, footage, frames=frames)
    if not frames:
        return table, []
    return table, [_keyframe_path(folder, scene) for scene in range(len(table))]
