#!/usr/bin/env python3
"""Run the manual's examples, and list those that cannot run.

    examples.py build            DML, transcripts, commands and quotations
    examples.py build python     with a Python that can import gram
    examples.py build c          with the compiler that CC names

A page's blocks run in order in a scratch folder that has `data`, `scripts` and a copy of
inputs/PAGE, whose prepare.dml runs first. The words after the opening fence say what happens:

    r, python, c   It runs, and must print the comment of each line that starts with print.
    console        Lines after `$` go to the shell, and those after `gram>` to the page's one REPL.
                   The other lines are the output, in which ... stands for anything.
    sh run         It runs.
    file=NAME      It is saved for a later block to use.
    from=PATH      It quotes that file of the repository; ... stands for anything.
    fragment       It is only counted, as is any other block.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from pages import PAGES, ROOT, Block, blocks_of

INPUTS = Path(__file__).resolve().parent / "inputs"
SHOWN = re.compile(r"^ *print.* (?:#|//) (.*)", re.MULTILINE)
PROMPT = re.compile(r"^(?:gram> |  \.\.\. )(.*\n)", re.MULTILINE)
COMMAND = re.compile(r"^\$ (.*\n)", re.MULTILINE)
ANSWER = re.compile(r"^debug> (.*\n)", re.MULTILINE)
BOUNDARY = "-- the end of a block --"


class MismatchError(Exception):
    pass


def compare(shown: str, actual: str) -> None:
    """Spacing does not count."""
    parts = (re.escape("".join(part.split())) for part in shown.split("..."))
    if not re.fullmatch(".*".join(parts), "".join(actual.split())):
        raise MismatchError(f"the page shows\n{shown}\ninstead of\n{actual[:3000]}")


def kind_of(block: Block) -> str | None:
    """Which run of this program checks the block; None if none does."""
    if "fragment" in block.marks:
        return None
    if block.marks.keys() & {"file", "from", "run"} or block.language in ("r", "console"):
        return "dml"
    return block.language if block.language in ("python", "c") else None


class Sandbox:
    """The scratch folder of one page."""

    def __init__(self, folder: Path, build: Path, page: Path) -> None:
        self.folder, self.build = folder, build
        for name in ("data", "scripts"):
            (folder / name).symlink_to(ROOT / name)
        if (INPUTS / page.stem).exists():
            shutil.copytree(INPUTS / page.stem, folder, dirs_exist_ok=True)
        if (folder / "prepare.dml").exists():
            self.shell("gram prepare.dml")
        self.answers = iter(self.converse(blocks_of(page)))

    def shell(self, command: str, typed: str = "", may_fail: bool = False) -> str:
        path = f"{self.build}{os.pathsep}{os.environ['PATH']}"
        result = subprocess.run(
            ["sh", "-ec", command],
            cwd=self.folder,
            env={**os.environ, "PATH": path, "GRAM_PATH": "", "COLUMNS": "80", "LINES": "20"},
            input=typed,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=300,
        )
        if result.returncode not in ((0, 1) if may_fail else (0,)) or "Sanitizer" in result.stdout:
            raise MismatchError(f"exit status {result.returncode}\n{result.stdout}")
        return result.stdout

    def converse(self, blocks: list[Block]) -> list[str]:
        """What the REPL answers to each block that has its prompt."""
        typed = "".join(
            "".join(PROMPT.findall(block.text)) + f'print("{BOUNDARY}")\n'
            for block in blocks
            if block.text.startswith("gram> ")
        )
        return self.shell("gram", typed, may_fail=True).split(BOUNDARY) if typed else []

    def run_program(self, block: Block) -> str:
        if block.language == "r":
            return self.shell(f"gram -s {shlex.quote(block.text)}")
        if block.language == "python":
            return self.shell(shlex.join([sys.executable, "-c", block.text]))
        flags = [f"-I{ROOT}/include", f"-L{self.build}", f"-Wl,-rpath,{self.build}", "-lgram"]
        self.shell(f"${{CC:-cc}} -Wall -Werror -x c - {shlex.join(flags)}", block.text)
        return self.shell("./a.out")

    def check(self, block: Block) -> None:
        if "from" in block.marks:
            compare(f"...{block.text}...", (ROOT / block.marks["from"]).read_text())
        elif "file" in block.marks:
            (self.folder / block.marks["file"]).write_text(block.text)
        elif "run" in block.marks:
            self.shell(block.text)
        elif block.text.startswith("gram> "):
            compare(PROMPT.sub("", block.text), next(self.answers, ""))
        elif block.language == "console":
            commands, typed = ("".join(kind.findall(block.text)) for kind in (COMMAND, ANSWER))
            shown = ANSWER.sub("", COMMAND.sub("", block.text))
            compare(shown, self.shell(commands, typed, may_fail="error: " in shown))
        else:
            lines = iter(self.run_program(block).splitlines())
            for shown in SHOWN.findall(block.text):
                if shown not in lines:  # which consumes them, so order counts
                    raise MismatchError(f"it does not print {shown}")


def check_page(build: Path, kind: str, page: Path) -> list[str]:
    """Gives the page's faults."""
    blocks = [block for block in blocks_of(page) if kind_of(block) == kind]
    faults: list[str] = []
    if not blocks:
        return faults
    with tempfile.TemporaryDirectory() as folder:
        sandbox = Sandbox(Path(folder), build, page)
        for block in blocks:
            try:
                sandbox.check(block)
            except MismatchError as error:
                faults.append(f"{block.place}: {error}")
    return faults


def report(kind: str, failures: int) -> None:
    blocks = [block for page in PAGES for block in blocks_of(page)]
    count = sum(kind_of(block) == kind for block in blocks)
    print(f"{count - failures} of {count} examples agree")
    unchecked = defaultdict(list)
    for block in blocks:
        if kind == "dml" and not kind_of(block):
            unchecked[block.language].append(block.place)
    for language, places in sorted(unchecked.items()):
        print(f"not run, {len(places)} {language}: {' '.join(places)}")


def main(build: str, kind: str = "dml") -> bool:
    with ThreadPoolExecutor(2) as pool:
        pages = pool.map(partial(check_page, Path(build).resolve(), kind), PAGES)
        faults = [fault for page in pages for fault in page]
    for fault in faults:
        print(fault, end="\n\n")
    report(kind, len(faults))
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
