#!/bin/bash
# Make a working Debian of the packages that the host has unpacked.
# shellcheck source=common.sh
. /envbuild/common.sh

# These scripts start some two thousand small programs. On a FUSE overlay that takes twice as long unless the
# programs and their libraries are copied off it, and load no locale.
ldconfig -X
mkdir "$WORK/programs"
programs=(/usr/bin/{basename,cat,cut,grep,ln,readlink,rm,sed,sort,tr})
mapfile -t libraries < <(ldd "${programs[@]}" | awk '$2 == "=>" && !seen[$3]++ { print $3 }')
cp "${programs[@]}" "${libraries[@]}" "$WORK/programs"
# Otherwise libc6 sleeps for a second, to let init restart.
ln -s /usr/bin/true "$WORK/programs/ischroot"
FIRST_ON_PATH=$WORK/programs LD_LIBRARY_PATH=$WORK/programs LC_ALL=C bash "$IN/install-debs.sh"

# Let apt-get work in the image, with the sources that apt's own example names.
if grep -q '^deb ' "$IN/apt-sources"; then
    grep '^deb ' "$IN/apt-sources" | cut -d' ' -f1-4 >/etc/apt/sources.list
else
    sed '/^#/d; s/^Components:.*/Components: main/' "$IN/apt-sources" >/etc/apt/sources.list.d/debian.sources
fi
# dash's upgrade code sets aside the /bin/sh that it finds here already, on some engines.
rm -f /usr/bin/sh.distrib
