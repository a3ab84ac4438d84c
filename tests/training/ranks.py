#!/usr/bin/env python3
"""paramserv over threads and over MPI ranks: `ranks.py MPIRUN GRAM [TEST...]`."""

import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

sys.path.extend(str(Path(__file__).parent.parent / name) for name in ("conformance", "distributed"))
from launching import launch
from run import first_difference

HERE = Path(__file__).resolve().parent
MPIRUN, GRAM = sys.argv[1:3]
VARIANTS = str(HERE / "lib" / "variants.dml")
EXAMPLE = "scripts/data_parallel.dml"
ROOT = HERE.parent.parent


def run(
    ranks: int, *arguments: str | Path, cells: int = 1 << 20, check: bool = True
) -> subprocess.CompletedProcess[str]:
    command = [*(launch(MPIRUN, ranks) if ranks > 1 else []), GRAM, "--device", "cpu", *arguments]
    environment = os.environ | {"GRAM_PARTITION_CELLS": str(cells)}
    done = subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode == 0) == check, done.stderr
    return done


def figure(pattern: str, text: str) -> float:
    return float(re.findall(pattern + r" ([\d.]+)", text)[-1])


class Training(unittest.TestCase):
    def assert_same(self, got: str, wanted: str) -> None:
        self.assertFalse(first_difference(got, wanted))

    def test_threads_give_the_same_bits(self) -> None:
        runs = [
            run(1, "--threads", str(count), "-explain", VARIANTS, "-nvargs", "rows=30011")
            for count in (1, 2, 5)
        ]
        self.assertIn("parallel workers", runs[1].stderr)
        self.assertEqual(len({done.stdout for done in runs}), 1)

    def test_ranks_match_one_process(self) -> None:
        alone = run(1, VARIANTS).stdout
        self.assert_same(run(2, VARIANTS).stdout, alone)
        self.assert_same(run(3, VARIANTS, cells=50).stdout, alone)

    def test_partitioned_rows_are_not_gathered(self) -> None:
        arguments = ("-explain", VARIANTS, "-nvargs")
        self.assertNotIn("gathered", run(2, *arguments, "overlap=FALSE", cells=50).stderr)
        self.assertIn("gathered", run(2, *arguments, "overlap=TRUE", cells=50).stderr)

    def test_two_ranks_match_a_loop_with_the_total_batch(self) -> None:
        case = HERE / "total_batch.dml"
        self.assert_same(run(2, case, cells=100).stdout, case.with_suffix(".out").read_text())

    def test_compression_sends_less_and_learns(self) -> None:
        def bytes_sent(ranks: int, *settings: str) -> float:
            done = run(ranks, "-stats", EXAMPLE, "-nvargs", "epochs=6", *settings)
            self.assertGreater(figure("test accuracy", done.stdout), 0.93)
            return figure("bytes sent by rank 0:", done.stdout + done.stderr)

        whole = bytes_sent(2)
        self.assertLess(bytes_sent(2, "bits=32"), 0.51 * whole)
        self.assertLess(bytes_sent(2, "topk=0.01"), 0.025 * whole)
        # Three ranks send 4/3 of what two do; with top-k, twice as much.
        self.assertLess(bytes_sent(3, "bits=16"), 0.35 * whole)
        self.assertLess(bytes_sent(3, "bits=16", "topk=0.01", "workers=3"), 0.025 * whole)

    def test_a_failure_on_one_rank_ends_the_job(self) -> None:
        self.assertEqual(
            run(2, HERE / "error_in_worker.dml", check=False).stderr.count("good: 3"), 1
        )


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
