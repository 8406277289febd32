#!/bin/bash
# Compile and link a small kernel, which needs no GPU. With the argument `run`, also run it on one.
set -euo pipefail

nvcc --keep -o saxpy "$(dirname "$0")/saxpy.cu" -lcublas
cubins=(saxpy*.cubin)
if ! grep -qa _Z5saxpy "${cubins[@]}"; then
    echo "nvcc made no GPU code for the kernel"
    exit 1
fi
./saxpy "$@"
