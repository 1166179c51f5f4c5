"""Finding a model: in a folder, in the data folder, or on the Hugging Face hub."""

import logging
from functools import partial
from pathlib import Path

from bids_dpn.errors import MissingInputError, require_extra
from bids_dpn.io.dataset import data_folder
from bids_dpn.io.files import digest, read_json

log = logging.getLogger(__name__)

MODULES = ("av", "scenedetect", "transformers")
CONFIGURATION_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
SUBFOLDERS = ["*/*"]  # they hold the same weights for other runtimes


def _snapshot(name: str, cache: Path | None, *, download: bool) -> Path:
    """Return the folder of a model's weights in one format: safetensors if it has them."""
    from huggingface_hub import snapshot_download

    files_of = partial(snapshot_download, cache_dir=cache, ignore_patterns=SUBFOLDERS, local_files_only=not download)
    for weights in ("*.safetensors", "pytorch_model*.bin"):
        folder = Path(files_of(name, allow_patterns=[*CONFIGURATION_FILES, weights]))
        if any(folder.glob(weights)):
            break
    return folder


def _download(name: str, cache: Path | None) -> Path:
    log.info("Downloading %s.", name)
    return _snapshot(name, cache, download=True)


def _has_weights(folder: Path) -> bool:
    for weights in ("model.safetensors", "pytorch_model.bin"):
        if (folder / weights).exists():
            return True
        if (index := folder / f"{weights}.index.json").exists():
            return all((folder / shard).exists() for shard in read_json(index)["weight_map"].values())
    return False


def _cached(name: str, cache: Path | None) -> Path | None:
    """Return a model's folder if all of it is in the cache, which is Hugging Face's own if None.

    The hub's client knows what its own interrupted download lacks. It does not if another program cached some files.
    """
    try:
        folder = _snapshot(name, cache, download=False)
    except FileNotFoundError:
        return None
    has_processor = any(folder.glob("*processor_config.json")) and any(folder.glob("tokenizer_config.json"))
    return folder if has_processor and _has_weights(folder) else None


def locate(name: str, *, into_data_folder: bool = False) -> Path:
    """Return a model's folder, downloading it only if it is nowhere on this machine."""
    if Path(name).is_dir():
        return Path(name)
    our_cache = data_folder() / "models"
    try:
        if into_data_folder:
            return _download(name, our_cache)
        return _cached(name, our_cache) or _cached(name, None) or _download(name, None)
    except Exception as error:
        raise MissingInputError(
            f"The model {name} is no folder, and could not be downloaded ({type(error).__name__}). Check its name. "
            "For an offline machine, run bids_dpn_fetch --film-models elsewhere and set BIDS_DPN_DATA to a copy of "
            "its folder."
        ) from None


def identity(folder: Path) -> str:
    """Identify a model cheaply, by its files' names, sizes and times."""
    files = [path for path in sorted(folder.iterdir()) if path.is_file()]
    return digest([(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files])


def fetch_models(*names: str) -> None:
    """Put models in the data folder."""
    require_extra("--film-models", "video", *MODULES)
    for name in names:
        if name != "none":
            locate(name, into_data_folder=True)
