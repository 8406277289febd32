# shellcheck shell=bash disable=SC2034
# Read by every script that step.pl starts.
set -euo pipefail
shopt -s nullglob

IN=/envbuild
WORK=/tmp/envbuild
PREFIX=/opt/conda
# What a step with the result 'output' leaves here goes into the image, as if this were its root.
STAGED=$WORK/staged

# Our own steps use Debian's tools, whatever the image puts before them.
IMAGE_PATH=$PREFIX/bin:$PATH
export PATH=${FIRST_ON_PATH:+$FIRST_ON_PATH:}/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# conda's Python would link through conda's own ld, and an old one cannot read Debian's C library.
use_system_linker() {
    export CC=${CC:-gcc} CXX=${CXX:-g++}
    export LDSHARED=${LDSHARED:-$CC -pthread -shared -L$PREFIX/lib -Wl,-rpath,$PREFIX/lib}
}
