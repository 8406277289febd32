#!/bin/bash
# The loader's cache depends on every layer, so only the last one carries it.
# shellcheck source=common.sh
. /envbuild/common.sh

mkdir "$STAGED/etc"
ldconfig -X -C "$STAGED/etc/ld.so.cache"
