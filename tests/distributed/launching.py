"""How the tests start MPI jobs."""

import os

# Shared memory and loopback only. The ranks outnumber the cores, so they yield while they wait.
SETTINGS = {
    "pml": "ob1",
    "btl": "self,vader",
    "btl_vader_single_copy_mechanism": "none",
    "osc": "pt2pt",
    "plm": "isolated",
    "oob_tcp_if_include": "lo",
    "mpi_yield_when_idle": "1",
    "odls_base_sigkill_timeout": "0",
}
os.environ |= {f"OMPI_MCA_{name}": value for name, value in SETTINGS.items()}
os.environ |= {"HWLOC_COMPONENTS": "-opencl,-gl,-cuda,-nvml"}  # probing devices is slow


def launch(mpirun: str, ranks: int) -> list[str]:
    return [mpirun, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", str(ranks)]
