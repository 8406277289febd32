#!/bin/bash
# What ../build-wheels.sh does, for a Python before 3.6, on which uv does not run.
# shellcheck source=../common.sh
. /envbuild/common.sh

ldconfig -X
activate compiling
use_system_linker
mkdir -p "$WORK/compilers"
for name in gcc cc g++ c++ gfortran; do
    [ ! -x "/usr/bin/$name" ] || install "$IN/old-python/compiler.sh" "$WORK/compilers/$name"
done
PATH=$WORK/compilers:$IMAGE_PATH "$PREFIX/bin/python" -u "$IN/old-python/build-wheels.py"
