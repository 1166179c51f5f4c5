"""Decoding a film once into its cuts and a few frames a second. Times are the frames' own stamps."""

import io
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image
from scenedetect import AdaptiveDetector, FrameTimecode

from bids_dpn.errors import DataError
from bids_dpn.io.files import reading

WIDTH = 512  # pixels of a kept frame
DETECTION_WIDTH = 192
SHORTEST_SCENE = 5  # frames
KEPT_EVERY = 0.25  # seconds: how near a keyframe is to its scene's midpoint
SHORT_BY = 2.0  # seconds by which a film may end before its header says
DEFAULT_RATE = 25.0  # frames a second, where the film states none


@dataclass(frozen=True)
class Footage:
    """Scene boundaries from 0 to the end, and JPEG frames at `times`, all in seconds."""

    boundaries: list[float]
    times: list[float]
    frames: list[bytes]

    def nearest(self, start: float, stop: float) -> int:
        """Return the position of the frame from `start` to `stop` that is nearest their midpoint.

        A stretch that holds no frame gets the next one, or else the film's last.
        """
        first = min(bisect_left(self.times, start - 1e-6), len(self.times) - 1)
        end = max(bisect_left(self.times, stop - 1e-6), first + 1)
        distances = np.abs(np.array(self.times[first:end]) - (start + stop) / 2)
        return first + int(distances.argmin())


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """Yield a film's container and video stream. It may open no other file, so a playlist cannot reach the network."""
    with (
        reading(path, "a film", "Check that it plays, or convert it to MP4."),
        path.open("rb") as file,
        av.open(file, options={"protocol_whitelist": "none"}) as container,
    ):
        if not container.streams.video:
            raise DataError(f"{path} has no video. Give --stimulus the film itself.")
        stream = container.streams.video[0]
        stream.codec_context.thread_type = "AUTO"
        yield container, stream


def stated_duration(path: Path) -> float:
    """Return the length in seconds that the film's header gives, or 0."""
    with _opened(path) as (container, stream):
        if stream.duration:
            return float(stream.duration * stream.time_base)
        return float((container.duration or 0) / av.time_base)


def _jpeg(frame: Any, aspect: float) -> bytes:
    image = frame.to_image(width=WIDTH, height=round(WIDTH / aspect), interpolation="AREA")
    buffer = io.BytesIO()
    image.rotate(frame.rotation, expand=True).save(buffer, "jpeg", quality=88)
    return buffer.getvalue()


def decode(path: Path) -> Footage:
    """Find the cuts with PySceneDetect, and keep a few frames a second."""
    detector = AdaptiveDetector(min_scene_len=SHORTEST_SCENE)
    stamps: list[float] = []  # of every frame
    kept: list[int] = []  # the numbers of the frames that are kept
    cuts: list[int] = []
    frames = []
    with _opened(path) as (container, stream):
        period = 1 / float(stream.guessed_rate or DEFAULT_RATE)
        stated = float(stream.duration * stream.time_base) if stream.duration else 0.0
        aspect = stream.codec_context.width * float(stream.sample_aspect_ratio or 1) / stream.codec_context.height
        for number, frame in enumerate(container.decode(stream)):
            stamps.append(number * period if frame.time is None else frame.time)
            frame_duration = float(frame.duration * frame.time_base) if frame.duration else period
            small = frame.to_ndarray(width=DETECTION_WIDTH, height=round(DETECTION_WIDTH / aspect), format="bgr24")
            # Only the cuts' frame numbers are used, so any rate will do.
            cuts += [cut.frame_num for cut in detector.process_frame(FrameTimecode(number, DEFAULT_RATE), small)]
            # Every scene has at least SHORTEST_SCENE frames, so one of them is kept.
            if not kept or stamps[number] - stamps[kept[-1]] >= KEPT_EVERY or number - kept[-1] >= SHORTEST_SCENE:
                kept.append(number)
                frames.append(_jpeg(frame, aspect))

    times = [stamp - stamps[0] for stamp in stamps]
    if len(times) < 2 or times[-1] + frame_duration < stated - SHORT_BY:
        raise DataError(f"{path} ends after {len(times)} frames, so it is cut short or is no film. Copy it again.")
    boundaries = [0.0, *(times[cut] for cut in cuts), times[-1] + frame_duration]
    return Footage(boundaries, [times[number] for number in kept], frames)


def picture(frame: bytes) -> Image.Image:
    """Open a kept frame."""
    return Image.open(io.BytesIO(frame)).convert("RGB")
