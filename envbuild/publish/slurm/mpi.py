"""Find an image's MPI library, and how Slurm must start its ranks.

The files decide, since MPI can come from a component, conda, apt, pip or a base image.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from envbuild.store.tree import PREFIX, Entry

# OpenMPI has had the ABI number 40 since 3.0. MPICH and those derived from it have 12.
_LIBRARY = re.compile(r"(?:.*/)?(?:libmpi\.so\.40|libmpi(?:ch)?\.so\.12)")
_PYTHONS = (f"{PREFIX}/bin/python", "usr/local/bin/python3", "usr/bin/python3")


@dataclass(frozen=True)
class Mpi:
    """The MPI library in an image."""

    library: str
    is_openmpi: bool
    python: str | None
    """The image's Python, with which the job can test that library before it starts."""
    ucx_cma: tuple[str, ...] = ()
    """UCX's module for reading another process's memory, which aborts the job across user namespaces.

    It has to be hidden, since UCX 1.9 cannot start with `UCX_TLS=^cma`.
    """

    @property
    def plugin(self) -> str:
        """The value for srun's --mpi."""
        return "pmix" if self.is_openmpi else "pmi2"


def find_mpi(files: Mapping[str, Entry]) -> Mpi | None:
    """Return the image's MPI, or None if it has none. If it has several, conda's comes first."""
    found = [path for path in files if "libmpi" in path and _LIBRARY.fullmatch(path)]
    if not found:
        return None
    library = min(found, key=lambda path: (not path.startswith(PREFIX), len(path), path))
    python = next((f"/{path}" for path in _PYTHONS if path in files), None)
    ucx_cma = sorted(f"/{path}" for path in files if path.endswith("/ucx/libuct_cma.so.0"))
    return Mpi(f"/{library}", library.endswith(".so.40"), python, tuple(ucx_cma))
