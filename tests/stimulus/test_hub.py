import json

import pytest

from bids_dpn.errors import MissingInputError
from bids_dpn.stimulus import hub
from tests.helpers import write

pytest.importorskip("huggingface_hub", "2.4", reason="the video extra is not installed")

NAME, COMMIT = "someone/model", "a" * 40
SHARDS = ["model-1.safetensors", "model-2.safetensors"]
PROCESSOR = ["config.json", "preprocessor_config.json", "tokenizer_config.json", "spiece.model"]
SHARDED = [*PROCESSOR, "model.safetensors.index.json", *SHARDS]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Return a function that puts some of a model's files in the data folder. Downloads fail."""

    def offline(*_):
        raise ConnectionError

    def fill(files, listed=()):
        model = tmp_path / "models/models--someone--model"
        write(model / "refs/main", COMMIT)
        for name in files:
            write(model / "snapshots" / COMMIT / name, json.dumps({"weight_map": dict(enumerate(SHARDS))}))
        if listed:
            listing = {name: {"size": 1, "blob_id": COMMIT} for name in listed}
            write(model / f"trees/{COMMIT}.json", json.dumps({"format_version": 1, "files": listing}))
        return model / "snapshots" / COMMIT

    monkeypatch.setenv("BIDS_DPN_DATA", str(tmp_path))
    monkeypatch.setattr(hub, "_download", offline)
    return fill


@pytest.mark.parametrize("is_listed", [True, False])
@pytest.mark.parametrize("files", [SHARDED, [*PROCESSOR, "model.safetensors"], [*PROCESSOR, "pytorch_model.bin"]])
def test_a_whole_model_needs_no_network(cache, files, is_listed):
    folder = cache(files, listed=[*files, "README.md", "onnx/config.json"] if is_listed else ())
    assert hub.locate(NAME) == folder


@pytest.mark.parametrize("lacking", SHARDED)
def test_an_interrupted_download_is_taken_up_again(cache, lacking):
    cache(set(SHARDED) - {lacking}, listed=SHARDED)
    with pytest.raises(MissingInputError, match="ConnectionError"):
        hub.locate(NAME)


@pytest.mark.parametrize("lacking", ["preprocessor_config.json", "tokenizer_config.json", SHARDS[1]])
def test_what_another_program_cached_in_part_is_completed(cache, lacking):
    cache(set(SHARDED) - {lacking})
    with pytest.raises(MissingInputError, match="ConnectionError"):
        hub.locate(NAME)
