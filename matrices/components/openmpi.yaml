title: OpenMPI
summary: MPI over UCX.
order: 32
default: 4.1.2
# mpirun wants an ssh client even for one host, and the checks are Python.
requires: {ucx: "*", sshd: "*", python: "*"}
script: openmpi-settings.sh
host: {shm_size: 2g}
env:
  # A container's user is often root.
  OMPI_ALLOW_RUN_AS_ROOT: "1"
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1"
reports: ompi_info --version | sed -n '1s/.* v//p'
checks:
  - name: mpi-ucx
    run: python /envbuild/checks/mpi_ucx.py
    files: &programs [../checks/report.py, ../checks/mpi_job.py, ../checks/mpi_ring.py, ../checks/mpi_ucx.py]
    timeout: 120
  - name: mpi-two-nodes
    run: python /envbuild/checks/mpi_ucx.py --hosts $ENVBUILD_NODES
    files: *programs
    nodes: 2
    timeout: 120
versions:
  # conda-forge's 4.0.3 has no UCX.
  - when: 4.0.3
    inputs:
      source:
        url: https://download.open-mpi.org/release/open-mpi/v4.0/openmpi-4.0.3.tar.gz
        sha256: 6346bf976001ad274c7e018d6cc35c92bbb9426d8f7754fac00a17ea5ac8eebc
    build_apt: [g++, make, perl, file, xz-utils, zlib1g-dev]
    compile: openmpi-compile.sh
  - when: 4.1..
    package: conda openmpi
