"""The small picture that stands for a scene."""

import io
from pathlib import Path

from PIL import Image

from bids_dpn.io.files import reading

THUMBNAIL = 360  # pixels along the longer side


def thumbnail(image: Image.Image) -> bytes:
    """Return a small JPEG of a picture."""
    image = image.convert("RGB")
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    buffer = io.BytesIO()
    image.save(buffer, "jpeg", quality=75)
    return buffer.getvalue()


def read_thumbnail(path: Path) -> bytes:
    """Return that of a file."""
    with reading(path, "a picture", "Save it as JPEG or PNG."), Image.open(path) as image:
        return thumbnail(image)
