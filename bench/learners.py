#!/usr/bin/env python3
"""Time the trainers of Gram's standard library beside SystemDS's, and scikit-learn or PyTorch.

A workload is models/NAME.dml. It makes its data, times the training, and prints as its check value
a loss that the model reaches. SystemDS runs the same script with its own library. The function NAME
in peers/models.py trains on the same data, which the script writes to .npy files under save=TRUE.
The exit status is 1 if Gram misses a speed-up, or if its loss is over 1% above another's.
"""

import argparse
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import HERE, MISSING, Result, prepare_python, print_row, run_workload, speedup

MODELS = HERE / "models"
TARGETS = {"systemds": 5.0, "python": 1.0}  # the speed-up that is wanted over each peer
LOSS_MARGIN = 1.01


def time_gram(command: list[str], folder: Path, runs: int) -> Result:
    results = [run_workload(command, folder) for _ in range(runs)]
    return Result(statistics.median(result.seconds for result in results), results[0].check)


def time_systemds(script: Path) -> Result:
    """SystemDS finds its nn library only in the working folder."""
    systemds = str(HERE / "systemds")
    library = Path(subprocess.check_output([systemds, "--scripts"], text=True).strip())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "scripts").symlink_to(library)
        Path(folder, "nn").symlink_to(library / "nn")
        return run_workload([systemds, "-f", str(script)], Path(folder))


def compare(script: Path, gram: list[str], python: str, peers: list[str], runs: int) -> bool:
    """Prints a workload's rows, and returns whether it met every target."""
    command = [*gram, "-f", str(script)]
    theirs = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours = time_gram(command, folder, runs)
        if "python" in peers:
            run_workload([*command, "-nvargs", "save=TRUE"], folder)
            twin = [python, "-W", "ignore", str(HERE / "peers" / "models.py"), script.stem]
            theirs["python"] = run_workload(twin, folder)
    if "systemds" in peers:
        theirs["systemds"] = time_systemds(script)

    print_row(f"{script.stem}: gram", [ours.seconds, f"{ours.check:.5g}"])
    is_met = ours.seconds < MISSING
    for peer, result in theirs.items():
        ratio = speedup(ours.seconds, result.seconds)
        print_row(f"  {peer}", [result.seconds, f"{result.check:.5g}", ratio, TARGETS[peer]])
        is_met &= TARGETS[peer] <= ratio < MISSING and ours.check <= LOSS_MARGIN * result.check
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of Gram; the median counts")
    parser.add_argument("--peers", default=",".join(TARGETS), help="default: %(default)s")
    parser.add_argument("--python", help="one that has the peers; by default, one is set up")
    parser.add_argument("gram", help="the program, with any options")
    parser.add_argument("names", nargs="*", help="workloads; by default, all")
    options = parser.parse_args()
    scripts = {script.stem: script for script in sorted(MODELS.glob("*.dml"))}
    peers = options.peers.replace(",", " ").split()
    if unknown := (set(options.names) - set(scripts)) | (set(peers) - set(TARGETS)):
        parser.error(f"unknown names: {' '.join(sorted(unknown))}")

    python = options.python or (prepare_python() if "python" in peers else sys.executable)
    python = str(Path(shutil.which(python) or python).absolute())
    program, *flags = shlex.split(options.gram)
    gram = [str(Path(program).resolve()), "--device", "cpu", *flags]
    print_row("", ["seconds", "loss", "speed-up", "target"])
    missed = [
        name
        for name in options.names or scripts
        if not compare(scripts[name], gram, python, peers, options.runs)
    ]
    print(f"short of the target: {' '.join(missed) or 'none'}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
