#!/usr/bin/env python3
"""Run DML cases through an interpreter and compare what it prints with the recorded output.

    run.py build/gram                      every case
    run.py 'build/gram -O0' core language  some folders or cases, with options
    run.py --record bench/systemds CASE    write a .out file from SystemDS

A case is NAME.dml. It runs in a scratch copy of its folder and must print what NAME.out holds.
Folders named data or lib hold inputs, not cases. These comment lines in a case say more:

    # args: ARGUMENTS   more command-line arguments
    # expect: error     it must fail cleanly, and then needs no .out
    # stderr: TEXT      the same, and TEXT must occur in standard error
    # plan: TEXT        a line of -explain must hold TEXT, in which ... stands for anything
    # no plan: TEXT     no line may

Plans are checked only in the default configuration: without options, a device or GRAM_STORAGE.
"""

import argparse
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TESTS = HERE.parent
FOLDERS = (HERE, TESTS / "language", TESTS / "stdlib")
NUMBER = re.compile(r"(-?\d+\.\d+(?:E-?\d+)?)")
STATISTICS = re.compile(r"^SystemDS Statistics:\n.*", re.S | re.M)
SANITIZER_REPORT = re.compile(r"^.*((ERROR|WARNING): \w+Sanitizer|: runtime error: ).*$", re.M)
# What is put off, and how it then runs, depends on the device and the number of threads.
EXPLAINING = ["-explain", "--device", "cpu", "--threads", "2"]
TOLERANCE = 1e-9
TIME_LIMIT = 120
SKIPPED = 77  # the exit status that ctest is told to report as a skip


@dataclass(frozen=True)
class Case:
    script: Path

    @property
    def name(self) -> str:
        return f"{self.script.parent.name}/{self.script.stem}"

    @property
    def recording(self) -> Path:
        return self.script.with_suffix(".out")

    @property
    def must_fail(self) -> bool:
        return "error" in self.directives("expect") or bool(self.directives("stderr"))

    def directives(self, key: str) -> list[str]:
        return re.findall(rf"^# {key}: (.*?)\s*$", self.script.read_text(errors="replace"), re.M)


class CrashError(Exception):
    """A failure that even a case which must fail may not have."""


def same_number(got: str, want: str) -> bool:
    if float(got) == float(want):  # another spelling is a formatting fault; a signed zero is not
        return got.lstrip("-") == want.lstrip("-")
    return math.isclose(float(got), float(want), rel_tol=TOLERANCE, abs_tol=TOLERANCE)


def same_line(got: str, want: str) -> bool:
    ours, theirs = NUMBER.split(got), NUMBER.split(want)
    return ours[::2] == theirs[::2] and all(map(same_number, ours[1::2], theirs[1::2]))


def first_difference(got: str, want: str) -> str | None:
    ours, theirs = got.rstrip("\n").split("\n"), want.rstrip("\n").split("\n")
    for number, (our, their) in enumerate(zip(ours, theirs, strict=False), 1):
        if not same_line(our, their):
            return f"line {number}: got {our[:100]!r}, want {their[:100]!r}"
    return None if len(ours) == len(theirs) else f"got {len(ours)} lines, want {len(theirs)}"


def execute(command: list[str], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIME_LIMIT,
            encoding="utf-8",
            errors="replace",
        )
    except subprocess.TimeoutExpired:
        raise CrashError(f"no answer in {TIME_LIMIT} s") from None
    # Sanitizers exit with status 1, like a clean failure.
    report = SANITIZER_REPORT.search(done.stderr)
    if report or not 0 <= done.returncode < 126:
        last_words = done.stderr[report.start() :][:3000] if report else done.stderr[-3000:]
        raise CrashError(f"crashed with status {done.returncode}\n{last_words}")
    return done


def run_case(case: Case, command: list[str]) -> subprocess.CompletedProcess[str]:
    arguments = shlex.split(" ".join(case.directives("args")))
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(
            case.script.parent, scratch, ignore=shutil.ignore_patterns("*.out"), dirs_exist_ok=True
        )
        return execute([*command, "-f", case.script.name, *arguments], Path(scratch))


def find_fault(case: Case, done: subprocess.CompletedProcess[str], record: bool) -> str | None:
    failed = done.returncode != 0 or "An Error Occurred" in done.stdout  # SystemDS can exit 0
    if failed and not case.must_fail:
        return "failed: " + " ".join((done.stderr or done.stdout).split())[:300]
    if case.must_fail and not failed:
        return "ran to the end, but must fail"
    for text in case.directives("stderr"):
        if text not in done.stderr:
            return f"standard error lacks {text!r}: {done.stderr[:300]!r}"
    printed = STATISTICS.sub("", done.stdout)
    if record and not case.must_fail:
        case.recording.write_text(printed)
    if case.recording.exists():
        return first_difference(printed, case.recording.read_text())
    return None if case.must_fail else f"{case.recording.name} is missing"


def find_plan_fault(case: Case, command: list[str]) -> str | None:
    wanted, unwanted = case.directives("plan"), case.directives("no plan")
    is_default = len(command) == 1 and "GRAM_STORAGE" not in os.environ
    if not is_default or not (wanted or unwanted):
        return None
    plan = run_case(case, [*command, *EXPLAINING]).stderr
    for text in wanted + unwanted:
        occurs = re.search(".*".join(map(re.escape, text.split("..."))), plan) is not None
        if occurs != (text in wanted):
            return f"the plan {'holds' if occurs else 'lacks'} {text!r}:\n{plan[:3000]}"
    return None


def judge(case: Case, command: list[str], record: bool) -> str:
    """Runs one case, prints why if it failed, and returns its outcome."""
    try:
        fault = find_fault(case, run_case(case, command), record)
        if not fault and not record:
            fault = find_plan_fault(case, command)
    except CrashError as crash:
        fault = str(crash)
    if fault:
        print(f"{case.name}: {fault}\n", end="", flush=True)
    return "failed" if fault else "passed"


def find_cases(names: list[str]) -> list[Case]:
    def locate(name: str) -> Path:
        places = (HERE / name, TESTS / name, Path(name))
        path = next((place for place in places if place.exists()), None)
        return path.resolve() if path else sys.exit(f"there is no case or folder {name}")

    return [
        Case(script)
        for path in [locate(name) for name in names] or FOLDERS
        for script in ([path] if path.is_file() else sorted(path.rglob("*.dml")))
        if not {"data", "lib"} & set(script.relative_to(path).parts[:-1])
    ]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--record", action="store_true", help="write the .out files")
    parser.add_argument("--jobs", type=int, default=1, help="how many cases run at once")
    parser.add_argument("--device", help=f"run on this device, or exit {SKIPPED} if it is absent")
    parser.add_argument("command")
    parser.add_argument("names", nargs="*")
    options = parser.parse_intermixed_args()

    program, *flags = shlex.split(options.command)
    command = [str(Path(shutil.which(program) or program).absolute()), *flags]
    if options.device:
        command += ["--device", options.device]
        probe = execute([*command, "-s", "print(1)"])
        if probe.returncode:
            print(probe.stderr, end="")
            return SKIPPED

    cases = find_cases(options.names)
    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes = Counter(pool.map(lambda c: judge(c, command, options.record), cases))
    print(", ".join(f"{outcomes[kind]} {kind}" for kind in ("passed", "failed")))
    return 1 if outcomes["failed"] or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
