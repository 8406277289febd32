#!/bin/bash
# Build each source-only package with its own locked build requirements. It can import what is installed,
# and what was built before it.
# shellcheck source=common.sh
. /envbuild/common.sh

ldconfig -X
uv=$IN/tools/uv
python=$PREFIX/bin/python
# conda's Python would link through conda's own ld, and an old one cannot read Debian's C library.
export CC=${CC:-gcc} CXX=${CXX:-g++}
export LDSHARED=${LDSHARED:-$CC -pthread -shared -L$PREFIX/lib -Wl,-rpath,$PREFIX/lib}
mkdir -p "$WORK/wheels" "$WORK/staged"

unpack() {
    mkdir -p "$2"
    if [ -d "$1/archive" ]; then
        "$python" -c 'import shutil, sys; shutil.unpack_archive(*sys.argv[1:])' "$1"/archive/* "$2"
    else
        bash "$IN/copy-files.sh" "$1" "$2"
    fi
}

while read -r name <&3; do
    folder=$IN/sources/$name
    here=$WORK/sources/$name
    echo "Building $name from source"
    unpack "$folder" "$here/unpacked"
    subdirectory=$(cat "$folder/subdirectory")
    top=("$here"/unpacked/*)
    [ ${#top[@]} = 1 ] && [ -d "${top[0]}/$subdirectory" ] || top=("$here/unpacked")
    [ ! -f "$folder/editable" ] || cp -a "${top[0]}" "$here/clean"

    "$uv" venv --quiet --system-site-packages --python "$python" "$here/venv"
    for wheels in "$WORK/wheels" "$folder/requires"; do
        requirements=("$wheels"/*.whl)
        if [ ${#requirements[@]} -gt 0 ]; then
            "$uv" pip install --quiet --python "$here/venv" --no-index --no-deps "${requirements[@]}"
        fi
    done
    told=()
    if [ -f "$folder/version" ]; then
        told=("SETUPTOOLS_SCM_PRETEND_VERSION=$(cat "$folder/version")" "PBR_VERSION=$(cat "$folder/version")")
    fi
    if ! env PATH="$here/venv/bin:$IMAGE_PATH" "${told[@]}" "$uv" build --wheel --no-build-isolation --no-sources \
        --python "$here/venv" --out-dir "$here/built" "${top[0]}/$subdirectory"; then
        command -v gcc >/dev/null || echo "There is no compiler here. If $name needs one, add 'build_apt: [g++]'."
        echo "error: $name cannot be built from source. What its setup.py imports must be listed beside it." >&2
        exit 1
    fi
    if [ -f "$folder/editable" ]; then
        "$python" "$IN/editable.py" "$here"/built/*.whl "$here/clean" "$subdirectory" "/opt/src/$name" "$WORK/staged"
    fi
    mv "$here"/built/*.whl "$WORK/wheels"
done 3<"$IN/sources/order"
