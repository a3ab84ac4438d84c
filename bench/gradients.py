#!/usr/bin/env python3
"""Compare gradient() with hand-written backward passes for time, and with PyTorch for memory.

Runs of the two versions of a workload alternate, and count only if their check value is right.
The exit status is 1 if a target is missed.
"""

import argparse
import re
import statistics
import subprocess
import sys
from pathlib import Path

from timing import HERE, MISSING, WORKLOADS, prepare_python, print_row, read_table, run_workload

FOLDER = HERE / "gradient"
TIME_TARGET = 1.1
MEMORY_TARGET = 2 / 3


def time_is_met(gram: list[str], name: str, runs: int) -> bool:
    check = next(
        float(row["check"]) for row in read_table("targets.tsv") if row["workload"] == name
    )
    scripts = [str(folder / f"{name}.dml") for folder in (FOLDER, WORKLOADS)]
    pairs = [
        [run_workload([*gram, script], HERE, check).seconds for script in scripts]
        for _ in range(runs)
    ]
    ours, theirs = (statistics.median(column) for column in zip(*pairs, strict=True))
    print_row(name, [ours, theirs, ours / theirs, TIME_TARGET])
    return bool(ours <= TIME_TARGET * theirs < MISSING)


def memory_is_met(gram: list[str], python: str) -> bool:
    command = [*gram, "--precision", "single", "-stats", "-f", str(FOLDER / "resnet.dml")]
    report = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    ours = float(re.findall(r"peak matrix memory: (\S+) MB", report)[0])
    theirs = int(subprocess.check_output([python, FOLDER / "torch_resnet.py"])) / 1e6
    print_row("resnet", [ours, theirs, ours / theirs, MEMORY_TARGET])
    return ours <= MEMORY_TARGET * theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="the median counts")
    parser.add_argument("--python", help="one that has PyTorch; by default, one is set up")
    parser.add_argument("gram", type=Path)
    parser.add_argument("names", nargs="*", default=["mlp", "lenet", "resnet"])
    options = parser.parse_args()
    gram = [str(options.gram.resolve()), "--device", "cpu"]
    met = []
    if timed := [name for name in options.names if name != "resnet"]:
        print_row("seconds", ["gradient", "by hand", "ratio", "target"])
        met += [time_is_met(gram, name, options.runs) for name in timed]
    if "resnet" in options.names:
        print_row("peak MB", ["gradient", "torch", "ratio", "target"])
        met.append(memory_is_met(gram, options.python or prepare_python()))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
