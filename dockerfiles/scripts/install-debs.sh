#!/bin/bash
# Install every Debian package in one folder of the layer's inputs.
# shellcheck source=common.sh
. /envbuild/common.sh

# The lock has settled the dependencies. Forcing lets one run unpack everything and then configure it in order.
dpkg --force-depends --force-unsafe-io --force-confnew --install "$IN/$1"/*.deb </dev/null
apt-get -qq -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= check
