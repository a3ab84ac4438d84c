#!/usr/bin/env python3
"""Time what Python adds: to one call, and to the workloads. The package must be installed."""

import argparse
import shutil
import sys
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

import gram
from timing import WORKLOADS, print_row, read_table, run_workload

FUNCTIONS = """
rows = function(matrix[double] X) return (int n) { n = nrow(X) }
same = function(matrix[double] X) return (matrix[double] Y) { Y = X }
"""
LOAD = "import gram, sys; gram.Gram().load(sys.argv[1])"


def time_calls() -> None:
    g = gram.Gram()
    g.eval(FUNCTIONS)

    def microseconds(function: str, argument: object) -> float:
        runs = 20 if sparse.issparse(argument) else 2000
        return 1e6 * min(timeit.repeat(partial(g.call, function, argument), number=runs)) / runs

    counts = (10, 10_000, 1_000_000)
    arrays = [np.ones((count, 10)) for count in counts]
    matrices = [sparse.csr_array(array) for array in arrays]
    print_row("microseconds, for rows", map(str, counts))
    print_row("array in", [microseconds("rows", x) for x in arrays], 1)
    print_row("array in and out", [microseconds("same", x) for x in arrays], 1)
    print_row("CSR in", [microseconds("rows", x) for x in matrices], 1)
    print_row("held CSR in", [microseconds("rows", g.hold(x)) for x in matrices], 1)


def time_workloads(program: str, names: list[str], runs: int) -> None:
    checks = {row["workload"]: float(row["check"]) for row in read_table("targets.tsv")}
    print_row("seconds", ("file", "Python", "ratio"))
    for name in checks if names == ["all"] else names:
        commands = [program, f"{name}.dml"], [sys.executable, "-c", LOAD, f"{name}.dml"]
        turns = [
            [run_workload(command, WORKLOADS, checks[name]).seconds for command in commands]
            for _ in range(runs)
        ]
        file, python = map(min, zip(*turns, strict=True))
        print_row(name, (file, python, python / file))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="names, or all; with none, time calls")
    parser.add_argument("--gram", default="gram", help="the program")
    parser.add_argument("--runs", type=int, default=3, help="of which the best counts")
    options = parser.parse_args()
    if options.workloads:
        program = shutil.which(options.gram) or parser.error(f"cannot find {options.gram}")
        time_workloads(str(Path(program).resolve()), options.workloads, options.runs)
    else:
        time_calls()


if __name__ == "__main__":
    main()
