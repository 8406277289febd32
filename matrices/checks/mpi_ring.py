"""One rank of the MPI checks: pass an array round a ring, then all-reduce it, and check every value.

It calls libmpi through ctypes, so the image needs neither a compiler nor mpi4py.
"""

from __future__ import annotations

import array
import ctypes
import socket

import report

# UCX sends short and long messages by different protocols, and only the long ones need a handshake.
LENGTHS = (1, 1 << 17)
FINISHED = "finished on"


class World:
    """MPI_COMM_WORLD. OpenMPI ends the job on any error, so no call's status needs reading."""

    def __init__(self) -> None:
        # OpenMPI's plugins look up libmpi's symbols in the global scope.
        self._mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
        self._world = self._handle("ompi_mpi_comm_world")
        self._int64 = self._handle("ompi_mpi_int64_t")
        self._mpi.MPI_Init(None, None)
        rank, size = ctypes.c_int(), ctypes.c_int()
        self._mpi.MPI_Comm_rank(self._world, ctypes.byref(rank))
        self._mpi.MPI_Comm_size(self._world, ctypes.byref(size))
        self.rank, self.size = rank.value, size.value

    def shift(self, values: array.array[int]) -> array.array[int]:
        """Send to the next rank, and return what the previous one sent."""
        received = array.array("q", [0]) * len(values)
        send = (_address(values), len(values), self._int64, (self.rank + 1) % self.size, 0)
        receive = (_address(received), len(values), self._int64, (self.rank - 1) % self.size, 0)
        self._mpi.MPI_Sendrecv(*send, *receive, self._world, None)
        return received

    def sum(self, values: array.array[int]) -> array.array[int]:
        total = array.array("q", [0]) * len(values)
        add = self._handle("ompi_mpi_op_sum")
        self._mpi.MPI_Allreduce(_address(values), _address(total), len(values), self._int64, add, self._world)
        return total

    def finalize(self) -> None:
        self._mpi.MPI_Finalize()

    def _handle(self, symbol: str) -> ctypes.c_void_p:
        return ctypes.c_void_p(ctypes.addressof(ctypes.c_char.in_dll(self._mpi, symbol)))


def _address(values: array.array[int]) -> ctypes.c_void_p:
    return ctypes.c_void_p(values.buffer_info()[0])


def multiples(factor: int, length: int) -> array.array[int]:
    return array.array("q", range(factor, factor * (length + 1), factor))


def main() -> None:
    # Each step is announced before it starts, so that a hang shows where it is.
    print(f"MPI_Init on {socket.gethostname()}", flush=True)
    world = World()
    for length in LENGTHS:
        print(f"ring of {length} values", flush=True)
        values = multiples(world.rank + 1, length)
        for hop in range(1, world.size + 1):
            values = world.shift(values)
            origin = (world.rank - hop) % world.size
            if values != multiples(origin + 1, length):
                raise report.Failed(f"the values of rank {origin} arrived changed after {hop} hops")
        print(f"all-reduce of {length} values", flush=True)
        if world.sum(values) != multiples(sum(range(1, world.size + 1)), length):
            raise report.Failed(f"the all-reduce of {length} values gave wrong sums")
    print("MPI_Finalize", flush=True)
    world.finalize()
    print(f"{FINISHED} {socket.gethostname()}", flush=True)


if __name__ == "__main__":
    report.run(main)
