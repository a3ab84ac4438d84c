"""What the tests of every kind of installation share."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
USE_PACKAGE = """
import gram, numpy
g = gram.Gram()
g.eval('source("nn/layers/relu.dml") as relu; hist(1, file="python.png")')
print(g.call("relu::forward", numpy.arange(-3, 4)).sum())
"""


class Installed(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_command(self, *words: str | Path, cwd: Path | None = None, **environment: str) -> str:
        inherited = {k: v for k, v in os.environ.items() if k not in ("GRAM_PATH", "PYTHONPATH")}
        done = subprocess.run(
            words,
            cwd=cwd or self.folder,
            env={**inherited, **environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def check_main_job(self, program: Path, examples: Path) -> None:
        printed = self.run_command(program, "scripts/digits.dml", cwd=examples)
        self.assertGreater(float(re.findall(r"test accuracy:? ([\d.]+)", printed)[0]), 0.97)

    def check_independence(self, prefix: Path) -> None:
        """No link or search path leads out of the prefix, and its own stdlib is in use."""
        for path in prefix.rglob("*"):
            self.assertTrue(path.resolve().is_relative_to(prefix), path)
            if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
                self.assertNotIn(str(ROOT), self.run_command("readelf", "--dynamic", path))
        (stdlib,) = prefix.rglob("stdlib")
        (stdlib / "marker.dml").write_text("f = function() { print('installed') }")
        script = "source('marker.dml') as m; m::f()"
        self.assertEqual(self.run_command(stdlib.parent / "gram", "-s", script), "installed\n")
