#!/usr/bin/env python3
"""Runs libFuzzer targets on seeds made from the project's test files.

    fuzz.py BUILD/tests/fuzz/fuzz_targets [TARGET...] [--seconds N] [--keep FOLDER]

Without --seconds each target makes a short, repeatable round. An input that once made a target
fail belongs in findings/TARGET/, whose files every run starts with.
"""

import argparse
import os
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
TESTS = HERE.parent
SHORT_RUNS = 2000
LARGEST_INPUT = 8192

Seeds = Callable[[], Iterator[bytes]]


def contents(*patterns: str) -> Seeds:
    return lambda: (path.read_bytes() for pattern in patterns for path in files(pattern))


def files(pattern: str) -> list[Path]:
    return sorted(path for path in TESTS.rglob(pattern) if path.is_file())


def described(*patterns: str) -> Seeds:
    """Each file below a line that holds its .mtd, or is empty."""

    def seeds() -> Iterator[bytes]:
        for path in (path for pattern in patterns for path in files(pattern)):
            mtd = path.with_name(path.name + ".mtd")
            line = mtd.read_bytes().replace(b"\n", b" ") if mtd.exists() else b""
            yield line + b"\n" + path.read_bytes()

    return seeds


def quoted(pattern: bytes) -> Seeds:
    """The strings in the DML cases that match a pattern."""

    def seeds() -> Iterator[bytes]:
        for script in contents("*.dml")():
            for string in re.findall(rb'"((?:[^"\\]|\\.)*)"', script):
                if re.search(pattern, string):
                    yield string.replace(b'\\"', b'"')

    return seeds


def idx_files() -> Iterator[bytes]:
    for code, width in ((0x08, 1), (0x09, 1), (0x0B, 2), (0x0C, 4), (0x0D, 4), (0x0E, 8)):
        yield b"\n" + struct.pack(">HBB3I", 0, code, 3, 2, 1, 3) + bytes(range(6 * width))


TARGETS: dict[str, Seeds] = {
    "compiler": contents("*.dml"),
    "csv": described("*.csv", "*.tsv", "*.csv.gz"),
    "text": described("*.text", "*.ijv", "data/*.txt"),
    "mm": described("*.mtx", "*.mm"),
    "libsvm": described("*.svm", "*.libsvm"),
    "binary": described("*.bin", "*.binary", "*.deflated", "0-m-*"),
    "idx": idx_files,
    "npy": described("*.npy"),
    "safetensors": described("*.safetensors"),
    "mtd": contents("*.mtd"),
    "spec": quoted(rb"^\s*\{"),
    "lambda": quoted(rb"->|UtilFunctions"),
    "onnx": contents("*.onnx"),  # those of onnx/models, as protobuf
}


def fuzz(program: Path, target: str, seconds: int | None, folder: Path) -> bool:
    seeds, corpus = folder / "seeds", folder / "corpus"
    for made in (seeds, corpus):
        made.mkdir(parents=True, exist_ok=True)
    inputs = [*TARGETS[target](), *contents(f"findings/{target}/*")()]
    assert inputs, f"no seeds for {target}"
    for number, seed in enumerate(inputs):
        (seeds / str(number)).write_bytes(seed)
    length = [f"-max_total_time={seconds}"] if seconds else [f"-runs={SHORT_RUNS}", "-seed=1"]
    library = {"GRAM_PATH": str(TESTS.parent / "stdlib")} if target == "onnx" else {}
    run = subprocess.run(
        [program, *length, f"-max_len={LARGEST_INPUT}", "-timeout=60", corpus, seeds],
        cwd=folder,
        env=os.environ | {"GRAM_FUZZ_TARGET": target} | library,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    lines = run.stdout.decode(errors="replace").splitlines()
    print(f"{target}:", "\n".join(lines[-80:] if run.returncode else lines[-1:]), flush=True)
    return run.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("program", type=Path)
    parser.add_argument("targets", nargs="*", default=list(TARGETS))
    parser.add_argument("--seconds", type=int, help="for each target")
    parser.add_argument("--keep", type=Path, help="where corpora and failing inputs stay")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = (arguments.keep or Path(scratch)).resolve()
        results = [
            fuzz(arguments.program.resolve(), target, arguments.seconds, root / target)
            for target in arguments.targets
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
