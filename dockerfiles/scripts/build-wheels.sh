#!/bin/bash
# Build each source-only package with its own locked build requirements. It can import what is installed.
# shellcheck source=common.sh
. /envbuild/common.sh

ldconfig -X
uv=$IN/tools/uv
for folder in "$IN"/sources/*; do
    name=$(basename "$folder")
    here=$WORK/sources/$name
    echo "Building $name from source"
    mkdir -p "$here/unpacked"
    "$PREFIX/bin/python" -c 'import shutil, sys; shutil.unpack_archive(*sys.argv[1:])' \
        "$folder"/archive/* "$here/unpacked"
    "$uv" venv --quiet --system-site-packages --python "$PREFIX/bin/python" "$here/venv"
    requirements=("$folder"/requires/*.whl)
    if [ ${#requirements[@]} -gt 0 ]; then
        "$uv" pip install --quiet --python "$here/venv" --no-index --no-deps "${requirements[@]}"
    fi
    PATH=$here/venv/bin:$IMAGE_PATH "$uv" build --wheel --no-build-isolation --no-sources --python "$here/venv" \
        --out-dir "$WORK/wheels" "$here"/unpacked/*/
done
