#!/bin/bash
# Let a plain mpirun use UCX, with or without InfiniBand.
settings=$(dirname "$(command -v mpirun)")/../etc/openmpi-mca-params.conf

# conda's package turns UCX off.
sed -i '/^pml *= *^ucx/d' "$settings"
cat >>"$settings" <<'END'

# Unless told otherwise, OpenMPI 4.1 takes UCX only where it finds a Mellanox adapter.
pml_ucx_tls = any
pml_ucx_devices = any

# Containers may forbid one process to read another's memory. These are for OpenMPI 4 and 5.
btl_vader_single_copy_mechanism = none
smsc = ^cma
END
