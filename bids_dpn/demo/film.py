"""The demo's film: a few drawn scenes, their table, and a still of each."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from PIL import Image, ImageDraw

from bids_dpn.io.files import to_tsv, write_files

WIDTH, HEIGHT, HORIZON = 320, 180, 130
SECONDS_A_FRAME = 2
DAY, GREY_SKY, DUSK, NIGHT = "#bfe3f7", "#aab4bd", "#f6c99b", "#27335c"
GRASS, WATER = "#7fbf6a", "#4d8fc4"


def _sun(draw: ImageDraw.ImageDraw, x: float) -> None:
    draw.circle((x, 50), 20, "#ffd23f")


def _boat(draw: ImageDraw.ImageDraw, x: float) -> None:
    draw.polygon([(x - 35, 125), (x + 35, 125), (x + 22, 143), (x - 22, 143)], "#8a5a36")
    draw.polygon([(x, 70), (x, 121), (x + 30, 121)], "white")


def _cloud(draw: ImageDraw.ImageDraw, x: float) -> None:
    for shift, radius in ((-24, 15), (0, 23), (25, 16)):
        draw.circle((x + shift, 70 - radius), radius, "#eef1f4")


def _dog(draw: ImageDraw.ImageDraw, x: float) -> None:
    fur = "#8a5a36"
    for hip, paw in ((-22, -34), (-14, -12), (14, 10), (22, 34)):
        draw.line([(x + hip, 120), (x + paw, 150)], fur, 6)
    draw.line([(x - 30, 112), (x - 48, 94)], fur, 5)
    draw.ellipse((x - 34, 102, x + 32, 132), fur)
    draw.circle((x + 36, 98), 14, fur)
    draw.ellipse((x + 40, 96, x + 62, 108), fur)
    draw.ellipse((x + 22, 88, x + 32, 112), "#4f3019")
    draw.circle((x + 41, 94), 2, "black")
    draw.circle((x + 61, 100), 3, "black")


def _ball(draw: ImageDraw.ImageDraw, x: float) -> None:
    draw.circle((x, 135), 14, "#d8402f")


def _moon(draw: ImageDraw.ImageDraw, x: float) -> None:
    draw.circle((x, 50), 18, "#f4f1d0")
    draw.circle((x + 9, 45), 16, NIGHT)


class Scene(NamedTuple):
    """`actor` crosses the picture from left to right."""

    caption: str
    sky: str
    ground: str
    actor: Callable[[ImageDraw.ImageDraw, float], None]


BEFORE = [
    Scene("The sun rises", DAY, GRASS, _sun),
    Scene("A boat sails by", DAY, WATER, _boat),
    Scene("A cloud drifts", GREY_SKY, GRASS, _cloud),
]
PLANTED = Scene("A dog runs past", DAY, GRASS, _dog)
AFTER = [
    Scene("A ball rolls", DAY, GRASS, _ball),
    Scene("The boat returns", DUSK, WATER, _boat),
    Scene("The moon comes out", NIGHT, "#2f4a38", _moon),
]


def _frame(scene: Scene, progress: float) -> Image.Image:
    image = Image.new("RGB", (WIDTH, HEIGHT), scene.sky)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, HORIZON, WIDTH, HEIGHT), scene.ground)
    scene.actor(draw, WIDTH * (0.15 + 0.7 * progress))
    return image


def _encoded(first: Image.Image, kind: str, **options: object) -> bytes:
    buffer = io.BytesIO()
    first.save(buffer, kind, **options)
    return buffer.getvalue()


def write_film(folder: Path, onset: float, duration: float) -> Path:
    """Write film.gif, in which the dog has this onset and duration, and return the path of its table of scenes."""
    scenes = [*BEFORE, PLANTED, *AFTER]
    durations = pd.Series([duration if scene is PLANTED else onset / len(BEFORE) for scene in scenes])
    files: dict[Path, str | bytes] = {}
    frames = []
    for number, (scene, seconds) in enumerate(zip(scenes, durations, strict=True), 1):
        count = round(seconds / SECONDS_A_FRAME)
        frames += [_frame(scene, index / count) for index in range(count)]
        files[folder / f"scene-{number}.png"] = _encoded(_frame(scene, 0.5), "png")
    table = pd.DataFrame({"onset": durations.cumsum() - durations, "duration": durations})
    table = table.assign(caption=[scene.caption for scene in scenes], frame=[path.name for path in files])
    film = _encoded(frames[0], "gif", save_all=True, append_images=frames[1:], duration=1000 * SECONDS_A_FRAME)
    write_files(files | {folder / "film.gif": film, folder / "scenes.tsv": to_tsv(table)})
    return folder / "scenes.tsv"
