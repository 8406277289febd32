"""Run a ring and an all-reduce under mpirun, and prove that UCX carried them."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

import mpi_job
import mpi_ring
import report

LOCAL_RANKS = 3
RANKS_PER_HOST = 2
_SELECTED = re.compile(r"select: component (\w+) selected")


def judge(outputs: list[mpi_job.Rank], hosts_wanted: int) -> None:
    hosts = set()
    for rank, output in enumerate(outputs):
        selected = _SELECTED.findall("\n".join(output.stderr))
        if selected != ["ucx"]:
            raise report.Failed(f"rank {rank} selected the PML {' '.join(selected) or 'unknown'}, not ucx")
        finished = [line.split()[-1] for line in output.stdout if line.startswith(mpi_ring.FINISHED)]
        if not finished:
            raise report.Failed(f"rank {rank} exited before it had finished")
        hosts.add(finished[0])
    report.metrics(ranks=len(outputs), hosts=len(hosts), pml="ucx")
    if len(hosts) != hosts_wanted:
        raise report.Failed(f"the ranks ran on {len(hosts)} hosts, not {hosts_wanted}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", nargs="+", default=[], help="reach these by ssh, and use TCP between them")
    parser.add_argument("--seconds", type=float, default=60, help="when to call it a hang")
    options = parser.parse_args()

    # Nothing but the logging differs from a user's command, so this proves the image's own settings.
    flags = ["--mca", "pml", "ucx", "--mca", "pml_base_verbose", "10"]
    ranks = LOCAL_RANKS
    if options.hosts:
        ranks = RANKS_PER_HOST * len(options.hosts)
        slots = ",".join(f"{host}:{RANKS_PER_HOST}" for host in options.hosts)
        # By node, so that every hop of the ring crosses the network.
        flags += ["--host", slots, "--map-by", "node", "--bind-to", "none", "-x", "UCX_TLS=tcp,self"]
    outputs = mpi_job.run(Path(mpi_ring.__file__).resolve(), ranks, flags, options.seconds)
    judge(outputs, len(options.hosts) or 1)
    print(f"{ranks} ranks passed the ring and the all-reduce over UCX")


if __name__ == "__main__":
    report.run(main)
