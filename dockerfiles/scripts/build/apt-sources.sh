#!/bin/bash
# Let apt-get work in the image, with the sources that apt's own example names.
# shellcheck source=common.sh
. /envbuild/common.sh

grep '^deb ' "$IN/sources.list" | cut -d' ' -f1-4 >/etc/apt/sources.list
# dash's upgrade code sets aside the /bin/sh that it finds here already, on some engines.
rm -f /usr/bin/sh.distrib
