#!/bin/bash
# Compile Python files: those of sources.tar, unless arguments for bytecode.py are given.
# shellcheck source=common.sh
. /envbuild/common.sh

compile() {
    # Nothing of the environment may reach the interpreter, whose state shows in its output.
    env -i LC_ALL=C.UTF-8 PYTHONHASHSEED=0 "$PREFIX/bin/python3" -B -S -s -W ignore "$IN/bytecode.py" "$@"
}

if [ $# -gt 0 ]; then
    compile "$@"
elif [ -s "$IN/batches" ] && [ -x "$PREFIX/bin/python3" ]; then
    compile tar "$IN/batches" "$IN/sources.tar" "$WORK/result.tar"
fi
