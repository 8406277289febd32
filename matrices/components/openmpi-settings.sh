#!/bin/bash
# Let a plain mpirun use UCX, with or without InfiniBand.
settings=$(dirname "$(command -v mpirun)")/../etc/openmpi-mca-params.conf

# conda's package turns UCX off.
sed -i '/^pml *= *^ucx/d' "$settings"
cat >>"$settings" <<'END'

# Unless told otherwise, OpenMPI 4.1 takes UCX only where it finds a Mellanox adapter.
pml_ucx_tls = any
pml_ucx_devices = any
END
