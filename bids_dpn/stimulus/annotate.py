"""A film's scene table and keyframes, kept by the film's content and the models."""

import hashlib
import io
import logging
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from bids_dpn.execution.cache import code_key
from bids_dpn.io.files import digest, read_json, to_json, write_files
from bids_dpn.models.devices import torch_threads
from bids_dpn.stimulus import emotions, hub, video

log = logging.getLogger(__name__)

THUMBNAIL = 360  # pixels


def _labelled(footage: video.Footage, embedder: Path, captioner: Path | None, device: str) -> pd.DataFrame:
    """Label each scene from its keyframe and from a frame in each second."""
    from bids_dpn.stimulus import models

    keys = [footage.nearest(*scene) for scene in pairwise(footage.boundaries)]
    spans = (np.linspace(start, stop, max(1, round(stop - start)) + 1) for start, stop in pairwise(footage.boundaries))
    scenes, chosen = np.array(
        [(scene, footage.nearest(*second)) for scene, span in enumerate(spans) for second in pairwise(span)]
    ).T
    frames, prompts, scale = models.embed(
        embedder, [footage.frames[i] for i in chosen], list(emotions.PROMPTS.values()), device
    )
    table = pd.DataFrame(
        {
            "onset": footage.boundaries[:-1],
            "duration": np.diff(footage.boundaries),
            "cluster": emotions.clusters(frames, scenes),
        }
    )
    return table.join(emotions.emotions(frames, prompts, scale, scenes)).assign(
        caption=models.caption(captioner, [footage.frames[i] for i in keys], device) if captioner else None,
        labels="model-labelled",
    )


def _thumbnail(frame: bytes) -> bytes:
    image = video.picture(frame)
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    image.save(buffer := io.BytesIO(), "jpeg", quality=75)
    return buffer.getvalue()


def annotate(
    film: Path, models: tuple[Path, Path | None] | pd.DataFrame, work: Path, device: str, threads: int, *, frames: bool
) -> tuple[pd.DataFrame, list[Path]]:
    """Return the scenes, by an embedding and a caption model or as given, and their keyframes if wanted."""
    with film.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    settings = (
        models.to_csv() if isinstance(models, pd.DataFrame) else [folder and hub.identity(folder) for folder in models]
    )
    kept = work / "stimulus" / digest(content, settings, code_key()) / "scenes.json"
    table = pd.DataFrame(read_json(kept)) if kept.exists() else None
    if table is None or (frames and not kept.with_name("1.jpg").exists()):
        log.info("Finding the scenes of %s.", film.name)
        footage = video.decode(film)
        if table is None:
            with torch_threads(threads):
                table = models if isinstance(models, pd.DataFrame) else _labelled(footage, models[0], models[1], device)
        keys = [footage.nearest(scene.onset, scene.onset + scene.duration) for scene in table.itertuples()] * frames
        pictures = {
            kept.with_name(f"{number}.jpg"): _thumbnail(footage.frames[key]) for number, key in enumerate(keys, 1)
        }
        write_files(dict(reversed(pictures.items())) | {kept: to_json(table.astype(object).to_dict("list"))})
    return table, [kept.with_name(f"{number + 1}.jpg") for number in range(len(table) * frames)]
