title: UCX
summary: Transports for MPI, with the InfiniBand user libraries.
order: 30
default: 1.9.0
package: conda ucx
apt: [libibverbs1, librdmacm1, ibverbs-providers]
reports: ucx_info -v | sed -nE 's/.*(UCT version=|[Vv]ersion:? )([0-9.]+).*/\2/p' | head -n 1
prune:
  # It needs libibcm, which no distribution has any more.
  - /opt/conda/lib/ucx/libuct_ib_cm.*
  - /opt/conda/lib/libuc[mpst].a
  - /opt/conda/lib/ucx/*.a
