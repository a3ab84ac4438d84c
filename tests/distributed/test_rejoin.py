"""test_rejoin.py MPIRUN REJOIN"""

import subprocess
import sys

from launching import launch

command = [*launch(sys.argv[1], 2), sys.argv[2]]
job = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
assert job.returncode == 0, job.stderr
assert "this process has already started MPI" in job.stderr, job.stderr
