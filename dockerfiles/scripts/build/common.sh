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

# Set what conda's packages add on activation, and what IMAGE_PATH then is.
activate() {
    local entry left_out=
    # conda's compilers cannot see the headers that build_apt installs, so Debian's come first.
    [[ $1 != compiling || ! -x /usr/bin/gcc ]] || left_out='activate-(gcc|gxx|gfortran|binutils|clang|clangxx)_'
    ! grep -q "^CONDA_PREFIX=$PREFIX$" "$IN/variables" || IMAGE_PATH=${IMAGE_PATH#*:}
    perl "$IN/activate.pl" print "$left_out" >"$WORK/to-export"
    while IFS= read -rd '' entry; do
        if [[ $entry == PATH=* ]]; then IMAGE_PATH=${entry#PATH=}; else export "${entry?}"; fi
    done <"$WORK/to-export"
}

# conda's Python would link through conda's own ld, and an old one cannot read Debian's C library.
use_system_linker() {
    export CC=${CC:-gcc} CXX=${CXX:-g++}
    export LDSHARED=${LDSHARED:-$CC -pthread -shared -L$PREFIX/lib -Wl,-rpath,$PREFIX/lib}
}
