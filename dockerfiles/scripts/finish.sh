#!/bin/bash
# The last layer: the loader's cache, the variables for login shells and ssh, and the image's own lock.
# shellcheck source=common.sh
. /envbuild/common.sh

mkdir -p /out/etc/profile.d /out/usr/share/envbuild
ldconfig -X -C /out/etc/ld.so.cache
install -m 644 "$IN/profile" /out/etc/profile.d/envbuild.sh
install -m 644 "$IN/environment" /out/etc/environment
install -m 644 "$IN/lock.json" /out/usr/share/envbuild/lock.json
# Later than any lower layer's time, so that every engine sees these files as changed.
find /out -exec touch -h -d "@$((SOURCE_DATE_EPOCH + 1000))" {} +
