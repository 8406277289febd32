#!/bin/bash
# Compile Python files: those of sources.tar, or else the given list's, from one root folder to another.
# shellcheck source=common.sh
. /envbuild/common.sh

compile() {
    # Nothing of the environment may reach the interpreter, whose state shows in its output.
    env -i LC_ALL=C.UTF-8 PYTHONHASHSEED=0 "$PREFIX/bin/python3" -B -S -s -W ignore "$IN/bytecode.py" "$@"
}

if [ $# -gt 0 ]; then
    compile "$@"
elif [ -s "$IN/batches" ] && [ -x "$PREFIX/bin/python3" ]; then
    mkdir "$WORK/sources"
    tar -C "$WORK/sources" -xf "$IN/sources.tar"
    compile "$IN/batches" "$WORK/sources" "$STAGED" >/dev/null
fi
