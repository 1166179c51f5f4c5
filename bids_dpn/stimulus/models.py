"""Embedding and captioning frames with transformers, in batches."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.nn import functional

from bids_dpn.errors import DataError
from bids_dpn.execution.progress import progress
from bids_dpn.stimulus.video import picture
from bids_dpn.types import Array

BATCH = 8
REQUEST = "Describe this image in one short sentence."
MOST_TOKENS = 40
PREAMBLE = re.compile(r"^In this (image|picture),? ((we|I) can see|there (is|are)) ")


@contextmanager
def _loaded(folder: Path, auto_class: Any, flag: str, device: str) -> Iterator[tuple[Any, Any]]:
    """Yield a model and its processor. Half precision is used where the hardware has instructions for it."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if device == "cpu":
        has_bfloat16 = torch.cpu._is_avx512_bf16_supported()
    else:
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    dtype = torch.bfloat16 if has_bfloat16 else torch.float32
    try:
        model = auto_class.from_pretrained(folder, dtype=dtype).to(device).eval()
        with torch.inference_mode():
            yield model, transformers.AutoProcessor.from_pretrained(folder)
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise DataError(f"{folder} cannot be used as {flag} ({cause}). Choose a model of that kind.") from None


def _batches(frames: Sequence[bytes], title: str) -> Iterator[list[Any]]:
    """Yield the frames as lists of images, under a progress bar."""
    with progress(title, [1.0] * len(frames)) as report:
        for start in range(0, len(frames), BATCH):
            yield [picture(frame) for frame in frames[start : start + BATCH]]
            report(min(start + BATCH, len(frames)))


def _unit_rows(embeddings: torch.Tensor) -> Array:
    return functional.normalize(embeddings.float()).cpu().numpy()


def embed(folder: Path, frames: Sequence[bytes], prompts: list[str], device: str) -> tuple[Array, Array, float]:
    """Return unit embeddings of the frames and of the prompts, and the scale that the model puts on their cosines."""
    with _loaded(folder, transformers.AutoModel, "--embedding-model", device) as (model, processor):
        length = model.config.text_config.max_position_embeddings  # SigLIP was trained on padded text only
        inputs = processor(text=prompts, padding="max_length", max_length=length, return_tensors="pt").to(device)
        prompt_embeddings = model.get_text_features(**inputs).pooler_output
        frame_embeddings = []
        for batch in _batches(frames, "Embedding frames"):
            inputs = processor(images=batch, return_tensors="pt").to(device, model.dtype)
            frame_embeddings.append(model.get_image_features(**inputs).pooler_output)
        scale = float(model.logit_scale.float().exp())
        return _unit_rows(torch.cat(frame_embeddings)), _unit_rows(prompt_embeddings), scale


def _request(processor: Any, batch: list[Any]) -> Any:
    """Ask a chat model for a caption. A plain captioner, such as BLIP-2, needs only a lead-in."""
    if not getattr(processor, "chat_template", None):
        return processor(images=batch, text=["a photo of"] * len(batch), return_tensors="pt")
    if hasattr(processor.image_processor, "do_image_splitting"):  # one tile is enough, and 17 are as many times slower
        processor.image_processor.do_image_splitting = False
        processor.image_processor.do_resize = False
    message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": REQUEST}]}
    text = processor.apply_chat_template([message], add_generation_prompt=True)
    return processor(images=[[image] for image in batch], text=[text] * len(batch), return_tensors="pt")


def _answers(tokens: torch.Tensor, request: torch.Tensor) -> torch.Tensor:
    """Return the generated tokens, (frames, tokens), without the request, which some models repeat first."""
    length = request.shape[1]
    if torch.equal(tokens[:, :length], request):
        return tokens[:, length:]
    return tokens


def _first_sentence(text: str) -> str:
    """Return the first sentence, capitalised, and without a preamble such as "In this image we can see"."""
    text = " ".join(text.split())
    sentence = re.split(r"(?<=[.!?]) ", text)[0]
    sentence = PREAMBLE.sub("", sentence)
    return sentence[:1].upper() + sentence[1:]


def caption(folder: Path, frames: Sequence[bytes], device: str) -> list[str]:
    """Return a sentence for each frame."""
    captions = []
    with _loaded(folder, transformers.AutoModelForImageTextToText, "--caption-model", device) as (model, processor):
        for batch in _batches(frames, "Captioning scenes"):
            inputs = _request(processor, batch).to(device, model.dtype)
            tokens = model.generate(**inputs, max_new_tokens=MOST_TOKENS, do_sample=False)
            captions += processor.batch_decode(_answers(tokens, inputs["input_ids"]), skip_special_tokens=True)
    return [_first_sentence(text) for text in captions]
