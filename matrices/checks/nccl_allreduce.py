"""Run MindSpore's NCCL all-reduce under mpirun, with one rank for each GPU."""

import argparse
import ctypes
from pathlib import Path

import mpi_job
import report


def count_gpus() -> int:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    if driver.cuInit(0) != 0 or driver.cuDeviceGetCount(ctypes.byref(count)) != 0:
        return 0
    return count.value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=240, help="when to call it a hang")
    options = parser.parse_args()
    # NCCL refuses two ranks on one GPU. One rank alone still goes through init(), where jobs hang.
    ranks = count_gpus()
    if ranks == 0:
        # envbuild skips this check on a host with no GPU, so here one was promised.
        raise report.Failed("the CUDA driver shows no GPU in the container")

    program = Path(__file__).resolve().with_name("nccl_rank.py")
    outputs = mpi_job.run(program, ranks, ["--mca", "pml", "ucx", "-x", "NCCL_DEBUG=WARN"], options.seconds)
    for rank, output in enumerate(outputs):
        # A MindSpore that loaded another MPI than mpirun's runs as separate groups of one.
        if f"finished as {rank} of {ranks}" not in output.stdout:
            last = output.stdout[-1] if output.stdout else "no output"
            raise report.Failed(f"rank {rank} did not finish as one of a group of {ranks}: {last}")
    report.metrics(ranks=ranks, device="GPU")
    print(f"{ranks} ranks passed NCCL's all-reduce")


if __name__ == "__main__":
    report.run(main)
