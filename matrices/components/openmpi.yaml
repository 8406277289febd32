title: OpenMPI
summary: MPI over UCX.
order: 32
default: 4.1.2
package: conda openmpi
requires: {ucx: "*"}
reports: ompi_info --version | sed -n '1s/.* v//p'
