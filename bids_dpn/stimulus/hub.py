"""Finding a model: in a folder, in the data folder, or on the Hugging Face hub."""

import logging
from pathlib import Path

from bids_dpn.errors import MissingInputError, require_extra
from bids_dpn.io.dataset import data_folder
from bids_dpn.io.files import digest, read_json

log = logging.getLogger(__name__)

MODULES = ("av", "scenedetect", "transformers")
CONFIGURATION_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
SUBFOLDERS = ["*/*"]  # they hold the same weights for other runtimes


def _download(name: str, cache: Path | None) -> Path:
    """Download a model's weights in one format: safetensors if it has them."""
    from huggingface_hub import snapshot_download

    log.info("Downloading %s.", name)
    for weights in ("*.safetensors", "pytorch_model*.bin"):
        wanted = [*CONFIGURATION_FILES, weights]
        folder = Path(snapshot_download(name, cache_dir=cache, allow_patterns=wanted, ignore_patterns=SUBFOLDERS))
        if any(folder.glob(weights)):
            break
    return folder


def _cached(name: str, cache: Path | None) -> Path | None:
    """Return a model's folder if all its weights are in the cache, which is Hugging Face's own if None."""
    from huggingface_hub import try_to_load_from_cache

    for weights in ("model.safetensors", "pytorch_model.bin"):
        whole = try_to_load_from_cache(name, weights, cache)
        if isinstance(whole, str):
            return Path(whole).parent
        index = try_to_load_from_cache(name, f"{weights}.index.json", cache)
        if isinstance(index, str):
            folder = Path(index).parent
            shards = set(read_json(Path(index))["weight_map"].values())
            return folder if all((folder / shard).exists() for shard in shards) else None
    return None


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
