"""The gram command of a wheel: it becomes the program that lies in the package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("gram"), ["gram", *sys.argv[1:]])


if __name__ == "__main__":
    main()
