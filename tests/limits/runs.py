"""Runs the program that GRAM names, under caps on its processor time, addresses and stack."""
# mypy: allow-untyped-defs, allow-untyped-calls

import os
import resource
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

MEGABYTE = 1 << 20
# A sanitizer is slow, reserves terabytes of addresses, and holds on to freed memory.
IS_SANITIZED = os.environ.get("GRAM_SANITIZE") == "ON"


@dataclass
class Outcome:
    status: int
    output: str
    errors: str
    peak_bytes: int


class GramTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_gram(self, script, *options, seconds=1, addresses=None, stack=8 * MEGABYTE):
        def cap():
            resource.setrlimit(resource.RLIMIT_CPU, (seconds * (20 if IS_SANITIZED else 1),) * 2)
            resource.setrlimit(resource.RLIMIT_STACK, (stack, stack))
            if addresses:
                resource.setrlimit(resource.RLIMIT_AS, (addresses, addresses))

        paths = [self.folder / name for name in ("script.dml", "output", "errors")]
        paths[0].write_text(script)
        command = [os.environ["GRAM"], "--device", "cpu", "--threads", "2", *options]
        command += [] if "-i" in options else ["script.dml"]
        with paths[0].open() as text, paths[1].open("w") as output, paths[2].open("w") as errors:
            process = subprocess.Popen(
                command, stdin=text, stdout=output, stderr=errors, cwd=self.folder, preexec_fn=cap
            )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        printed, complaints = (path.read_text(errors="replace") for path in paths[1:])
        return Outcome(process.returncode, printed, complaints, usage.ru_maxrss * 1024)

    def assert_prints(self, expected, script, *options, **caps):
        outcome = self.run_gram(script, *options, **caps)
        self.assertEqual((outcome.status, outcome.errors), (0, ""))
        self.assertEqual(outcome.output.splitlines()[-1], expected)

    def assert_refuses(self, pattern, script, *options, **caps):
        outcome = self.run_gram(script, *options, **caps)
        self.assertEqual(outcome.status, 1, outcome.errors)
        self.assertRegex(outcome.errors, pattern)
        self.assertNotIn("Sanitizer", outcome.errors)
        return outcome
