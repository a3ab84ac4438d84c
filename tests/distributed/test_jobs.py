"""What a job does as a whole: its output, its failures and its memory.

test_jobs.py MPIRUN GRAM [TEST...]
"""
# mypy: allow-untyped-defs, allow-untyped-calls

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from launching import launch

MPIRUN, GRAM = sys.argv[1:3]
TIME_LIMIT = 60
FOREVER = "while (TRUE) { s = s + sum(X * s) }"


def children(parent):
    """The ranks of the job that a launcher has started."""
    found = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    return [int(process) for process in found]


def is_writing(process, folder):
    links = Path(f"/proc/{process}/fd").iterdir()
    return any(os.path.realpath(link).startswith(f"{folder}/") for link in links)


class Jobs(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()

    def start(self, ranks, script, *options, cells=100, wrapper=()):
        job = subprocess.Popen(
            [*launch(MPIRUN, ranks), *wrapper, GRAM, *options, "-s", script],
            cwd=self.folder,
            env=os.environ | {"GRAM_PARTITION_CELLS": str(cells)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(job.terminate)
        return job

    def finish(self, job, succeeds):
        printed, errors = job.communicate(timeout=TIME_LIMIT)
        self.assertEqual(job.returncode == 0, succeeds, errors)
        self.assertNotIn("Sanitizer", errors)
        return printed, errors

    def assert_one_error(self, job, pattern):
        printed, errors = self.finish(job, succeeds=False)
        self.assertEqual(errors.count("error: "), 1, errors)
        self.assertRegex(errors, pattern)
        return printed

    def test_output_appears_once(self):
        script = """X = rand(rows=50, cols=4, seed=1)
            print("hello")
            hist(X, title="cells")
            plot(colSums(X), file="sums.svg")
            write(as.matrix(7), "/dev/stdout", format="csv")"""
        printed, errors = self.finish(self.start(3, script, "-stats", "-explain"), succeeds=True)
        for text in ("hello", "cells", "\n7.0\n"):
            self.assertEqual(printed.count(text), 1, printed)
        for text in ("ranks: 3", "bytes sent by rank 0", "all-gather", "gathered 50x4"):
            self.assertEqual(errors.count(text), 1, errors)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["sums.svg"])

    def test_error_on_every_rank(self):
        job = self.start(3, 'print("before")\nX = rand(rows=50, cols=4)\nprint(sum(X %*% X))')
        self.assertEqual(self.assert_one_error(job, ":3:.*50x4 by 50x4"), "before\n")

    def test_error_on_one_rank_ends_those_that_are_busy(self):
        script = f"""X = rand(rows=5, cols=4)
            R = matrix(0, rows=3, cols=1)
            parfor (i in 1:3) {{
              s = 0
              if (i > 1) stop("no good")
              {FOREVER}
              R[i, 1] = s
            }}"""
        self.assert_one_error(self.start(3, script), r"(?s):5:.*no good.*i = 2.*on rank 1")

    def test_fault_in_the_last_part_of_a_file(self):
        (self.folder / "X.csv").write_text("1.5,2.5\n" * 400000 + "1,oops\n")
        self.assert_one_error(self.start(2, 'print(sum(read("X.csv")))'), "line 400001.*oops")

    def test_matrix_beyond_one_ranks_memory(self):
        script = """X = rand(rows=30000, cols=100, seed=1)
            write(X, "X.npy")
            X = matrix(0, rows=1, cols=1)
            while (FALSE) {}
            X = read("X.npy")
            print(round(mean(t(X) %*% X)))
            print(sum(order(target=X, by=1)))"""
        job = self.start(3, script, "--max-memory", "16M", cells=10000)
        printed = self.assert_one_error(job, r":7:.*30000x100 matrix \(0.024 GB\)")
        self.assertAlmostEqual(float(printed), 30000 * (0.99 / 4 + 0.01 / 3), delta=30)

    def test_killing_a_rank_leaves_no_partial_output(self):
        (self.folder / "X.csv").write_text("old")
        script = 'write(matrix(0, rows=200000, cols=10000), "X.csv", format="csv")'
        for victim in range(2):
            job = self.start(2, script, "--threads", "1")
            deadline = time.monotonic() + TIME_LIMIT
            while not any(is_writing(rank, self.folder) for rank in children(job.pid)):
                self.assertLess(time.monotonic(), deadline)
                time.sleep(0.02)
            os.kill(children(job.pid)[victim], signal.SIGKILL)
            self.finish(job, succeeds=False)
            files = {path.name: path.read_text() for path in self.folder.iterdir()}
            self.assertEqual(files, {"X.csv": "old"})

    def test_each_rank_on_a_device(self):
        if subprocess.run([GRAM, "--device", "opencl", "-s", "x = 1"], check=False).returncode:
            self.skipTest("there is no OpenCL device")
        script = "X = matrix(2, rows=51, cols=4)\nwhile (FALSE) {}\nprint(sum(X * X))"
        printed, errors = self.finish(self.start(2, script, "--device", "opencl", "-stats"), True)
        self.assertEqual(printed, "816.0\n")
        self.assertTrue(re.search(r"^cell +mpi", errors, re.M) and "opencl" in errors, errors)

    def test_copies_of_a_file_must_agree(self):
        for rank in range(2):
            (self.folder / str(rank)).mkdir()
            (self.folder / str(rank) / "X.csv").write_text("1,2\n" * (5 + rank))
        in_own_folder = ("sh", "-c", 'cd "$OMPI_COMM_WORLD_RANK" && exec "$0" "$@"')
        job = self.start(2, 'print(sum(read("X.csv")))', wrapper=in_own_folder)
        self.assert_one_error(job, "X.csv is not the same on ranks 0 and 1")

    def test_repl_is_refused(self):
        self.assert_one_error(self.start(2, "x = 1", "-i"), "not the REPL")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
