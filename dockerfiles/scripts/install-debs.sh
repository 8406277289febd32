#!/bin/bash
# Install every Debian package in one folder of the layer's inputs.
# shellcheck source=common.sh
. /envbuild/common.sh

# An engine without privileges may have one user and one group. Then dpkg's changes of owner are
# faked, which loses nothing, since export.sh gives every file to root.
as_root=()
if ! { touch "$WORK/probe" && chown 1:1 "$WORK/probe" 2>/dev/null; }; then
    export FAKEROOTDONTTRYCHOWN=1
    as_root=(sh "$IN/tools/fakeroot" --lib "$IN/tools/libfakeroot" --faked "$IN/tools/faked" --)
fi

# The lock has settled the dependencies. Forcing lets one run unpack everything and then configure it in order.
"${as_root[@]}" dpkg --force-depends --force-unsafe-io --force-confnew --install "$IN/$1"/*.deb </dev/null
apt-get -qq -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= check
