#!/usr/bin/env python3
"""Check that the manual's links, and the paths and make targets that it names, lead somewhere."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pages import FENCE, PAGES, ROOT, place_of

LINK = re.compile(r"\]\((?!https?:)([^()#\s]*)(?:#([^()\s]*))?\)")
FOLDERS = "bench|docs|editors|importer|interp|lang|lib|packaging|python|scripts|stdlib|tests|tools"
# Words in capitals are placeholders, so a path that holds one is checked up to it.
PATH = re.compile(rf"(?<![\w/.-])(?:{FOLDERS})/(?:[a-z][\w.-]*\w/?)*")
TARGET = re.compile(r"(?:^|`)make ([a-z-]+)(?=[` \n])", re.MULTILINE)
INSTALLED = ("lib/cmake/", "lib/gram/", "lib/libgram.so", "lib/pkgconfig/")


@cache
def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def dead_ends(page: Path, text: str) -> Iterator[re.Match[str]]:
    for link in LINK.finditer(text):
        target = page.parent / link[1] if link[1] else page
        if not target.exists() or (link[2] and link[2] not in anchors_of(target)):
            yield link
    for path in PATH.finditer(text):
        if not (ROOT / path[0]).exists() and not path[0].startswith(INSTALLED):
            yield path
    makefile = (ROOT / "Makefile").read_text()
    yield from (name for name in TARGET.finditer(text) if f"\n{name[1]}:" not in makefile)


def faults() -> Iterator[str]:
    readme = (ROOT / "README.md").read_text()
    for page in PAGES:
        text = page.read_text()
        for match in dead_ends(page, text):
            yield f"{place_of(page, text, match.start())}: {match[0]} leads nowhere"
        if page.name != "README.md" and f"]({page.relative_to(ROOT)})" not in readme:
            yield f"README.md does not list {page.name}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
