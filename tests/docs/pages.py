"""The manual's pages, and the fenced blocks in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "data/README.md"])
FENCE = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.MULTILINE)


@dataclass
class Block:
    place: str
    language: str
    marks: dict[str, str]  # the words after the language, each WORD or WORD=VALUE
    text: str


def place_of(page: Path, text: str, offset: int) -> str:
    line = text.count("\n", 0, offset) + 1
    return f"{page.relative_to(ROOT)}:{line}"


def blocks_of(page: Path) -> list[Block]:
    text = page.read_text()
    blocks = []
    for fence in FENCE.finditer(text):
        language, *words = fence[1].split() or ["text"]
        marks = dict(word.partition("=")[::2] for word in words)
        blocks.append(Block(place_of(page, text, fence.start()), language, marks, fence[2]))
    return blocks
