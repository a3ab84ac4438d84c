"""pip builds the last commit from a git URL. That is slow, so only `make test-pip` runs it."""

import shutil
import sys
import unittest

from installed import ROOT, USE_PACKAGE, Installed

USE_KERNEL = """
from jupyter_client.manager import run_kernel
with run_kernel(kernel_name="gram") as client:
    client.execute_interactive("print(6 * 7)", timeout=60)
"""


class Pip(Installed):
    def test_it_runs_with_the_checkout_gone(self) -> None:
        checkout, home = self.folder / "checkout", self.folder / "environment"
        self.run_command("git", "clone", ROOT, checkout)
        self.run_command(sys.executable, "-m", "venv", home)
        requirement = f"gram-dml[jupyter] @ git+file://localhost{checkout}"
        self.run_command(home / "bin/pip", "install", "--no-compile", requirement)
        shutil.rmtree(checkout)
        (package,) = home.glob("lib/*/site-packages/gram")
        self.check_independence(package)
        self.check_main_job(home / "bin/gram", package / "examples")
        self.assertEqual(self.run_command(home / "bin/python", "-c", USE_PACKAGE), "6.0\n")
        self.assertEqual(self.run_command(home / "bin/python", "-c", USE_KERNEL), "42\n")


if __name__ == "__main__":
    unittest.main()
