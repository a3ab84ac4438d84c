#!/usr/bin/env python3
"""Fail, signal and kill each step of each kind of write, and look at what is left.

test_writes.py GRAM
"""

import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

Done = subprocess.CompletedProcess[bytes]
GRAM = str(Path(sys.argv.pop(1)).resolve())
# LeakSanitizer cannot run under a tracer.
ENVIRONMENT = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
EXPORT = """f = function(matrix[double] X) return (matrix[double] Y) {{
  Y = X %*% matrix({0}, 2, {0})
}}
free = exportONNX("f", list(X=matrix(1, 2, 2)), "{1}")"""


def script(text: str) -> list[str]:
    return ["-s", text]


def importing(model: int) -> list[str]:
    return ["onnx", "import", f"../{model}.onnx", "-o", "."]


MATRIX = script('write(matrix(1, 2, 2), "x", format="csv")')
LIST = script('write(list(a=1), "x")')
# The old write, the new one, the data, and the file that goes with it.
WRITES: dict[str, Any] = {
    "matrix": (MATRIX, script('write(matrix(2, 3, 1), "x")'), "x", "x.mtd"),
    "same shape": (MATRIX, script('write(matrix(2, 2, 2), "x", format="csv")'), "x", "x.mtd"),
    "first": (script("x = 1"), MATRIX, "x", "x.mtd"),
    "list": (LIST, script('write(list(b=2, c=3), "x")'), "x", "x.mtd"),
    "matrix over list": (LIST, MATRIX, "x", "x.mtd"),
    "plot": (*(script(f'plot(seq(1, {n}), file="x.svg")') for n in (2, 3)), "x.svg", None),
    "export": (*(script(EXPORT.format(n, "x")) for n in (2, 3)), "x", None),
    "import": (importing(2), importing(3), "weights.safetensors", "model.dml"),
}


def contents(path: Path) -> Any:
    if path.is_dir():
        return {entry.name: contents(entry) for entry in path.iterdir()}
    return path.read_bytes()


def put(path: Path, wanted: Any) -> None:
    if isinstance(wanted, bytes):
        path.write_bytes(wanted)
        return
    path.mkdir()
    for name, inner in wanted.items():
        put(path / name, inner)


class Writes(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.root)
        self.folder = self.root / "work"
        self.folder.mkdir()
        for n in 2, 3:
            self.succeed(script(EXPORT.format(n, f"../{n}.onnx")))

    def run_gram(self, arguments: list[str], tracer: Sequence[str] = (), **options: Any) -> Done:
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.run(
            [*tracer, GRAM, *arguments], cwd=self.folder, env=ENVIRONMENT, timeout=60, **options
        )

    def succeed(self, arguments: list[str]) -> Any:
        done = self.run_gram(arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        return contents(self.folder)

    def restore(self, state: Any) -> None:
        shutil.rmtree(self.folder)
        put(self.folder, state)

    def outcomes(
        self, kind: str, calls: list[str], fault: str, *more: str
    ) -> Iterator[tuple[Done, Any, Any, Any]]:
        """Yields each run with the fault at the nth of one of the calls, and the three states."""
        self.restore({})
        old, new = (self.succeed(command) for command in WRITES[kind][:2])
        log = self.root / "log"
        count = 0
        for call in calls:
            for n in itertools.count(1):
                self.restore(old)
                tracer = ["strace", "-o", str(log), *more, "-e", f"inject={call}:{fault}:when={n}"]
                done = self.run_gram(WRITES[kind][1], tracer)
                if done.returncode == 0 and "(INJECTED)" not in log.read_text().replace(
                    "EINVAL (Invalid argument) (INJECTED)", ""
                ):
                    self.assertEqual(contents(self.folder), new)
                    break
                count += 1
                yield done, old, contents(self.folder), new
        self.assertGreater(count, 0, kind)

    def check_failures(self, kind: str, calls: list[str], *more: str) -> None:
        for done, old, left, new in self.outcomes(kind, calls, "error=ENOSPC", *more):
            self.assertEqual(left, new if done.returncode == 0 else old, kind)
            self.assertTrue(done.returncode == 0 or b"No space left" in done.stderr, done.stderr)

    def test_a_full_disk_changes_nothing(self) -> None:
        for kind in WRITES:
            self.check_failures(kind, ["write", "linkat", "rename", "renameat2"])

    def test_a_file_system_without_exchange_loses_nothing(self) -> None:
        for kind in "matrix", "matrix over list", "plot":
            self.check_failures(kind, ["link", "rename"], "-e", "inject=renameat2:error=EINVAL")

    def test_a_signal_leaves_the_old_or_the_new(self) -> None:
        for kind, name in zip(WRITES, itertools.cycle(["TERM", "INT"])):
            for _, old, left, new in self.outcomes(kind, ["linkat"], f"signal={name}"):
                self.assertIn({k: v for k, v in left.items() if k[0] != "."}, [old, new], kind)

    def test_a_kill_leaves_whole_data_and_no_wrong_companion(self) -> None:
        for kind, (_, write, data, companion) in WRITES.items():
            for _, old, left, new in self.outcomes(kind, ["rename", "renameat2"], "signal=KILL"):
                source = old if left.get(data) == old.get(data) else new
                self.assertEqual(left.get(data), source.get(data), kind)
                self.assertIn(left.get(companion), [source.get(companion), b""], kind)
                self.assertEqual(self.succeed(write)[data], new[data], kind)

    def test_a_limit_on_size_is_an_error(self) -> None:
        old = self.succeed(MATRIX)
        done = self.run_gram(
            script('write(seq(1, 9999), "x")'),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        )
        self.assertIn(b"cannot write x: File too large", done.stderr)
        self.assertEqual(contents(self.folder), old)

    def test_an_import_keeps_the_files_of_others(self) -> None:
        for name in "model.dml", "weights.safetensors":
            self.restore({name: b"mine"})
            self.assertIn(b"not from an earlier import", self.run_gram(importing(2)).stderr)
            self.assertEqual(contents(self.folder), {name: b"mine"})

    def test_output_that_goes_nowhere(self) -> None:
        for arguments in (
            ["--help"],
            script("print(1)"),
            script('write(seq(1, 3), "/dev/stdout")'),
            script("parfor (i in 1:999) { print(i) }"),
            script('parfor (i in 1:99) { write(seq(1, i), "/dev/stdout") }'),
        ):
            with Path("/dev/full").open("wb") as full:
                done = self.run_gram(arguments, stdout=full)
            self.assertEqual(done.returncode, 1, arguments)
            self.assertIn(b"No space left", done.stderr, arguments)
            reader, writer = os.pipe()
            os.close(reader)
            done = self.run_gram(arguments, stdout=writer)
            os.close(writer)
            self.assertEqual((done.returncode, done.stderr), (-signal.SIGPIPE, b""), arguments)


if __name__ == "__main__":
    if (
        not shutil.which("strace")
        or subprocess.run(["strace", "-o", os.devnull, "true"]).returncode
    ):
        print("strace is missing, or may not trace")
        sys.exit(77)
    unittest.main()
