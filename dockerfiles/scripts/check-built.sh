#!/bin/bash
# The lock read each source's needs without running its setup.py. Now that it has run, hold it to that.
# shellcheck source=common.sh
. /envbuild/common.sh

# Other packages' complaints are not ours to judge: conda's names often differ from pip's.
NO_COLOR=1 "$IN/tools/uv" pip check --python "$PREFIX/bin/python" >"$WORK/complaints" 2>&1 || true
# shellcheck disable=SC2016
if grep -Ff <(sed 's/.*/The package `&` requires `/' "$IN/sources/order") "$WORK/complaints" >&2; then
    echo "error: only running its setup.py shows that need. List it under 'pip' in the matrix." >&2
    exit 1
fi
