#!/bin/sh
# Print what the lock must know of an image that is to be a base, one fact a line. It may have no bash.

for tool in bash perl find sed tar xargs comm ldconfig; do
    PATH=/usr/sbin:/usr/bin:/sbin:/bin command -v "$tool" >/dev/null || echo "lacks $tool"
done
getconf GNU_LIBC_VERSION 2>/dev/null
if [ -f /etc/os-release ]; then
    # shellcheck source=/dev/null
    . /etc/os-release
    echo "system $ID ${VERSION_CODENAME:-$VERSION_ID}"
fi
for record in /opt/conda/conda-meta/*.json; do
    [ ! -f "$record" ] || echo "conda $(basename "$record" .json)"
done
for record in /opt/conda/lib/python*/site-packages/*-info; do
    [ ! -e "$record" ] || echo "python $record"
done
