#!/bin/bash
# Install every wheel in one folder into the image's Python.
# shellcheck source=common.sh
. /envbuild/common.sh

"$IN/tools/uv" pip install --python "$PREFIX/bin/python" --no-index --no-deps "$1"/*.whl
