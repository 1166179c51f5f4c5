"""Numbering citations, which are written [@key]."""

import re
import tomllib
from pathlib import Path

REFERENCES = tomllib.loads(Path(__file__).with_name("references.toml").read_text("utf-8"))
CITATION = re.compile(rf"\[@({'|'.join(REFERENCES)})\]")


def with_references(paragraphs: list[str]) -> str:
    """Join paragraphs, number their citations in order of appearance, and list the works after the text."""
    text = "\n\n".join(paragraphs)
    cited = dict.fromkeys(CITATION.findall(text))
    for number, key in enumerate(cited, 1):
        text = text.replace(f"[@{key}]", f"[{number}]")
        text += f"\n\n[{number}] {REFERENCES[key]}"
    return text + "\n"
